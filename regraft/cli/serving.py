"""The commands that keep running: serve and worker."""

import logging
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import click

from regraft.cli import options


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
    with until_stopped(), running(bundles, host, port, store, blobs, device, not no_worker) as url:
        click.echo(f"Serving on {url} (the API is described at {url}/docs). Ctrl-C stops it.")
        threading.Event().wait()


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
    with until_stopped(), closing(records):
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
    from regraft.cli.inputs import naming
    from regraft.models.devices import resolve_device
    from regraft.service.core import Core
    from regraft.service.library import Library
    from regraft.service.server import listen, serving
    from regraft.service.stores import open_storage
    from regraft.service.supervisor import supervised

    place = resolve_device(device)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        records, files = open_storage(store, blobs)
        core = Core(stack.enter_context(closing(records)), Library(files, place))
        for path in bundles:
            with naming(path):
                core.models.check(path.stem, path.read_bytes())
        for path in bundles:
            core.models.register(path.stem, path.read_bytes())
        if with_worker:
            stack.enter_context(supervised(_worker_command(store, blobs, device)))
        yield stack.enter_context(serving(core, listener))


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl-C and SIGTERM both end the block in good order."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _worker_command(store: str, blobs: str | None, device: str) -> list[str]:
    # A new interpreter, since CUDA does not survive a fork. -P keeps the folder off its path.
    command = [sys.executable, "-P", "-m", "regraft", "worker", "--supervised"]
    command += [f"--store={store}", f"--blobs={blobs or ''}", f"--device={device}"]
    is_chatty = logging.getLogger("regraft").isEnabledFor(logging.INFO)
    return command if is_chatty else [*command, "--quiet"]


def _log_to_stderr(level: int = logging.INFO) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("regraft").setLevel(level)
