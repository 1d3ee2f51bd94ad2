"""Messages as bytes: readings in, forecasts out."""
