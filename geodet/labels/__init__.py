"""Label formats in, one data set type out."""
