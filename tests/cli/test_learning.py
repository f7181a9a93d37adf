"""Late labels and named domains, without a server."""

import json
from pathlib import Path

import pytest

from regraft import load
from regraft.graphs.formats import to_npz
from regraft.training.bundle import Bundle
from tests.support import redefined


@pytest.fixture(autouse=True)
def months(regraft):
    Path("may.npz").write_bytes(to_npz(redefined(0)))
    Path("june.npz").write_bytes(to_npz(redefined(1)))
    Path("july.npz").write_bytes(to_npz(redefined(2).without_labels()))


def labelled(path):
    return Bundle.from_bytes(Path(path).read_bytes()).version.labelled


def test_adapt_learns_each_graphs_labels_after_its_turn(regraft):
    line = "adapt m.regraft may.npz july.npz june.npz --out o.regraft --learn --json --device cpu"
    may, july, june = json.loads(regraft(line).stdout)
    assert june["measured"]["before"] > may["measured"]["after"] + 0.15
    assert (may["rerun"]["decision"], july["rerun"]) == ("adapted", None)
    assert [sample.name for sample in labelled("o.regraft")] == ["may", "june"]
    for again in ("adapt o.regraft may.npz --learn --out p", "evaluate o.regraft may.npz"):
        assert "already learnt from the labels of a domain named may" in regraft(again).stderr


def test_labels_can_be_marked_selected_and_are_read_only_if_asked_for(regraft):
    shown = regraft("adapt m.regraft may.npz --out o.regraft --learn --selected").stdout
    assert ["may", "300", "-", "-", "adapted"] in map(str.split, shown.splitlines())
    assert labelled("o.regraft")[0].selected.all()
    regraft("adapt m.regraft may.npz --out o.regraft")
    assert not labelled("o.regraft")
    assert "found no labels" in regraft("adapt m.regraft july.npz --out o.regraft --learn").stderr


def test_a_domain_is_named_after_its_file_if_that_name_will_do(regraft):
    Path("two words.npz").write_bytes(Path("b.npz").read_bytes())
    result = regraft("adapt m.regraft b.npz b.npz 'two words.npz' --method none --out o --json")
    names = [(step["name"], step["domain"]) for step in json.loads(result.stdout)]
    assert names == [("b", "b"), ("b", "domain-2"), ("two words", "domain-3")]
    assert result.stderr.count("so its domain is domain-") == 2


def test_predict_says_whose_correction_it_applied_and_takes_a_pin(regraft):
    regraft("adapt m.regraft a.npz --out o.regraft")
    frozen, served = (regraft(f"predict {name}.regraft a.npz") for name in "mo")
    assert not frozen.stderr and served.stderr == "Applied the correction of the domain a.\n"
    as_source = regraft("predict o.regraft a.npz --domain source")
    assert not as_source.stderr and as_source.stdout != served.stdout
    assert "the domain a." in regraft("predict o.regraft july.npz --domain a").stderr


def test_evaluate_leads_with_frozen_next_and_own_as_python_measures_them(regraft):
    shown = regraft("evaluate m.regraft may.npz june.npz --labels 30% --device cpu")
    result = load("m.regraft", device="cpu").evaluate("may.npz", "june.npz", labels=0.3)
    title, *lead = shown.stdout.splitlines()[:4]
    assert "30% of labels" in title and result.next > result.frozen + 0.07 and not shown.stderr
    assert [line.split()[:2] for line in lead] == [
        [key, f"{100 * getattr(result, key):.1f}"] for key in ("frozen", "next", "own")
    ]


def test_evaluate_says_when_labels_cannot_teach_or_none_stay_hidden(regraft):
    late = regraft("evaluate m.regraft may.npz --labels 0.1 --delay 3")
    assert "3 periods late" in late.stdout and "at least 5 graphs" in late.stderr
    other = regraft("evaluate m.regraft may.npz --labels 1 --method none")
    assert "Only auto learns" in other.stderr and "no AP or AF" in other.stdout
