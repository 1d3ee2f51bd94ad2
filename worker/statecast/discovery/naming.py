"""What names a reading's sensor and, where a value comes with a name, its field."""

from statecast.config.messages import KEY, MEMBER, TOPIC
from statecast.discovery.choices import Choices, Remarks, flag, listing
from statecast.discovery.identity import Identities, rank
from statecast.discovery.table import Column, Table
from statecast.discovery.words import FIELD, QUANTITY, UNIT, VALUE, Rank, leaf, says, words
from statecast.formats.input.paths import OR
from statecast_models.core.errors import InputError


def sensor_and_field(
    table: Table, identities: Identities, measured: list[Column], choices: Choices, remarks: Remarks
) -> tuple[list[str], str | None]:
    for option, paths in (("sensor", choices.sensor or ()), ("field", [choices.field] if choices.field else [])):
        for path in paths:
            if path not in table.columns and not {*path.split(OR)} <= {*table.columns, TOPIC, ""}:
                raise InputError(
                    f"the messages have no {path} for --{option}: choose from {listing(table.columns, 20)}"
                )
    chosen = [column for column in identities.choose() if column.path != choices.field]
    others = [one for one in measured if rank(one) > Rank.PLACE and one not in chosen]
    name = choices.field or None
    if choices.field is None and (len(others) == 1 or any(words(leaf(one.path))[0] in VALUE for one in others)):
        free = [one for one in identities.candidates if one.path not in (choices.sensor or ())]
        if not choices.sensor and len(chosen) < 2:  # `boiler-temp` in a `sensor` is no field of its site or its unit
            free = [one for one in free if one not in chosen or rank(one) > Rank.DEVICE]
        found = _field(chosen, free, has_sensor=bool(choices.sensor or identities.constant(chosen)))
        if found and (len(others) > 1 or words(others[0].path)[-1] in VALUE or _names_quantities(found)):
            name, chosen = found.path, [column for column in chosen if column is not found]
    if not chosen and (constant := identities.constant([table.columns[name]] if name else [])):
        chosen = [constant]
    places = {path: place for place, path in enumerate(table.columns)}
    # From the general to the particular, as in `north/3`.
    chosen.sort(key=lambda one: (one.is_own, one.path != KEY, one.numeric, len(one.distinct), places[one.path]))
    named = [*chosen, *(one for one in identities.candidates if one.path == name)]
    optional = [column.path + OR for column in identities.optional(named) if column.path != name] if chosen else []
    sensor = list(choices.sensor or [*(column.path for column in chosen), *optional] or [TOPIC])
    titles = {KEY: "the record's key", TOPIC: "the topic's name", MEMBER: "the member's name"}
    remarks.facts["Sensor"] = " and ".join(titles.get(path, path) for path in sensor)
    if name:
        remarks.facts["Field"] = f"named by {titles.get(name, name)}"
    if choices.sensor:
        return sensor, name
    if not chosen:
        could = [one.path for one in identities.candidates if rank(one) < Rank.NUMBER and one.path != name]
        could += [path for path, one in table.columns.items() if path not in (*could, name, KEY) and _recurs(one)]
        remarks.warnings.append(
            "Nothing in the messages or their keys names a sensor, so all count as one, named after the topic. If they"
            f" are of several, give --sensor PATH{f', such as {listing(could)}' if could else ''}."
        )
    elif alike := [column.path for column in identities.alike(chosen) if column.path != name]:
        remarks.notes.append(
            f"The sensor could be named by {' and '.join(sensor)} or by {listing(alike)}. The first was taken;"
            f" otherwise give {flag('sensor', alike[0])}."
        )
    return sensor, name


def _recurs(column: Column) -> bool:
    return 1 < len(column.texts) < len(column.rows) / 20 and not column.states


def _field(chosen: list[Column], candidates: list[Column], has_sensor: bool) -> Column | None:
    """The column that names the quantity, where a value comes with a name."""
    for column in candidates:
        is_chosen = column in chosen
        if column.texts and (has_sensor or len(chosen) > is_chosen):
            is_named = says(leaf(column.path), FIELD) and words(column.path)[-1] in (*FIELD, "name", "id", "type")
            is_named = (is_named and not says(column.path, UNIT)) or leaf(column.path) == "__name__"  # Prometheus'
            is_inner = column.is_own and is_chosen and words(column.path)[-1] in ("name", "n", "key", "tag")
            is_inner &= any(not one.is_own for one in chosen)
            if is_named or is_inner or (_names_quantities(column) and (is_chosen or leaf(column.path) == "name")):
                return column
    return None


def _names_quantities(column: Column) -> bool:
    """`temp` is a field, but `tank-1` and `temp-3` are sensors."""
    names = [text for text in column.texts if says(text, QUANTITY) and not words(text)[-1].isdecimal()]
    return column.path != KEY and len(names) >= len(column.distinct) / 2
