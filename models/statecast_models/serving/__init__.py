"""A model, its folder, and the one path from a reading to a forecast."""
