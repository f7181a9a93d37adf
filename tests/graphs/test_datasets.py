import functools
import hashlib
import http.server
import threading

import numpy as np
import pytest
from scipy import io, sparse

from regraft.errors import InvalidInputError, UnavailableError
from regraft.graphs.datasets import DATASETS, citation, twitch
from tests.support import npz


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def citation_folder(tmp_path, monkeypatch):
    path = tmp_path / "published" / "citation" / "tiny.mat"
    path.parent.mkdir(parents=True)
    network = sparse.csc_array([[1.0, 1, 0], [1, 0, 0], [0, 0, 0]])
    words = np.array([[3, 0], [0, 1], [1, 1]], dtype=np.uint8)
    io.savemat(path, {"attrb": words, "network": network, "group": [[0, 1, 1], [1, 0, 0], [0] * 3]})
    monkeypatch.setattr(citation, "SHA256", {"tiny": sha256(path)})
    return path.parent


def test_a_paper_with_two_labels_gets_its_first(citation_folder):
    for folder in (citation_folder, citation_folder.parent):
        [(name, graph)] = citation.load(folder)
        assert (name, graph.y.tolist()) == ("tiny", [1, 0, -1])
        assert (graph.x[0].tolist(), graph.edge_index.tolist()) == ([3, 0], [[0], [1]])


def test_a_changed_or_missing_file_is_refused(citation_folder, tmp_path):
    with pytest.raises(InvalidInputError, match=r"holds neither citation/tiny\.mat"):
        list(citation.load(tmp_path))
    (citation_folder / "tiny.mat").write_bytes(b"something else")
    with pytest.raises(InvalidInputError, match="is not the published file"):
        list(citation.load(citation_folder))


def test_a_download_is_checked_and_then_cached(citation_folder, tmp_path, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=citation_folder)
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
    path = citation_folder / "tiny.mat"
    published = path.read_bytes()
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(citation, "BASE_URL", f"http://127.0.0.1:{server.server_port}/")
        path.write_bytes(b"something else")
        with pytest.raises(UnavailableError, match="SHA256"):
            list(citation.load(None))
        path.write_bytes(published)
        downloaded = dict(citation.load(None))
        server.shutdown()
    assert dict(citation.load(None))["tiny"].digest() == downloaded["tiny"].digest()


def test_twitch_rows_are_placed_by_new_id(tmp_path, monkeypatch):
    parts = {
        "edges.csv": "from,to\n0,1\n",
        "features.json": '{"1": [5, 5, 3169], "0": [2]}',
        "target.csv": "id,mature,new_id\n0,True,1\n1,False,0\n0,True,1\n",
    }
    (tmp_path / "XX").mkdir()
    for part, text in parts.items():
        (tmp_path / "XX" / f"musae_XX_{part}").write_text(text)
    checksums = {part: sha256(tmp_path / "XX" / f"musae_XX_{part}") for part in parts}
    monkeypatch.setattr(twitch, "SHA256", {"XX": checksums})
    [(_, graph)] = twitch.load(tmp_path)
    assert (graph.y.tolist(), graph.edge_index.tolist()) == ([0, 1], [[0], [1]])
    assert (graph.x.indices.tolist(), graph.x.data.tolist()) == ([2, 5, 3169], [1, 1, 1])


def test_pubmed_is_cut_by_period(tmp_path):
    arrays = {"x": np.ones((5, 1)), "y": np.arange(5), "edge_index": [[0, 1], [4, 2]]}
    (tmp_path / "pubmed.npz").write_bytes(npz(**arrays, year=[1992, 1993, 2006, 2007, 1964]))
    periods = {name: (g.y.tolist(), g.num_edges) for name, g in DATASETS["pubmed"](tmp_path)}
    assert periods == {
        "1964-1992": ([0, 4], 1),
        "1993-2001": ([1], 0),
        "2002-2006": ([2], 0),
        "2007-2010": ([3], 0),
    }


@pytest.mark.parametrize("name", ["cora", "citeseer", "pubmed"])
def test_pickled_datasets_are_never_downloaded(name):
    with pytest.raises(InvalidInputError, match="published as pickles"):
        list(DATASETS[name](None))
