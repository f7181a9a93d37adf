"""Three ArnetMiner citation graphs with shared word features, labelled by research area.

Shen, Dai, Chung, Lu and Choi, "Adversarial Deep Network Embedding for Cross-Network Node
Classification", AAAI 2020.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import io, sparse

from regraft.graphs.datasets.files import checked_file
from regraft.graphs.edges import simplify_edges
from regraft.graphs.features import compact
from regraft.graphs.graph import NO_LABEL, Graph

BASE_URL = (
    "https://raw.githubusercontent.com/shenxiaocam/ACDNE/"
    "b3cafed35a75c5c087d5b1ad5667a6bfaee19992/ACDNE_codes/input/"
)
SHA256 = {
    "acmv9": "ee072387b0ea6599d9e9b4e60957b7b690aae4eb30adb3b9968a1e2c4e36cd74",
    "citationv1": "98f8f96b4d6141ad6d413bbc43116da54462e10a6b5e10d1b056202f82520c25",
    "dblpv7": "986b5505025a188a2526be37225408bbb1eef2da8b643775ad3f7e1c12768932",
}


def load(folder: Path | None) -> Iterator[tuple[str, Graph]]:
    for name, sha256 in SHA256.items():
        matrices = io.loadmat(checked_file(folder, "citation", f"{name}.mat", BASE_URL, sha256))
        areas = matrices["group"]
        graph = Graph(
            x=compact(sparse.csr_array(matrices["attrb"])),
            edge_index=np.stack(matrices["network"].nonzero()).astype(np.int64),
            # A paper in two areas gets the first.
            y=np.where(areas.any(axis=1), areas.argmax(axis=1), NO_LABEL),
        )
        yield name, simplify_edges(graph, directed=False)
