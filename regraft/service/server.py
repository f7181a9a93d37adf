"""Running the HTTP server."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from regraft.errors import InvalidInputError, UnavailableError
from regraft.service.app import create_app
from regraft.service.core import Core

_DRAIN_SECONDS = 5


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as fault:
        raise InvalidInputError(
            f"cannot listen on {host} port {port}: {fault.strerror}; try another --host or --port"
        ) from None
    # asyncio sets this only on sockets that it made itself. Without it a reply can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def serving(core: Core, listener: socket.socket) -> Iterator[str]:
    """Answer requests on another thread until the block ends. Yields the server's URL."""
    app = create_app(core)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=_DRAIN_SECONDS)
    server = uvicorn.Server(config)
    host, port = listener.getsockname()[:2]
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise UnavailableError("the HTTP server did not start")
            time.sleep(0.02)
        yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    finally:
        server.should_exit = app.state.stopping = True
        thread.join()
