"""How much to ask of a broker at once, so that messages keep arriving on a slow link."""

_FIRST_BYTES, _MIN_BYTES, _MAX_BYTES = 1 << 20, 128 << 10, 16 << 20
_TARGET_SECONDS = 2.0  # for one response, of which nothing can be used until all has arrived
_GROWTH = 4  # at most, since a short burst says little of the link


class Pace:
    def __init__(self) -> None:
        self.bytes = _FIRST_BYTES

    def answered(self, size: int, seconds: float) -> None:
        """A small, quick answer shows that there was little to send, and nothing of the link."""
        if seconds > _TARGET_SECONDS or size > self.bytes / 2:
            fitting = int(size * _TARGET_SECONDS / max(seconds, 0.001))
            self.bytes = max(_MIN_BYTES, min(fitting, self.bytes * _GROWTH, _MAX_BYTES))

    def failed(self) -> None:
        self.bytes = max(_MIN_BYTES, min(self.bytes // 2, _FIRST_BYTES))
