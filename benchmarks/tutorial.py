"""Run the tutorial on the real stream, redraw its pictures, and print each block's output."""

import io
import os
import re
import shlex
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import numpy as np
from click.testing import CliRunner
from playwright.sync_api import Page

from benchmarks import plots
from benchmarks.browser import chromium
from benchmarks.command import data_option
from benchmarks.operations.processes import Server
from regraft.cli.main import main as regraft

PAGE = Path(__file__).resolve().parents[1] / "docs" / "tutorial.md"
_STEP = re.compile(r"^```(sh|python)\n(.*?)\n```$|^!\[[^\n]*\]\((\S+)\)$", re.M | re.S)
_QUOTED = re.compile(r"^```text\n(.*?)^```$", re.M | re.S)
_BACKTEST_ROW = re.compile(r"^(\d\d-\d) +(\S+) +(\S+)", re.M)  # period, frozen, next

Outputs = dict[str, str]  # what each block of the page printed, by its text


def follow(
    data: Path, folder: Path, at_picture: Callable[[Path, Outputs], None] = lambda *_: None
) -> Outputs:
    """Runs the page's blocks in ``folder``, with nothing downloaded and on a free port.

    All but the server run in this process, so that torch is imported only once.
    """
    outputs: Outputs = {}
    session: dict[str, Any] = {}
    with chdir(folder), patch.dict(os.environ), ExitStack() as stack:
        for language, code, picture in _STEP.findall(PAGE.read_text()):
            if picture:
                at_picture(PAGE.parent / picture, outputs)
            elif language == "python":
                with redirect_stdout(io.StringIO()) as printed:
                    exec(code, session)
                outputs[code] = printed.getvalue()
            else:
                match _words(code):
                    case ["regraft", "serve", *arguments]:
                        server = Server(folder / "server.log", {}, *arguments, with_worker=True)
                        os.environ["REGRAFT_URL"] = stack.enter_context(server).url
                    case ["regraft", "data", *arguments]:
                        outputs[code] = _run(["data", *arguments, f"--from={data}"])
                    case ["regraft", *arguments]:
                        outputs[code] = _run(arguments)
                    case _:
                        raise ValueError(f"not a command of regraft: {code}")
    return outputs


def backtests(outputs: Outputs) -> tuple[dict[str, float], ...]:
    """Each next period's score: of the fitted model, without labels, and with them."""
    unlabelled, labelled = (
        _BACKTEST_ROW.findall(output) for code, output in outputs.items() if " evaluate " in code
    )
    return (
        {period: float(frozen) for period, frozen, _ in unlabelled},
        {period: float(score) for period, _, score in unlabelled},
        {period: float(score) for period, _, score in labelled},
    )


def _words(command: str) -> list[str]:
    """As a shell would split it, and expand its patterns."""
    expanded = (sorted(map(str, Path().glob(word))) or [word] for word in shlex.split(command))
    return [word for words in expanded for word in words]


def _run(arguments: list[str]) -> str:
    result = CliRunner().invoke(regraft, arguments, catch_exceptions=False)
    if result.exit_code:
        raise RuntimeError(f"regraft {shlex.join(arguments)} failed:\n{result.output}")
    return result.output


def _draw(path: Path, outputs: Outputs) -> None:
    match path.stem.removeprefix("tutorial-"):
        case "drift":
            names = ("00-source", "01-3", "04-6", "05-8")
            plots.drift({name: np.load(f"gas/{name}.npz") for name in names}, path)
        case "scores":
            lines = ("The fitted model", "regraft, no labels", "regraft, 5% of labels")
            plots.next_scores(dict(zip(lines, backtests(outputs), strict=True)), path)
        case "evidence":
            with _dashboard("/domains/01-3", height=610) as page:
                page.locator(".candidate").last.evaluate("card => card.scrollIntoView(false)")
                page.locator("dialog").screenshot(path=path)
        case "dashboard":
            with _dashboard("", height=1340) as page:
                page.screenshot(path=path)
        case _:
            raise ValueError(f"nothing draws {path.name}")


@contextmanager
def _dashboard(route: str, height: int) -> Iterator[Page]:
    with (
        chromium() as browser,
        browser.new_page(viewport={"width": 1280, "height": height}) as page,
    ):
        page.goto(f"{os.environ['REGRAFT_URL']}/#/models/gas{route}")
        page.wait_for_selector(".heat tbody tr")
        page.wait_for_timeout(3000)  # the heat map's other rows come one request at a time
        yield page


@click.command(help=__doc__)
@data_option
def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        outputs = follow(data, Path(folder), _draw)
    printed = "".join(f"$ {code}\n\n{output}\n" for code, output in outputs.items())
    click.echo(printed)
    for line in "".join(_QUOTED.findall(PAGE.read_text())).splitlines():
        if line not in printed:
            click.echo(f"The page quotes a line that was not printed: {line}")


if __name__ == "__main__":
    main()
