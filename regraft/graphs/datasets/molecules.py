"""BACE and BBBP in the Open Graph Benchmark's layout, by their scaffold splits."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from regraft.graphs.datasets.files import checked_file
from regraft.graphs.features import compact
from regraft.graphs.graph import Graph
from regraft.graphs.sets import chosen_graphs

_URL = (
    "https://raw.githubusercontent.com/Graph-and-Geometric-Learning/MolGroup/"
    "ffe88439c882e6637366baae767ab5c99df39890/dataset/ogbg_mol{}/"
)
_SPLITS = ("train", "valid", "test")
# Each code of an atom or a bond, and how many values it has. Every value becomes a feature.
_ATOM_CODES = {
    "element": 119,
    "chirality": 5,
    "degree": 12,
    "charge": 12,
    "hydrogens": 10,
    "radicals": 6,
    "hybridisation": 6,
    "aromatic": 2,
    "in_ring": 2,
}
_BOND_CODES = {"bond": 5, "stereo": 6, "conjugated": 2}
_SHA256 = {
    "bace": {
        "edge": "014e9475134c9c20300fda5d8115bd0c5f192185cd74c6f8921afc28f6359ce7",
        "edge-feat": "089c1ee7c5561a0e81623780d0808e10feb2aa789a48b1fef260ad3f3494013b",
        "graph-label": "a93fed4e7bf6ef1fe8b6bd79e5a4eb984d9a5ccaa4f51d6cb1accecff836b632",
        "node-feat": "bd031b6fd3d699c2ee4527e778e298bc0ae52439b9b720311789f83803a6025a",
        "num-edge-list": "78e201ed1abfd581096a3e5ba32a18ccca8e872f89c05bec1f9e52f25a7a5f76",
        "num-node-list": "ca6e661f0d4323c90543e9539971ba8695a763aac0df2e8e1c6d141985a9a2fa",
        "test": "8e6ede054b28f5953912996c1d59c0d8b0c7ef252b3f2679c251d205c8438755",
        "train": "5f20fb296650872fc91d8af37ed3afdd6d4cd32b52e53763d543bf1b6aa89b26",
        "valid": "f06cb03da9a5f5609c4600f1e01148eb54779351086aede3305643335657bd66",
    },
    "bbbp": {
        "edge": "1b5843cd8221fda188809da6e60c1c27b4831cc01c568ecbe362e3532b1ccb25",
        "edge-feat": "63c88ff2aa95429411dce45f9cba68a7e06bbc793524a9bc4ec13179a5cea125",
        "graph-label": "99ae33f3f36ac7fed4a755c4912a170c0f1810e0688e6fba76d75831d4686f4f",
        "node-feat": "90b47004f3ce80a6495c8add546ae360d4c6e7356f5360664c0b041eac07df34",
        "num-edge-list": "552429af844e8d806155bb5e8bd59308528dc8d7d34d6a3f19a27e0d910fc87f",
        "num-node-list": "859b4d14247fc8d03b50661d17b453a23d966e3bfa22b66edb46d2e54acf36d6",
        "test": "2561d4164f8e33163d6484bcce005578b7a3de3b00b4630c072bf56219a21451",
        "train": "e1ae77b817d05b63af3ec5aa7ab1e170ebebc0849cb7712fe11b29a48999cc75",
        "valid": "0b20d30453c99a703a672e0c023bea9e198315db3c92c094cfc610b9853b8ca6",
    },
}


def load(name: str, folder: Path | None) -> Iterator[tuple[str, Graph]]:
    """A molecule's id is its row in the published files."""
    if folder and (folder / "molecules").is_dir():
        folder /= "molecules"

    def table(stem: str) -> np.ndarray:
        file = f"{'split/scaffold' if stem in _SPLITS else 'raw'}/{stem}.csv.gz"
        path = checked_file(folder, name, file, _URL.format(name), _SHA256[name][stem])
        return np.loadtxt(path, delimiter=",").astype(np.int64)

    atoms, bonds = table("num-node-list"), table("num-edge-list")
    molecules = Graph(
        x=compact(_one_hot(table("node-feat"), _ATOM_CODES)),
        edge_index=table("edge").T + np.repeat(atoms.cumsum() - atoms, bonds),
        feature_names=_names(_ATOM_CODES),
        edge_attr=_one_hot(table("edge-feat"), _BOND_CODES).toarray(),
        edge_feature_names=_names(_BOND_CODES),
        batch=np.repeat(np.arange(len(atoms)), atoms),
        graph_ids=np.arange(len(atoms)),
        y=table("graph-label"),
    )
    for split in _SPLITS:
        yield split, chosen_graphs(molecules, table(split))


def _one_hot(codes: np.ndarray, sizes: dict[str, int]) -> sparse.csr_array:
    widths = np.array(list(sizes.values()))
    columns, starts = codes + widths.cumsum() - widths, np.arange(0, codes.size + 1, len(widths))
    ones = np.ones(codes.size, np.float32)
    return sparse.csr_array((ones, columns.ravel(), starts), (len(codes), sum(widths)))


def _names(sizes: dict[str, int]) -> tuple[str, ...]:
    return tuple(f"{code}_{at}" for code, size in sizes.items() for at in range(size))
