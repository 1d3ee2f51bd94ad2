"""What every kind of model keeps and decides for a series, on the host."""
