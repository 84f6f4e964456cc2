"""Pictures of imagery with boxes on it."""
