"""`statecast check`."""

import re
from collections import Counter
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from statecast.cli.options import ConfigFile
from statecast.logs import printable
from statecast_models.core.errors import InputError

_STYLES = {"ok": "green", "note": "dim", "warning": "bold yellow", "problem": "bold red"}
_MARGIN = 9


def check(
    config: ConfigFile,
    principal: Annotated[
        str | None, typer.Option(metavar="User:NAME", help="Print every ACL that a worker needs, for this principal.")
    ] = None,
) -> None:
    """Check the cluster, topics, messages and model, and print what an administrator must run."""
    from statecast.config import load_config

    settings = load_config(config)
    if principal is not None and not (re.fullmatch(r"\w+:.+", principal) and principal.isprintable()):
        raise InputError("write --principal with its type, as in User:statecast")
    from statecast.operations.check import run_checks
    from statecast.operations.check.commands import ADMIN_FILE
    from statecast.operations.check.findings import counted

    console = Console(soft_wrap=True)
    levels: Counter[str] = Counter()
    commands: list[str] = []
    for finding in run_checks(settings, principal):
        console.print(Text.assemble((finding.level.ljust(_MARGIN), _STYLES[finding.level]), printable(finding.text)))
        _print_rows(finding.table)
        levels[finding.level] += 1
        commands += finding.commands
    if commands:
        login = f", with their own login in {ADMIN_FILE}" if settings.kafka.protocol != "PLAINTEXT" else ""
        print(f"\nFor an administrator to run{login}:", *commands, sep="\n")
    verdict = f"Not fit to run: {counted(levels['problem'], 'problem')}" if levels["problem"] else "Fit to run"
    print(f"\n{verdict}" + (f", with {counted(levels['warning'], 'warning')}." if levels["warning"] else "."))
    raise typer.Exit(1 if levels["problem"] else 0)


def _print_rows(table: tuple[tuple[str, ...], ...]) -> None:
    """Never wrapped or cut, since the names are there to be copied."""
    rows = [[printable(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(" " * (_MARGIN + 2) + "  ".join(map(str.ljust, row, widths)).rstrip())
