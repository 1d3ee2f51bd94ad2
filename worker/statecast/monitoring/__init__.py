"""Metrics and HTTP. It is given plain values."""
