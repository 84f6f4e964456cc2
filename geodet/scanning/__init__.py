"""Running a model over one image: chips, the scanner, merging and the scale estimate."""
