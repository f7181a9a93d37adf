"""The million-node graph once it is on the device."""

from collections.abc import Iterator
from functools import partial

import torch

from benchmarks.speed import huge
from benchmarks.speed.layers import step_rows
from benchmarks.speed.rows import Row, ratios
from benchmarks.speed.timing import by_turns
from regraft.models.backbones.base import HIDDEN
from regraft.models.classifier import Classifier
from regraft.models.tensors import GraphTensors


def kernel_rows(device: torch.device) -> Iterator[Row]:
    classifier = huge.fitted("gcn").source.fitted(device)
    graph = classifier.scale(classifier.architecture.conform(huge.shifted(huge.MILLION)))
    tensors, on_card = classifier.tensors(graph), device.type == "cuda"
    [seconds] = by_turns([partial(classifier.network.evaluate, tensors)], device)
    milliseconds = [1000 * one for one in seconds]
    yield Row(
        "A gcn forward pass on a million nodes", milliseconds, "ms", most=30 if on_card else None
    )
    yield _bandwidth(tensors, 2 * graph.num_edges + graph.num_nodes, device)
    if on_card:
        yield from _unused_options(classifier, tensors)
        yield from step_rows("a million nodes", graph, device, least=3, backbones=["gcn"])


def _bandwidth(tensors: GraphTensors, entries: int, device: torch.device) -> Row:
    """Propagation reads a row, an index and a weight for each entry, and writes each row once."""
    h = torch.randn(huge.MILLION, HIDDEN, device=device)
    copy = torch.empty_like(h)
    with torch.no_grad():
        works = [partial(tensors.adjacency.convolve, h), partial(copy.copy_, h)]
        spreading, copying = by_turns(works, device)
    moved = [(entries * (4 * HIDDEN + 8) + h.nbytes) / seconds for seconds in spreading]
    possible = [2 * h.nbytes / seconds for seconds in copying]
    shares = [100 * share for share in ratios(moved, possible)]
    rates = f"{max(moved) / 1e9:.0f} GB/s against {max(possible) / 1e9:.0f} for a plain copy"
    return Row("Propagating 128 columns, of the memory's bandwidth", shares, "%", beside=rates)


def _unused_options(classifier: Classifier, tensors: GraphTensors) -> Iterator[Row]:
    """What reduced precision and CUDA graphs would gain. regraft uses neither."""
    forward, device = partial(classifier.network.evaluate, tensors), classifier.device

    def in_tf32() -> torch.Tensor:
        torch.set_float32_matmul_precision("high")
        try:
            return forward()
        finally:
            torch.set_float32_matmul_precision("highest")

    changed = (forward().argmax(dim=1) != in_tf32().argmax(dim=1)).sum().item()
    plain, reduced = by_turns([forward, in_tf32], device)
    yield Row("  with TF32", ratios(plain, reduced), beside=f"{changed} answers change")
    with torch.cuda.graph(recording := torch.cuda.CUDAGraph()):
        forward()
    plain, replayed = by_turns([forward, recording.replay], device)
    yield Row("  as a CUDA graph", ratios(plain, replayed))
