"""The shared database: Redis, for servers and workers on many machines.

A write reads what it needs, collects its commands, and has one script run them only if no other
write has landed since. So a frozen process holds no lock. WATCH would do the same, but redis-py
reports a lost reply as a lost race, and a change that had landed would then be made twice.
"""

import logging
import random
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from regraft.errors import InvalidInputError, UnavailableError
from regraft.service.store.database import (
    FORMAT,
    UPGRADED_FORMAT,
    Head,
    Outcome,
    Session,
    require_format,
)

_PREFIX = "regraft:"
_GROUP = "workers"
_FORMAT_KEY = f"{_PREFIX}format"
_REVISION_KEY = f"{_PREFIX}revision"
# Reads are short, since a prediction waits this long before it falls back on the last version.
_READ_SECONDS = 2
_WRITE_SECONDS = 10
# ARGV: the revision that was read, the next one, then each command as its length and its words.
_APPLY = """
if (redis.call('GET', KEYS[1]) or '0') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
local at = 3
while at <= #ARGV do
    local last = at + tonumber(ARGV[at])
    redis.call(unpack(ARGV, at + 1, last))
    at = last + 1
end
return 1
"""
# The new revision also stops a write that the earlier release has begun.
_UPGRADE = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return end
redis.call('SET', KEYS[1], ARGV[2])
redis.call('INCR', KEYS[2])
"""

log = logging.getLogger(__name__)


class RedisDatabase:
    def __init__(self, url: str) -> None:
        try:
            self._reads, self._writes = _Client(url, _READ_SECONDS), _Client(url, _WRITE_SECONDS)
            self._writes.run("SET", _FORMAT_KEY, FORMAT, "NX")
        except (ValueError, TypeError):  # their messages may quote a part of the password
            raise InvalidInputError(
                "store: expected redis[s]://[USER:PASSWORD@]HOST[:PORT][/DB], with any special "
                "characters of the password percent-encoded"
            ) from None
        self._lock = threading.Lock()  # this process's threads need not race each other
        self.reader = RedisSession(self._reads.run, revision=0)
        self._writes.run("EVAL", _UPGRADE, 2, _FORMAT_KEY, _REVISION_KEY, UPGRADED_FORMAT, FORMAT)
        require_format(int(self._writes.run("GET", _FORMAT_KEY)), "the Redis database")
        self._warn_of_losses()

    def write(self, change: Callable[[Session], Outcome]) -> Outcome:
        deadline = time.monotonic() + _WRITE_SECONDS
        if self._lock.acquire(timeout=_WRITE_SECONDS):
            try:
                while time.monotonic() < deadline:
                    began = time.monotonic()
                    if landed := self._attempt(change):
                        return landed[0]
                    time.sleep(random.uniform(0, 2 * (time.monotonic() - began)))
            finally:
                self._lock.release()
        raise UnavailableError("the store cannot be used: other writes keep it busy")

    def close(self) -> None:
        self._reads.close()
        self._writes.close()

    def _attempt(self, change: Callable[[Session], Outcome]) -> tuple[Outcome] | None:
        revision = self._revision()
        session = RedisSession(self._writes.run, revision)
        try:
            outcome = change(session)
        except Exception as fault:
            if isinstance(fault, UnavailableError) or self._revision() == revision:
                raise
            return None  # it may have tripped over another write's changes
        if not session.commands:
            return (outcome,) if self._revision() == revision else None
        words = [word for command in session.commands for word in (len(command), *command)]
        arguments = (_REVISION_KEY, revision, session.revision + 1, *words)
        return (outcome,) if self._writes.run("EVAL", _APPLY, 1, *arguments) else None

    def _revision(self) -> int:
        found, revision = self._writes.run("MGET", _FORMAT_KEY, _REVISION_KEY)
        if found is None:
            raise UnavailableError("Redis has lost its data; restore it, and turn appendonly on")
        if int(found) != FORMAT:
            raise UnavailableError("a newer release has upgraded the store; upgrade regraft")
        return int(revision or 0)

    def _warn_of_losses(self) -> None:
        try:
            info = self._writes.run("INFO")
        except UnavailableError:  # hosted servers may deny it
            return
        if not info.get("aof_enabled"):
            log.warning("Redis has appendonly off, so its crash would lose accepted domains")
        if info.get("maxmemory") and str(info.get("maxmemory_policy")).startswith("allkeys"):
            log.warning("Redis may evict regraft's records; set maxmemory-policy noeviction")


class _Client:
    def __init__(self, url: str, seconds: float) -> None:
        # redis-py takes any other path for database 0, as when a password holds a slash.
        if (database := urlsplit(url).path.strip("/")) and not database.isdigit():
            raise ValueError
        self._redis = redis.Redis.from_url(
            url,
            socket_timeout=seconds,
            socket_connect_timeout=seconds,
            retry=Retry(NoBackoff(), 0),  # a command whose reply was lost may have run
        )

    def run(self, *command: Any, **options: Any) -> Any:
        try:
            return self._redis.execute_command(*command, **options)
        except (redis.RedisError, OSError) as fault:
            raise UnavailableError(f"the store cannot be used: {fault}") from fault

    def close(self) -> None:
        self._redis.close()


class RedisSession:
    """Tables and queues as Redis keys. Reads go out at once, and writes gather in ``commands``.

    A table is a hash, with a sorted set for its order. A queue is a stream. A lease is the head's
    entry in the pending list of the stream's consumer group, so Redis's clock alone times it.
    """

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
    return f"{_PREFIX}{table}"


def _order(table: str) -> str:
    return f"{_PREFIX}{table}:order"


def _stream(queue: str) -> str:
    return f"{_PREFIX}{queue}:queue"
