"""The commands that keep running: serve and worker."""

import logging
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from regraft.cli import options
from regraft.errors import ConflictError, InvalidInputError

if TYPE_CHECKING:
    from regraft.service.models import Models
    from regraft.training.bundle import Bundle

# By model name: a file's bytes, and what they hold.
_Bundles = dict[str, tuple[bytes, "Bundle"]]


@click.command()
@click.argument("bundles", metavar="[M.regraft]...", nargs=-1, type=options.INPUT_FILE)
@options.host
@options.port
@options.store
@options.blobs
@options.device
@options.no_worker
def serve(
    bundles: tuple[Path, ...],
    host: str,
    port: int,
    store: str,
    blobs: str | None,
    device: str,
    no_worker: bool,
) -> None:
    """Serve models over HTTP, and adapt them in a worker process.

    A bundle is registered under its file's stem. If the store already has it, what was learnt
    stays.
    """
    _log_to_stderr()
    with stop_signals(), running(bundles, host, port, store, blobs, device, not no_worker) as url:
        click.echo(f"Serving on {url} (the API is described at {url}/docs). Ctrl-C stops it.")
        wait_until_stopped()


@click.command()
@options.store
@options.blobs
@options.device
@click.option("--supervised", is_flag=True, hidden=True)
@click.option("--quiet", is_flag=True, hidden=True)
def worker(store: str, blobs: str | None, device: str, supervised: bool, quiet: bool) -> None:
    """Adapt to queued domains. `serve` starts one of these itself."""
    _log_to_stderr(logging.WARNING if quiet else logging.INFO)
    import torch

    from regraft.models.devices import resolve_device
    from regraft.service.library import Library
    from regraft.service.stores import open_storage
    from regraft.service.supervisor import follow_supervisor
    from regraft.service.worker import Worker

    if supervised:
        follow_supervisor()
        torch.set_num_threads(max(1, torch.get_num_threads() - 1))  # one core stays for prediction
    place = resolve_device(device)
    records, files = open_storage(store, blobs)
    with suppress(KeyboardInterrupt), stop_signals(), closing(records):
        logging.getLogger(__name__).info("the worker is waiting for domains, on %s", place)
        Worker(records, Library(files, place)).run_forever()


@contextmanager
def running(
    bundles: Sequence[Path],
    host: str,
    port: int,
    store: str,
    blobs: str | None,
    device: str,
    with_worker: bool,
) -> Iterator[str]:
    """A server, and its worker, for the length of the block. Yields its URL."""
    from regraft.models.devices import resolve_device
    from regraft.service.core import Core
    from regraft.service.library import Library
    from regraft.service.server import listen, serving
    from regraft.service.stores import open_storage
    from regraft.service.supervisor import supervised

    place = resolve_device(device)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        named_bundles = _read_bundles(bundles)
        records, files = open_storage(store, blobs)
        core = Core(stack.enter_context(closing(records)), Library(files, place))
        _register(core.models, named_bundles, store)
        del named_bundles  # or they would stay in memory for as long as the server runs
        if with_worker:
            stack.enter_context(supervised(_worker_command(store, blobs, device)))
        yield stack.enter_context(serving(core, listener))


@contextmanager
def stop_signals() -> Iterator[None]:
    """SIGTERM and a closed terminal act like Ctrl-C, so that they too end things in good order."""
    heeded = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) == signal.SIG_DFL]
    for number in heeded:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in heeded:
            signal.signal(number, signal.SIG_DFL)


def wait_until_stopped() -> None:
    with suppress(KeyboardInterrupt):
        threading.Event().wait()


def _read_bundles(paths: Sequence[Path]) -> _Bundles:
    """Checked before the store is opened, so that bad input changes nothing."""
    from regraft.cli.inputs import naming
    from regraft.schemas import check_name
    from regraft.training.bundle import Bundle

    bundles: _Bundles = {}
    for path in paths:
        with naming(path):
            name, data = check_name("model", path.stem), path.read_bytes()
            if bundles.setdefault(name, (data, Bundle.from_bytes(data)))[0] != data:
                raise InvalidInputError("an earlier bundle has the same name")
    return bundles


def _register(models: "Models", bundles: _Bundles, store: str) -> None:
    for name, (data, _) in bundles.items():
        try:
            models.find_same(name, data)
        except ConflictError:
            raise ConflictError(
                f"{store} already has a model {name!r}, from another bundle. Rename the file, use "
                f"another --store, or run a bare `regraft serve` and send DELETE /v1/models/{name}"
            ) from None
    for name, (data, parsed) in bundles.items():
        models.register(name, data, parsed)


def _worker_command(store: str, blobs: str | None, device: str) -> list[str]:
    # A new interpreter, since CUDA does not survive a fork. -P keeps the folder off its path.
    command = [sys.executable, "-P", "-m", "regraft", "worker", "--supervised"]
    command += [f"--store={store}", f"--blobs={blobs or ''}", f"--device={device}"]
    is_chatty = logging.getLogger("regraft").isEnabledFor(logging.INFO)
    return command if is_chatty else [*command, "--quiet"]


def _log_to_stderr(level: int = logging.INFO) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("regraft").setLevel(level)
