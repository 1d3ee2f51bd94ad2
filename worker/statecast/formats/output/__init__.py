"""Forecasts to messages, and back."""
