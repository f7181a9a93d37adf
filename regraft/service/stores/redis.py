"""The shared database: Redis, for servers and workers on many machines.

A write reads what it needs, collects its commands, and has one script run them only if no other
write has landed since. So a frozen process holds no lock. WATCH would do the same, but redis-py
reports a lost reply as a lost race, and a change that had landed would then be made twice.
"""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from regraft.errors import InvalidInputError, UnavailableError
from regraft.service.stores.base import FORMAT, UPGRADED_FORMAT, Outcome, Session, require_format
from regraft.service.stores.redis_session import PREFIX, RedisSession

_FORMAT_KEY = f"{PREFIX}format"
_REVISION_KEY = f"{PREFIX}revision"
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
