"""Failures that a person can act on. Each message is one line naming the cause and the mend."""


class StatecastError(Exception):
    """Something failed while running. The command line exits with 1."""


class InputError(StatecastError, ValueError):
    """A file, model, option or config cannot be used as given. The command line exits with 2."""
