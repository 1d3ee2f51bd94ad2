"""Running a pure step on padded batches, on a CPU or a GPU."""
