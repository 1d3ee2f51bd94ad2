"""Reading a YAML file of settings, and saying in one line what is wrong with it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from statecast_models.core.errors import InputError

_MAX_BYTES = 1 << 20


class Section(BaseModel):
    """A group of settings. An unknown key is an error, because it is usually a typing mistake."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, hide_input_in_errors=True
    )


class _RepeatedKey(yaml.MarkedYAMLError):
    pass


class _Loader(yaml.SafeLoader):
    """PyYAML lets a repeated key replace the first in silence, a whole section too."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _RepeatedKey(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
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
        # The parser quotes the line, and any tag, alias or character that it balks at. Each may be of a secret.
        problem = error.problem or ""
        if problem.startswith(r"found character '\t'"):
            problem = "found a tab (indent with spaces)"
        elif not isinstance(error, _RepeatedKey):
            problem = re.split(r""",? but |(?<!expected)(?<! or) ['"]""", problem)[0]
            problem += " (put quotes around text with punctuation in it)"
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not valid YAML in UTF-8") from None
    except InputError:
        raise
    except (ValueError, KeyError, AttributeError):  # from PyYAML's constructors, with the text in their messages
        raise InputError(f"{path} holds a date or number that cannot be: correct it, or put it in quotes") from None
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
            if problem["type"] == "invalid_key" or (problem["type"] == "extra_forbidden" and problem["input"] is None):
                # `{password:text}` and `{password: text,more}` make such keys out of a secret.
                key = ".".join(map(str, problem["loc"][:-1]))
                message = "holds a stray word: write `key: value`, and put quotes around text with commas"
            problems.append(f"{key}: {message}" if key else message)
        raise InputError(f"{source}: {'; '.join(problems)}") from None
