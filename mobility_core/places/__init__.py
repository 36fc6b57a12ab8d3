"""Places on the map: distances, locations and zones."""
