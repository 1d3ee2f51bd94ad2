"""Reading a YAML file of settings, and saying in one line what is wrong with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from statecast_models.errors import InputError

_MAX_BYTES = 1 << 20


class Section(BaseModel):
    """A group of settings. An unknown key is an error, because it is usually a typing mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class _Loader(yaml.SafeLoader):
    """PyYAML lets a repeated key replace the first in silence, a whole section too."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_BYTES + 1)
        if len(text) > _MAX_BYTES:
            raise InputError(f"{path} is over 1 MiB, too large for a file of settings")
        content = yaml.load(text, _Loader)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # The parser's own message quotes the line, which may hold a secret.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not valid YAML in UTF-8") from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path} holds a date or number that cannot be: {error}") from None
    if not isinstance(content, dict | None):
        raise InputError(f"{path} must hold `key: value` pairs, not a {type(content).__name__}")
    return {str(key): value for key, value in (content or {}).items() if value is not None}


@contextmanager
def explained(source: object) -> Iterator[None]:
    """Turns a failed validation into an `InputError` that names the source and the keys."""
    try:
        yield
    except ValidationError as error:
        wording = {"extra_forbidden": "unknown key", "missing": "is required", "model_type": "must hold keys"}
        problems = []
        for problem in error.errors()[:3]:
            key = ".".join(map(str, problem["loc"]))
            message = wording.get(problem["type"], problem["msg"].removeprefix("Value error, "))
            problems.append(f"{key}: {message}" if key else message)
        raise InputError(f"{source}: {'; '.join(problems)}") from None
