"""Friendships among Twitch streamers, one graph per language. The label is explicit language.

Rozemberczki, Allen and Sarkar, "Multi-scale Attributed Node Embedding", arXiv:1909.13021.
"""

import csv
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from regraft.graphs.datasets.files import checked_file
from regraft.graphs.features import compact
from regraft.graphs.graph import Graph

_FEATURES = 3170
BASE_URL = (
    "https://raw.githubusercontent.com/CUAI/Non-Homophily-Large-Scale/"
    "82f8f05c5c3ec16bd5b505cc7ad62ab5e09051e6/data/twitch/"
)
SHA256 = {
    "DE": {
        "edges.csv": "54feaf3e3e70a485fe07f8611e4d2677841b97f77b8358204bcf4a48cc884d86",
        "features.json": "7b39c42570f05cd46017c765df8d8a1bc03f19787c3eb0f9684f50a52476ae3a",
        "target.csv": "2188f58a093bb9db363d3eaf7c3a52c2adc8ff6b23cbcb4f53875f87061c0321",
    },
    "ENGB": {
        "edges.csv": "5ea4d7f7267454e9523577eb2a9b4dcb7a22dd660a548240f01b815d08e0e3cc",
        "features.json": "efcd846f7b687d299c9c674f3cda43cd70de8307d2558895bddd3645eb38d500",
        "target.csv": "e9d51399878216d2dd662b0a152b602cccde7b5cbb8452cb91d9379f64114443",
    },
    "ES": {
        "edges.csv": "17801d2cc45fc4909a431ce7a190c0565d4af87b0548ca7705cf2bef7da4c884",
        "features.json": "598a610ef7e0469c5ad800c11f7ad89797e6a27d7d66b670782a5516cc344725",
        "target.csv": "f843427bae58289100e78c6c211fa4a1ae0d5fbf2c665841df9e390b00dcffb5",
    },
    "FR": {
        "edges.csv": "9924263f7e8edaa7278dcbc37bd90c8712cb0ea1726d85e054a5588b7959f887",
        "features.json": "b6ecbefd5606f46d30a9b4be7b574e5427d9e0314f1bd6a1861942ae718d3573",
        "target.csv": "dd0a9e7ba565cbb95ae66003892709742bd08c26387656e3e235fc25205663b4",
    },
    "PTBR": {
        "edges.csv": "b72d93a3c8a82883771a2f3822fce229885fa0d40367fb105c0535fb36c773b9",
        "features.json": "12ba6c60ce009b1bec8fd5ad110539775d14a2b96011df19ba9f72ad1393a406",
        "target.csv": "ecba7d1287e72ae7c3f42c922be475283288c0c67346245c72109690460444bd",
    },
    "RU": {
        "edges.csv": "fd307587a550289f746056ea12a7336171ab2053c9e08c42dba77499126ca5b2",
        "features.json": "c5357468471545a6169de463ef706f321446dc667d9d62d49e68c0b3feef9675",
        "target.csv": "db7617528355be994352e491e7b25d060fed466d0d81c09cadd90fa10f15c071",
    },
    "TW": {
        "edges.csv": "47c986023f1f434f76026ddfb3ab544be24849011400c99402083d06d3dfa017",
        "features.json": "9508cc55f4b891018f278df4cec40d622aba2b04c1bca9451fd9e8ce11321c7b",
        "target.csv": "65b75f23be40140d2e326813c3f81419f1a94aa1091acfc0279f0403be8165f7",
    },
}


def load(folder: Path | None) -> Iterator[tuple[str, Graph]]:
    for language, checksums in SHA256.items():
        edges, features, targets = (
            checked_file(folder, "twitch", f"{language}/musae_{language}_{part}", BASE_URL, sha256)
            for part, sha256 in checksums.items()
        )
        yield language, _read(edges, features, targets)


def _read(edges: Path, features: Path, targets: Path) -> Graph:
    with targets.open(newline="", encoding="utf-8") as file:
        # Rows are unsorted and some repeat. The node is `new_id`; `id` is Twitch's own.
        mature = {int(row["new_id"]): row["mature"] == "True" for row in csv.DictReader(file)}
    x = sparse.lil_array((len(mature), _FEATURES), dtype=np.float32)
    for node, active in json.loads(features.read_bytes()).items():
        x[int(node), active] = 1
    return Graph(
        x=compact(x.tocsr()),
        edge_index=np.loadtxt(edges, np.int64, delimiter=",", skiprows=1, ndmin=2).T,
        y=np.array([mature[node] for node in range(len(mature))], dtype=np.int64),
    )
