"""What the benchmarks' commands share."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NoReturn

import click

from regraft.cli.terminal import show

data_option = click.option(
    "--from",
    "data",
    required=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The folder of the datasets' files.",
)


def benchmark(description: str | None) -> Callable[[Callable[..., None]], click.Command]:
    """The command gets ``data`` and ``seeds``."""

    def command(main: Callable[..., None]) -> click.Command:
        main = click.option(
            "--quick", "seeds", flag_value=1, default=3, type=int, help="One seed, not three."
        )(main)
        return click.command(help=description)(data_option(main))

    return command


def exit_by_targets(targets: Mapping[str, bool]) -> NoReturn:
    show(*(f"{'met   ' if met else 'MISSED'} {target}" for target, met in targets.items()))
    sys.exit(not all(targets.values()))


plot_option = click.option(
    "--plot", type=click.Path(dir_okay=False, path_type=Path), help="Draw the runs in this file."
)
