"""Serving a network that was trained elsewhere. `importers` reads the files that hold one."""
