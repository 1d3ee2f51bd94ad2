"""Noticing an input that never comes, which is most often a slip in its name."""

import logging
import time
from collections.abc import Collection

import numpy as np

from statecast.ordering.roster import Roster
from statecast.ordering.rules import InputName, Rules

logger = logging.getLogger(__name__)

_FIRST_SECONDS, _LONGEST_SECONDS = 2.0, 3600.0  # between two looks. It doubles with each warning
_SHOWN = 12


def explain_absent(name: InputName, where: str, seen: Collection[tuple[str, str]]) -> str:
    """`seen` has the sensor and field of all that has come on the topic `where`."""
    _, sensor, field = name
    fields = {own for its, own in seen if its == sensor}
    kind, others = ("its fields", fields) if fields else ("the sensors there", {its for its, _ in seen})
    listed = ", ".join(f"{one!r:.100}" for one in sorted(others)[:_SHOWN]) + ", ..." * (len(others) > _SHOWN)
    mend = f"{kind} are {listed}" if others else "nothing at all has come there"
    subject = f"the input {field!r} of the sensor {sensor!r:.200}"
    return f"{subject} has no value on {where}, so forecasts go without it: {mend}"


class AbsentInputs:
    def __init__(self) -> None:
        self._pause, self._next_look = _FIRST_SECONDS, 0.0

    def warn(self, rules: Rules, roster: Roster) -> None:
        """Call it when the sources are caught up."""
        if not rules.width or time.monotonic() < self._next_look:
            return
        inputs, links = roster.inputs, roster.series["links"][roster.series["record"]["passed"] > 0]
        links = links[links >= 0]
        if len(absent := np.unique(links[inputs["record"]["seen"][links] == 0])):
            name = inputs["name"][absent[0]]
            seen = {one[1:] for one, row in inputs.rows.items() if one[0] == name[0] and inputs["record"]["seen"][row]}
            seen.update(roster.found.get(name[0], ()), () if name[0] else roster.series.rows)
            more = f" ({len(absent) - 1:,} more inputs have none)" * (len(absent) > 1)
            logger.warning("%s%s", explain_absent(name, name[0] or ", ".join(rules.config.input.topics), seen), more)
            self._pause = min(2 * max(self._pause, 15), _LONGEST_SECONDS)
        self._next_look = time.monotonic() + self._pause
