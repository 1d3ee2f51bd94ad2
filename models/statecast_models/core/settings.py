"""Reading a YAML file of settings, and saying in one line what is wrong with it."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from statecast_models.core.errors import InputError

_MAX_BYTES = 1 << 20
_UNSEEN = r"[\xa0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]"
# Where a key or a value begins or ends. Inside a name, these may be meant.
_PASTED = re.compile(rf"(^|[:,\[{{-] ?|^ +){_UNSEEN}|{_UNSEEN}$|(^|: |^ +)[\u2013\u2014\u2018\u201a\u201c\u201e]")


class Section(BaseModel):
    """A group of settings. An unknown key is an error, because it is usually a typing mistake."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, hide_input_in_errors=True
    )


class _Slip(yaml.MarkedYAMLError):
    """Its `problem` is ours, and safe to show."""


class _Loader(yaml.SafeLoader):
    """PyYAML lets a repeated key replace the first in silence, a whole section too."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _Slip(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> Any:
        """To YAML, a pasted space or a curly quotation mark is a letter like any other."""
        if isinstance(node, yaml.ScalarNode) and node.style is None and (found := _PASTED.search(node.value)):
            raise _Slip(problem=_described(found[0][-1]), problem_mark=node.start_mark)
        return super().construct_scalar(node)


def _described(character: str) -> str:
    return f"found {unicodedata.name(character).lower()} (U+{ord(character):04X}), as in pasted text: type it anew"


def _slip_in(text: str, up_to: int) -> tuple[int, str] | None:
    """What came along from a web page or a chat, which the parser may notice only some lines later."""
    for number, line in enumerate(text.split("\n")[: up_to + 1]):
        if line.lstrip().startswith(("```", "~~~")):
            return number, "found a Markdown code fence (```): remove that line, and the one that closes it"
        if found := _PASTED.search(re.sub(r"""(^| )#.*|".*"|'.*'""", "_", line).rstrip(" \r")):
            return number, _described(found[0][-1])
    return None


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
        at = error.problem_mark.line if error.problem_mark else 0
        if slip := _slip_in(text.decode("utf-8-sig", "replace"), at):
            at, problem = slip
        elif problem.startswith(r"found character '\t'"):
            problem = "found a tab (indent with spaces)"
        elif not isinstance(error, _Slip):
            problem = re.split(r""",? but |(?<!expected)(?<! or) ['"]""", problem)[0]
            problem += " (put quotes around text with punctuation in it)"
        raise InputError(f"{path}, line {at + 1}: not valid YAML: {problem}") from None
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
            if problem["input"] is None and problem["type"].endswith("_type"):
                message = "is empty: give it a value, or leave the key out"
            if problem["type"] == "invalid_key" or (problem["type"] == "extra_forbidden" and problem["input"] is None):
                # `{password:text}` and `{password: text,more}` make such keys out of a secret.
                key = ".".join(map(str, problem["loc"][:-1]))
                message = "holds a stray word: write `key: value`, and put quotes around text with commas"
            problems.append(f"{key}: {message}" if key else message)
        raise InputError(f"{source}: {'; '.join(problems)}") from None
