"""Features in and out: readers, safe writers, styles and previews."""
