"""What the benchmarks' commands share."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NoReturn

import click

from regraft.cli.terminal import show


def benchmark(description: str | None) -> Callable[[Callable[..., None]], click.Command]:
    """The command gets ``data`` and ``seeds``."""

    def command(main: Callable[..., None]) -> click.Command:
        folder = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
        main = click.option(
            "--quick", "seeds", flag_value=1, default=3, type=int, help="One seed, not three."
        )(main)
        main = click.option(
            "--from", "data", required=True, type=folder, help="The folder of the datasets' files."
        )(main)
        return click.command(help=description)(main)

    return command


def exit_by_targets(targets: Mapping[str, bool]) -> NoReturn:
    show(*(f"{'met   ' if met else 'MISSED'} {target}" for target, met in targets.items()))
    sys.exit(not all(targets.values()))


plot_option = click.option(
    "--plot", type=click.Path(dir_okay=False, path_type=Path), help="Draw the runs in this file."
)
