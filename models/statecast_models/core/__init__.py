"""The words that every other package shares: readings, forecasts, time, settings and errors."""
