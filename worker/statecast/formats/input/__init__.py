"""Messages to readings."""
