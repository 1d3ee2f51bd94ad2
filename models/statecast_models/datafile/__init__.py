"""Reading data files and frames. Only `options` imports without pandas; the way in is `read`."""
