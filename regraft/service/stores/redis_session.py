"""Tables and queues as Redis keys.

A table is a hash, with a sorted set for its order. A queue is a stream. A lease is the head's
entry in the pending list of the stream's consumer group, so Redis's clock alone times it.
"""

from collections.abc import Callable, Sequence
from typing import Any

from regraft.service.stores.base import Head

PREFIX = "regraft:"
_GROUP = "workers"


class RedisSession:
    """Reads go out at once. Writes gather in ``commands``."""

    def __init__(self, run: Callable[..., Any], revision: int) -> None:
        self._run = run
        self.revision = revision  # rises with each row too, and so orders them
        self.commands: list[tuple[str | bytes | int, ...]] = []
        self._written: dict[tuple[str, str], bytes | None] = {}

    def get(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        stored = self._run("HMGET", _rows(table), *keys) if keys else []
        return [self._written.get((table, k), v) for k, v in zip(keys, stored, strict=True)]

    def scan(
        self, table: str, limit: int | None, after: str | None = None, newest_first: bool = False
    ) -> list[tuple[str, bytes]]:
        command, start, end = ("ZRANGEBYSCORE", "-inf", "+inf")
        if newest_first:
            command, start, end = ("ZREVRANGEBYSCORE", "+inf", "-inf")
        if after is not None:
            if (position := self._run("ZSCORE", _order(table), after)) is None:
                raise KeyError(after)
            start = f"({int(position)}"
        window = ("LIMIT", 0, -1 if limit is None else limit)
        keys = [key.decode() for key in self._run(command, _order(table), start, end, *window)]
        rows = zip(keys, self.get(table, keys), strict=True)
        return [(key, value) for key, value in rows if value is not None]

    def count(self, table: str) -> int:
        return self._run("HLEN", _rows(table))

    def put(self, table: str, key: str, value: bytes) -> None:
        self.revision += 1
        self._written[table, key] = value
        self.commands.append(("HSET", _rows(table), key, value))
        self.commands.append(("ZADD", _order(table), "NX", self.revision, key))

    def delete(self, table: str, key: str) -> None:
        self._written[table, key] = None
        self.commands += [("HDEL", _rows(table), key), ("ZREM", _order(table), key)]

    def drop_table(self, table: str) -> None:
        self.commands.append(("UNLINK", _rows(table), _order(table)))

    def create_queue(self, queue: str) -> None:
        self.commands.append(("XGROUP", "CREATE", _stream(queue), _GROUP, "0", "MKSTREAM"))

    def head(self, queue: str) -> Head | None:
        for entry, fields in self._run("XRANGE", _stream(queue), "-", "+", "COUNT", 1):
            ticket, name = int(entry.partition(b"-")[0]), fields[b"domain"].decode()
            for pending in self._pending(queue, entry):
                lease, _, milliseconds = pending["consumer"].decode().partition("/")
                is_free = pending["time_since_delivered"] >= int(milliseconds)
                return Head(ticket, name, lease, is_free)
            return Head(ticket, name, None, is_free=True)
        return None

    def queue_length(self, queue: str) -> int:
        return self._run("XLEN", _stream(queue))

    def enqueue(self, queue: str, ticket: int, name: str) -> None:
        self.commands.append(("XADD", _stream(queue), f"{ticket}-0", "domain", name))

    def dequeue(self, queue: str, ticket: int) -> None:
        self.commands.append(("XDEL", _stream(queue), f"{ticket}-0"))

    def lease(self, queue: str, head: Head, lease: str, seconds: float) -> None:
        # XREADGROUP would hand out the entry behind the head too, and break the order.
        self.end_lease(queue, head)
        consumer, entry = f"{lease}/{round(1000 * seconds)}", f"{head.ticket}-0"
        self.commands.append(
            ("XCLAIM", _stream(queue), _GROUP, consumer, 0, entry, "FORCE", "JUSTID")
        )

    def end_lease(self, queue: str, head: Head) -> None:
        """Deleting a consumer drops its pending entry with it, and leaves nothing to pile up."""
        for pending in self._pending(queue, f"{head.ticket}-0"):
            self.commands.append(
                ("XGROUP", "DELCONSUMER", _stream(queue), _GROUP, pending["consumer"])
            )

    def drop_queue(self, queue: str) -> None:
        self.commands.append(("UNLINK", _stream(queue)))

    def _pending(self, queue: str, entry: str | bytes) -> list[dict[str, Any]]:
        return self._run("XPENDING", _stream(queue), _GROUP, entry, entry, 1, parse_detail=True)


def _rows(table: str) -> str:
    return f"{PREFIX}{table}"


def _order(table: str) -> str:
    return f"{PREFIX}{table}:order"


def _stream(queue: str) -> str:
    return f"{PREFIX}{queue}:queue"
