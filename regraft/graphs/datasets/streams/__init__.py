"""Real streams that drift: a labelled source, and then one graph for each period."""

from regraft.graphs.datasets.streams import electricity, gas, houses, papers, ratings
from regraft.graphs.datasets.streams.stream import Stream

STREAMS: dict[str, Stream] = {
    module.STREAM.name: module.STREAM for module in (papers, ratings, houses, electricity, gas)
}
