"""Classes that are learned from strokes, by colour, texture and surroundings."""
