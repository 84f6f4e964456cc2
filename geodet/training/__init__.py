"""Training. `sampling`, `augment`, `checkpoint` and `loop` take arrays and need no GDAL."""
