"""How a run ends: its figures, and a line for each target."""

import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import click

from regraft.cli.stopping import stop_signals
from regraft.cli.tables import table
from regraft.cli.terminal import show

_SHOWN = 5

store_option = click.option("--store", type=click.Choice(["sqlite", "redis"]), required=True)


@dataclass(frozen=True)
class Findings:
    figures: Mapping[str, object]
    violations: Mapping[str, Sequence[str]]  # by target
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()

    @property
    def missed(self) -> dict[str, Sequence[str]]:
        return {target: found for target, found in self.violations.items() if found}


def conclude(run: Callable[[Path], Findings]) -> NoReturn:
    """``run`` gets a temporary folder. SIGTERM ends it in good order, as Ctrl-C does."""
    with stop_signals(), tempfile.TemporaryDirectory(prefix="regraft-operations-") as folder:
        findings = run(Path(folder))
    show(table(findings.columns, findings.rows), "")
    show(*(f"{name}: {figure}" for name, figure in findings.figures.items()), "")
    for target, found in findings.violations.items():
        show(f"MISSED {target} ({len(found)})" if found else f"met    {target}")
        show(*(f"         {violation}" for violation in found[:_SHOWN]))
    sys.exit(bool(findings.missed))
