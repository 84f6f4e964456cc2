"""Results: their fields, their record of the search, and going between pixels and the map."""
