"""How much each input moves a series, for a person."""

import math
from typing import Any

import numpy as np

from statecast_models.core.known import HOLIDAYS
from statecast_models.kinds.informed.dates import SUNDAY, WORKDAY, per_deviation
from statecast_models.kinds.informed.features import lasting_effect
from statecast_models.kinds.informed.layout import hashes


def influence(statistics: Any, names: tuple[str, ...]) -> list[dict[str, Any]]:
    """Of one series. `typical` is the root mean square of the recent effect.

    `at` is the effect of a value that lasts, over a working day: of a number two deviations from its mean, against the
    mean, and of a flag that is on, against off.
    """
    target, found = statistics["target"], {int(one["name"]): one for one in statistics["responses"] if one["count"]}
    seen = target["passes"][[WORKDAY, SUNDAY]].all(axis=0)
    sunday = float((target["profile"][SUNDAY] - target["profile"][WORKDAY])[seen].mean()) if seen.any() else 0.0
    shape = target["profile"][WORKDAY].sum() / max(np.count_nonzero(target["passes"][WORKDAY]), 1)
    deviations = np.clip(np.array([sunday, shape]) * per_deviation(target), -3, 3)

    def one(name: str, response: Any) -> dict[str, Any]:
        if response is None:
            return {"input": name, "typical": 0.0, "at": []}
        mean, reach = float(response["mean"]), 2 * math.sqrt(response["variance"])
        base, values = (mean, [mean - reach, mean + reach]) if response["is_number"] else (0.0, [1.0])
        zero = lasting_effect(response, base, *deviations) - (name == HOLIDAYS) * sunday
        at = [{"value": value, "effect": lasting_effect(response, value, *deviations) - zero} for value in values]
        return {"input": name, "typical": math.sqrt(response["power"]), "at": at}

    return [one(name, found.get(key)) for name, key in zip(names, hashes(names), strict=True)]
