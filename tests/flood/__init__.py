"""A flood of generated records, valid and not, through a live worker."""
