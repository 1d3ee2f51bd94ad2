"""The running worker."""
