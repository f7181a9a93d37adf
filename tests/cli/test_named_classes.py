import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from regraft.graphs.formats import to_npz
from regraft.training.bundle import Bundle
from tests.support import steady


def classes_of(path):
    return Bundle.from_bytes(Path(path).read_bytes()).source.architecture.classes


def save(name, graph, class_names):
    Path(name).write_bytes(to_npz(replace(graph, class_names=class_names)))


def test_class_names_reach_the_bundle_and_match_labels_in_any_order(regraft):
    graph = steady(nodes=150)
    save("source.npz", graph, ("=cmd|x", "b", "a", "never seen"))
    save("turned.npz", replace(graph, y=2 - graph.y), ("a", "b", "=cmd|x"))
    save("other.npz", graph, ("a", "b", "z"))
    regraft("fit source.npz --out x.regraft")
    assert classes_of("x.regraft") == ("=cmd|x", "b", "a", "never seen")
    [result] = json.loads(regraft("evaluate x.regraft source.npz turned.npz --json").stdout)
    _, source, turned = result["domains"]
    assert source["frozen"] == turned["frozen"] > 0.7
    assert "other.npz: the label 'z' of node" in regraft("evaluate x.regraft other.npz", 2).stderr
    header, *rows = csv.reader(io.StringIO(regraft("predict x.regraft b.npz").stdout))
    assert header[:3] == ["id", "class", "p_=cmd|x"]
    assert {row[1] for row in rows} == {"'=cmd|x", "b", "a"}


@pytest.mark.parametrize(
    ("option", "classes"),
    [
        ("", ("fraud", "ok")),
        ("--metric average_precision", ("ok", "fraud")),
        ("--positive fraud", ("ok", "fraud")),
        ("--metric roc_auc --positive ok", ("fraud", "ok")),
    ],
)
def test_a_ranking_looks_for_the_rarer_name_or_the_one_given(regraft, option, classes):
    graph = steady(nodes=120, class_shares=(0.2, 0.8, 0))
    save("source.npz", graph, ("fraud", "ok"))
    regraft(f"fit source.npz --out x.regraft {option}")
    assert classes_of("x.regraft") == classes
    rows = csv.DictReader(io.StringIO(regraft("predict x.regraft source.npz").stdout))
    assert np.mean([row["class"] == "ok" for row in rows] == graph.y) > 0.8


def test_a_positive_class_is_one_of_two(regraft):
    assert "the source has '0', '1', '2'" in regraft("fit b.npz --out x --positive 1", 2).stderr
