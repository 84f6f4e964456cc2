"""Vector files: readers, safe writers and styles."""
