"""Running a network on a CPU without a framework: its step is traced once, and one kernel carries out the trace."""
