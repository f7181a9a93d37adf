"""Arguments and options that several commands share."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

METHOD_NAMES = "auto, gcal, gconda, gconda++, tent, none or an installed method"
INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
GRAPH = click.Path(exists=True, path_type=Path)


class OutputFile(click.Path):
    """Checked before the work starts, so that a mistyped folder does not waste it."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> Path:
        path = Path(str(super().convert(str(value), param, ctx)))
        if str(path) == "-":
            self.fail("name a file; `predict` writes to standard output without --out", param, ctx)
        if not path.parent.is_dir():
            self.fail(f"the folder {path.parent} does not exist", param, ctx)
        return path


class Share(click.ParamType):
    """Takes 5% for 0.05."""

    name = "share"

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        text = str(value).strip()
        with suppress(ValueError):
            if not text.endswith("%"):
                return float(text)
            if 0 <= (percent := float(text[:-1])) <= 100:
                return percent / 100
        raise click.BadParameter(f"{text!r} is not a share, such as 0.05 or 5%", ctx, param)


class _Name(click.Choice):
    """Takes macro-F1 for macro_f1."""

    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return str(choice).lower().replace("-", "_")


bundle = click.argument("bundle_path", metavar="M.regraft", type=INPUT_FILE)
graphs = click.argument("paths", metavar="GRAPH...", nargs=-1, required=True, type=GRAPH)
bundle_out = click.option("--out", required=True, type=OutputFile(), help="The bundle to write.")
method = click.option("--method", default="auto", help=f"{METHOD_NAMES}.")
gate = click.option(
    "--gate",
    type=click.Choice(["on", "off"]),
    default="on",
    help="With the gate off, every trained update is taken unchecked.",
)
class_mix = click.option(
    "--class-mix",
    default="unknown",
    help="What you know of the graphs' class shares: unknown, source, or shares such as 0.9,0.1.",
)
seed = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")


def metric(default: str | None, help: str) -> Callable[[Any], Any]:
    names = ["accuracy", "balanced_accuracy", "macro_f1", "roc_auc", "average_precision"]
    return click.option("--metric", type=_Name(names), default=default, help=help)


def setting(name: str, default: object, help: str, **more: Any) -> Callable[[Any], Any]:
    """An option that ``REGRAFT_<NAME>`` can also set."""
    variable = f"REGRAFT_{name.upper().replace('-', '_')}"
    return click.option(
        f"--{name}", default=default, help=help, envvar=variable, show_envvar=True, **more
    )


device = setting("device", "auto", "auto, cpu or cuda[:N].")


def _allow_classes(_context: click.Context, option: click.Parameter, paths: Sequence[str]) -> None:
    """Through the environment, which a server's own worker inherits."""
    if paths:
        os.environ[str(option.envvar)] = ",".join(paths)


allow_class = setting(
    "allow-class",
    (),
    "An import path, such as nets.MyGNN, that a wrapped model's bundle may build. Repeatable.",
    multiple=True,
    metavar="PATH",
    expose_value=False,
    callback=_allow_classes,
)
url = setting("url", "http://127.0.0.1:8000", "The server.", metavar="URL")
