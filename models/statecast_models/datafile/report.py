"""What was chosen, left out and lost while reading, in lines for a person."""

from collections.abc import Collection
from itertools import islice


def quote(text: object) -> str:
    """A user's text, short and free of control characters."""
    text = str(text)
    return repr(text if len(text) <= 200 else text[:200] + "...")


def listing(texts: Collection[str], most: int = 12) -> str:
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(map(quote, islice(texts, most))) + more


class Report:
    """Notes from all files, merged by topic so that a thousand files make no more lines than one."""

    def __init__(self) -> None:
        self.unusable = 0  # non-blank values that were lost
        self._notes: dict[tuple[str, str | None], dict[str, None]] = {}
        self._losses: dict[str, tuple[int, str]] = {}

    def note(self, topic: str, *names: str, flag: str | None = None) -> None:
        """`flag` overrides what was a guess."""
        self._notes.setdefault((topic, flag), {}).update(dict.fromkeys(names))

    def lose(self, what: str, count: int, example: str, *, values: int) -> None:
        """Count `count` rows or cells that held `values` values between them."""
        before, first = self._losses.get(what, (0, example))
        self._losses[what] = before + count, first
        self.unusable += values

    def lines(self) -> list[str]:
        notes = [
            topic + (f": {listing(names)}" if names else "") + (f" (change with {flag})" if flag else "")
            for (topic, flag), names in self._notes.items()
        ]
        return notes + [f"{what}: {count:,} (first: {first})" for what, (count, first) in self._losses.items()]
