"""Finding the images that a user names, and opening them."""
