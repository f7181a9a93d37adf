"""What a cluster of one server and one worker has used so far, and what it holds now."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil
import redis

from benchmarks.operations.cluster import Cluster
from benchmarks.operations.processes import Redis


@dataclass(frozen=True)
class AppendOnlyFile:
    """It grows until Redis rewrites it, so its size has a ceiling and no trend."""

    size: int
    ceiling: int
    rewrites: int


@dataclass(frozen=True)
class Reading:
    seconds: float
    cpu_seconds: float  # of server, worker and Redis
    server_bytes: int  # resident
    worker_bytes: int
    blob_bytes: int
    store_bytes: int  # SQLite's file and its WAL, or Redis's keys
    append_only: AppendOnlyFile | None

    @classmethod
    def take(cls, cluster: Cluster) -> Self:
        processes = [psutil.Process(program.process.pid) for program in cluster.programs]
        *_, server, worker = processes
        if cluster.redis:
            store_bytes, append_only = _of_redis(cluster.redis)
        else:
            store_bytes, append_only = _size(cluster.data, f"{cluster.sqlite_file.name}*"), None
        return cls(
            time.monotonic(),
            sum(sum(process.cpu_times()[:2]) for process in processes),
            server.memory_info().rss,
            worker.memory_info().rss,
            _size(cluster.blobs, "*/*"),
            store_bytes,
            append_only,
        )


def _of_redis(server: Redis) -> tuple[int, AppendOnlyFile]:
    with redis.Redis.from_url(server.url) as client:
        keys = sum(client.memory_usage(key, samples=0) or 0 for key in client.scan_iter())
        info, rule = client.info("persistence"), client.config_get("auto-aof-rewrite-*")
    grown = info["aof_base_size"] * (100 + int(rule["auto-aof-rewrite-percentage"])) // 100
    ceiling = max(grown, int(rule["auto-aof-rewrite-min-size"]))
    return keys, AppendOnlyFile(_size(server.folder, "*/*"), ceiling, info["aof_rewrites"])


def _size(folder: Path, pattern: str) -> int:
    total = 0
    for path in folder.glob(pattern):
        with suppress(FileNotFoundError):  # collected since it was listed
            total += path.stat().st_size
    return total
