"""What the benchmarks' commands share."""

from collections.abc import Callable
from pathlib import Path

import click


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


plot_option = click.option(
    "--plot", type=click.Path(dir_okay=False, path_type=Path), help="Draw the runs in this file."
)
