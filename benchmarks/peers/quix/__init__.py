"""The same forecasts on Quix Streams. All but `environment` runs in an environment of its own."""
