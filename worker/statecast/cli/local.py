"""`statecast broker` and `statecast demo`."""


def demo() -> None:
    """Watch live forecasts, on a local Kafka."""


def broker() -> None:
    """Run Apache Kafka on loopback, in the foreground."""
