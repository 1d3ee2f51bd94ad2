"""Which differences between two descriptions of the public surface would break a program.

A description maps the name of each thing to its facts. A list may grow, a bound may loosen, `required_by` may go, and
any other fact must stay as it is. A new thing is welcome, unless an old one requires it.
"""

import math

ANYTHING = "Any"
_WIDER = {"int": "float", "integer": "number"}


def breaches(released, present):
    found = [f"{name} is gone" for name in released if name not in present]
    for name, facts in present.items():
        before = released.get(name)
        if facts.get("required_by") in released and "required_by" not in (before or {}):
            found.append(f"{name} is now required")
        if before is not None:
            found += [
                f"{name}: {fact} was {before.get(fact)!r}, and is {facts.get(fact)!r}"
                for fact in sorted({*before, "minimum", "maximum"} - {"required_by"})
                if not _holds(fact, before, facts)
            ]
    return found


def _holds(fact, before, now):
    if fact == "minimum":
        return now.get(fact, -math.inf) <= before.get(fact, -math.inf)
    if fact == "maximum":
        return now.get(fact, math.inf) >= before.get(fact, math.inf)
    if fact not in now:
        return False
    if isinstance(before[fact], list):
        return all(_covered(one, now[fact]) for one in before[fact])
    return now[fact] == before[fact]


def _covered(one, members):
    """A choice is written in quotes, and any text covers it."""
    wider = {one, ANYTHING, _WIDER.get(one)} | ({"str", "string"} if one.startswith("'") else set())
    return not wider.isdisjoint(members)
