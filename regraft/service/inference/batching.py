"""Small predictions that arrive together are answered together. None ever waits for company."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from functools import partial

import torch

from regraft.graphs.graph import Graph
from regraft.service.inference.predictor import Answer, Predictor
from regraft.service.inference.resolver import Resolver

_MOST_GRAPHS = 64
_THREADS = 8  # so that a model which is slow to load holds up no other

_Lane = tuple[str, int | str, str | None]  # a model, and the version and the domain asked for


@dataclass(frozen=True)
class _Job:
    graph: Graph
    answer: asyncio.Future[Answer]
    context: Context = field(default_factory=copy_context)  # its request's limits and log fields

    def end(self, outcome: Answer | Exception) -> None:
        if self.answer.cancelled():
            return
        if isinstance(outcome, Exception):
            self.answer.set_exception(outcome)
        else:
            self.answer.set_result(outcome)


class Batcher:
    """A batch asks for its version after its last request came, so no answer is out of date."""

    def __init__(self, resolver: Resolver) -> None:
        """Make it on the event loop's thread."""
        _use_one_service()
        self._resolver = resolver
        self._waiting: dict[_Lane, list[_Job]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._threads = ThreadPoolExecutor(_THREADS, "batch")

    async def predict(
        self, model: str, graph: Graph, asked: int | str, domain: str | None = None
    ) -> Answer:
        lane, job = (model, asked, domain), _Job(graph, asyncio.get_running_loop().create_future())
        if lane not in self._waiting:
            self._tasks.add(task := asyncio.create_task(self._drain(lane)))
            task.add_done_callback(self._tasks.discard)
        self._waiting.setdefault(lane, []).append(job)
        return await job.answer

    def close(self) -> None:
        self._threads.shutdown()

    async def _drain(self, lane: _Lane) -> None:
        waiting, loop = self._waiting[lane], asyncio.get_running_loop()
        while jobs := waiting[:_MOST_GRAPHS]:
            del waiting[:_MOST_GRAPHS]
            try:
                resolve = partial(jobs[0].context.run, self._resolver.resolve, *lane)
                predictor = await loop.run_in_executor(self._threads, resolve)
                answer = partial(_answer, predictor, jobs)
                # Passing the interpreter's lock to and fro would take longer than light work.
                is_light = predictor.is_light([job.graph for job in jobs])
                outcomes = (
                    answer() if is_light else await loop.run_in_executor(self._threads, answer)
                )
            except Exception as fault:
                outcomes = [fault] * len(jobs)
            for job, outcome in zip(jobs, outcomes, strict=True):
                job.end(outcome)
        del self._waiting[lane]


def _answer(predictor: Predictor, jobs: list[_Job]) -> Sequence[Answer | Exception]:
    if len(jobs) > 1 and predictor.takes_company:
        with suppress(Exception):  # then each gets its own answer, or its own error
            return jobs[0].context.run(predictor.predict_together, [job.graph for job in jobs])
    return [_alone(predictor, job) for job in jobs]


def _alone(predictor: Predictor, job: _Job) -> Answer | Exception:
    try:
        return job.context.run(predictor.predict, job.graph)
    except Exception as fault:
        return fault


def _use_one_service() -> None:
    """More would only wait for each other, and for whichever core a worker has.

    torch keeps the count for each thread, but hands the one last set to every new thread. So
    another thread sets it back.
    """
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    with ThreadPoolExecutor(1) as other:
        other.submit(torch.set_num_threads, usual)
