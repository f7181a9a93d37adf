import functools
import gzip
import hashlib
import http.server
import json
import re
import struct
import threading

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from regraft.cli.data import data
from regraft.errors import InvalidInputError, UnavailableError
from regraft.graphs.datasets import DATASETS
from regraft.graphs.datasets.streams import gas, ratings

VENUES = ("chi", "cvpr", "icml", "kdd", "sigir", "www")


def load(name, folder):
    return dict(DATASETS[name](folder))


def edges(graph):
    return set(map(tuple, graph.edge_index.T.tolist()))


def neighbours(graph, node):
    return {a + b - node for a, b in edges(graph) if node in (a, b)}


def refused(name, path, cause):
    with pytest.raises(InvalidInputError, match=re.escape(cause)) as caught:
        load(name, path.parent)
    assert str(caught.value).startswith(f"{path} is not the published file")


def write_papers(path, *papers):
    records = {
        title: ["@inproceedings{key,\n", f"  author = {{{names}}},\n", f"  title = {{{title}}},\n"]
        for title, names in papers
    }
    records["volume"] = ["@proceedings{key,\n", "  editor = {Ed},\n", "  title = {Volume},\n"]
    path.write_text(json.dumps(records))


@pytest.fixture
def papers_folder(tmp_path):
    names = [f"{venue}{year}" for venue in VENUES for year in range(2010, 2025)]
    for name in (*names, "cvpr2019-2", "cvpr2020-2", "icml2020-2", "icml2021-2"):
        write_papers(tmp_path / f"{name}.bib.json", (f"On {name}", name))
    return tmp_path


def test_papers_have_their_titles_words_and_their_venue(papers_folder):
    write_papers(papers_folder / "kdd2014.bib.json", ("The {G}raphs of\n   graphs in {3D}", "Bo"))
    stream = load("papers", papers_folder)
    assert [graph.num_nodes for graph in stream.values()] == [24, 6, 6, 6, 6, 6, 7, 8, 7, 6, 6, 6]
    graph = stream["01-2014"]
    words = {
        graph.class_names[label]: {graph.feature_names[at]: row[at] for at in row.nonzero()[0]}
        for label, row in zip(graph.y, graph.x.toarray(), strict=True)
    }
    assert words == {v: {f"{v}2014": 1} for v in VENUES} | {"kdd": {"3d": 1, "graphs": 1}}
    assert graph.feature_names == stream["11-2024"].feature_names


def test_a_paper_joins_each_authors_five_previous_ones_of_its_period(papers_folder):
    write_papers(papers_folder / "chi2015.bib.json", *[(f"p{n}", "Al") for n in range(7)])
    write_papers(papers_folder / "www2010.bib.json", ("first", "Al and\n    Hu{\\ss}mann"))
    write_papers(papers_folder / "kdd2013.bib.json", ("second", "Hussmann"))
    stream = load("papers", papers_folder)
    source, later = stream["00-source"], stream["02-2015"]
    assert source.y[source.edge_index].tolist() == [[5], [3]]
    own = np.flatnonzero(later.y == 0).tolist()
    assert edges(later) == {(a, b) for a in own for b in own if a < b} - {(own[0], own[-1])}


def test_later_papers_do_not_reorder_earlier_ones(papers_folder):
    before = load("papers", papers_folder)["00-source"].y.tolist()
    write_papers(papers_folder / "chi2024.bib.json", *[(f"p{n}", "Al") for n in range(9)])
    assert load("papers", papers_folder)["00-source"].y.tolist() == before
    assert before[:6] != sorted(before[:6])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": ["@inpro', "Unterminated string"),
        ("[]", "not a JSON object"),
        ('{"a": [1]}', "not a list of lines"),
        ("{}", "no record with a title and an author"),
    ],
)
def test_damaged_papers_are_refused(papers_folder, text, cause):
    (papers_folder / "chi2012.bib.json").write_text(text)
    refused("papers", papers_folder / "chi2012.bib.json", cause)


@pytest.fixture
def ratings_file(tmp_path, monkeypatch):
    rows = [(90, 91, 1, q.start_time) for q in pd.period_range("2011Q1", "2014Q4", freq="Q")]
    rows += [
        (1, 2, 10, "2012-09-30"),
        (1, 2, -2, "2012-10-02"),
        (3, 2, 4, "2012-10-03"),
        (90, 1, 3, "2013-01-02"),
        (90, 2, -1, "2013-06-30"),
        (90, 3, -1, "2013-07-01"),
    ]
    rows = sorted((pd.Timestamp(when).timestamp(), *rating) for *rating, when in rows)
    path = tmp_path / "soc-sign-bitcoinotc.csv.gz"
    path.write_bytes(gzip.compress("".join(f"{a},{b},{r},{t}\n" for t, a, b, r in rows).encode()))
    monkeypatch.setattr(ratings, "SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
    return path


def test_a_traders_features_look_back_and_the_label_two_quarters_ahead(ratings_file):
    stream = load("ratings", ratings_file.parent)
    assert stream["00-source"].num_nodes == 7 * 2 + 2
    assert stream["00-source"].class_names == ("only_positive", "gets_negative")
    graph = stream["01-2012Q4"]
    assert graph.y.tolist() == [0, 1, -1, -1, 0]
    assert graph.edge_index.T.tolist() == [[3, 4], [0, 1], [2, 1]]
    quarter, ever, gave = [np.log(3), 1, -2, 4, 1 / 2], [np.log(4), 4, -2, 10, 1 / 3], [0] * 5
    assert graph.x[1].tolist() == pytest.approx([*quarter, *gave, *ever, *gave, np.log(4)])
    assert graph.feature_names[12] == "ever_got_min"


def test_changed_ratings_are_refused(ratings_file):
    ratings_file.write_bytes(ratings_file.read_bytes()[:-1])
    refused("ratings", ratings_file, "its SHA-256 should be")


def written(name, folder, out):
    arguments = [name, "--from", str(folder), "--out", str(out)]
    return CliRunner().invoke(data, arguments, catch_exceptions=False).stdout


@pytest.mark.parametrize("place", ["streams/ratings", "ratings"])
def test_a_built_stream_is_read_back_whole(ratings_file, tmp_path, place):
    built, again = tmp_path / "built" / place, tmp_path / "again"
    assert "Credit: Kumar" in written("ratings", tmp_path, built)
    written("ratings", tmp_path / "built", again)
    assert len(list(again.iterdir())) == 10
    for path in built.iterdir():
        np.testing.assert_equal(dict(np.load(again / path.name)), dict(np.load(path)))
    assert np.load(again / "01-2012Q4.npz")["edge_attr"].tolist() == [[1], [-2], [4]]
    (built / "02-2013Q1.npz").write_bytes(b"cut")
    with pytest.raises(InvalidInputError, match=r"02-2013Q1\.npz: "):
        load("ratings", tmp_path / "built")
    (built / "02-2013Q1.npz").unlink()
    with pytest.raises(InvalidInputError, match=r"holds ratings without 02-2013Q1\.npz"):
        load("ratings", tmp_path / "built")


def r_text(text):
    return struct.pack(">ii", 0x40009, len(text)) + text.encode()


def r_pairs(pairs):
    tagged = (struct.pack(">ii", 0x402, 1) + r_text(tag) + value for tag, value in pairs.items())
    return b"".join(tagged) + struct.pack(">i", 254)


def r_vector(values, attributes=None):
    """As R serialises it. ``rdata`` cannot write the S4 object that holds the sales."""
    kind, encode = {
        int: (13, struct.Struct(">i").pack),
        float: (14, struct.Struct(">d").pack),
        str: (16, r_text),
        bytes: (19, bytes),
    }[type(values[0])]
    head = struct.pack(">ii", kind | (0x300 if attributes else 0), len(values))
    return head + b"".join(map(encode, values)) + (r_pairs(attributes) if attributes else b"")


def write_houses(path, first_year=93, name="house", without=None):
    # Five sales in 1993, one early in 1994, ten along a street, then one a quarter.
    later = [int(q.strftime("%y%m%d")) for q in pd.period_range("1994Q4", "1998Q4", freq="Q")]
    dates = [first_year * 10_000 + 601] * 5 + [940630] + [940701] * 10 + later
    count = len(dates)
    sizes = "yrbuilt TLA beds baths halfbaths frontage depth garagesqft rooms lotsize avalue"
    columns = {size: r_vector([at] * count) for at, size in enumerate(sizes.split(), 1)}
    factor = {"levels": r_vector(["two", "one"]), "class": r_vector(["factor"])}
    columns |= dict.fromkeys(("stories", "wall", "garage"), r_vector([2] * count, factor))
    columns["price"] = r_vector([10, 20, 30, 40, 50, 900, 19, 20, 39] + [40] * (count - 9))
    columns["sdate"] = r_vector(dates)
    columns.pop(without, None)
    frame = {
        "names": r_vector(list(columns)),
        "class": r_vector(["data.frame"]),
        "row.names": r_vector(list(range(1, count + 1))),
    }
    places = [float(at) for at in range(count)] + [0.0] * count
    slots = {
        "data": r_vector(list(columns.values()), frame),
        "coords": r_vector(places, {"dim": r_vector([count, 2])}),
        "class": r_vector(["SpatialPointsDataFrame"]),
    }
    house = struct.pack(">i", 0x10319) + r_pairs(slots)
    head = b"RDX2\nX\n" + struct.pack(">iii", 2, 0x40000, 0x20300)
    path.write_bytes(gzip.compress(head + r_pairs({name: house})))


def test_houses_are_classed_by_the_prices_of_1993_and_joined_by_place(tmp_path):
    write_houses(tmp_path / "house.rda")
    stream = load("houses", tmp_path)
    assert list(stream)[-1] == "17-1998Q3"
    assert stream["00-source"].y.tolist() == [0, 1, 2, 3, 3, 3]
    street = stream["01-1994Q3"]
    assert street.y.tolist() == [0, 1, 2] + [3] * 7
    assert (neighbours(street, 0), street.num_edges) == (set(range(1, 9)), 44)
    assert street.x[0].tolist() == [*range(1, 11), 0, 1, 0, 1, 0, 1]
    assert street.feature_names[9:12] == ("lotsize", "stories_two", "stories_one")
    assert stream["02-1994Q4"].num_edges == 0


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"first_year": 94}, "no sale in 1993"),
        ({"name": "flat"}, "no object 'house'"),
        ({"without": "price"}, "no column price"),
    ],
)
def test_other_houses_are_refused(tmp_path, fault, cause):
    write_houses(tmp_path / "house.rda", **fault)
    refused("houses", tmp_path / "house.rda", cause)


@pytest.mark.parametrize("length", [0, 100])
def test_cut_houses_are_refused(tmp_path, length):
    path = tmp_path / "house.rda"
    write_houses(path)
    path.write_bytes(path.read_bytes()[:length])
    refused("houses", path, "not readable as R data")


def readings(count=45_312):
    return ["a,b,c,d,e,f,class", *(f"{at},1,2,3,4,0.5,{at % 2}" for at in range(count))]


def test_electricity_is_cut_into_four_weeks_and_joined_in_time(tmp_path):
    (tmp_path / "elec.csv").write_text("\n".join(readings()))
    stream = load("electricity", tmp_path)
    assert [graph.num_nodes for graph in stream.values()] == [5376] + [1344] * 29
    graph = stream["29-32"]
    assert graph.x[0].tolist() == [32 * 1344, 1, 2, 3, 4, 0.5]
    assert graph.y[:3].tolist() == [0, 1, 0]
    assert neighbours(graph, 100) == {52, 98, 99, 101, 102, 148}


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (readings(9), "9 readings, and 44,352 are needed"),
        (["<html>"], "1 columns, not 6 and a class"),
        ([], "No columns"),
        ([*readings(), "1,2,?,4,5,6,UP"], "reading 45313 has '?' in column c"),
        ([*readings(), "1,2,3"], "reading 45313 has nothing in column d"),
        ([*readings(), "1,2,3,4,5,6,2"], "reading 45313 has the class 2"),
    ],
)
def test_damaged_readings_are_refused(tmp_path, lines, cause):
    (tmp_path / "elec.csv").write_text("\n".join(lines))
    refused("electricity", tmp_path / "elec.csv", cause)


def smell(gas, first, second=0):
    values = [first, second] + [7] * 126
    return f"{gas};10.000000 " + "".join(f"{at}:{v} " for at, v in enumerate(values, 1)) + "\n"


@pytest.fixture
def gas_folder(tmp_path):
    folder = tmp_path / "gas"
    folder.mkdir()
    for batch in (1, 2, 3, 4, 5, 6, 8, 9):
        (folder / f"batch{batch}.dat").write_text(smell(1, -900, 0) + smell(6, 900, 0.1))
    return folder


def test_gas_readings_are_joined_within_a_batch_on_the_first_batchs_scale(gas_folder, tmp_path):
    # On the first batch's scale a step of 1 in the second value is the longer way.
    lines = [smell(2, 0)] + [smell(3, 1000 + at) for at in range(6)] + [smell(4, 0, 1)] * 6
    (gas_folder / "batch3.dat").write_text("".join(lines))
    stream = load("gas", tmp_path)
    assert list(stream) == ["00-source", "01-3", "02-4", "03-5", "04-6", "05-8", "06-9"]
    source = stream["00-source"]
    assert (source.y.tolist(), edges(source)) == ([0, 5, 0, 5], {(0, 1), (2, 3)})
    assert source.x[0].tolist() == [-900, 0] + [7] * 126
    assert neighbours(stream["01-3"], 0) == {1, 2, 3, 4, 5}
    assert "Terms: Research use only" in written("gas", tmp_path, tmp_path / "out")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "line 1 has 0 values, not 128"),
        (smell(1, 0) + "1;10.0 1:5 2:6", "line 2 has 2 values"),
        (smell(7, 0), "line 1 does not start with a gas"),
        (smell(1, 0, "1e99"), "line 1 has '1e99' in column 2"),
        (smell(1, 0).replace(" 2:", " 3:"), "line 1 has '3:0' in column 2"),
    ],
    ids=["empty", "cut", "unknown gas", "too large", "out of order"],
)
def test_damaged_batches_are_refused(gas_folder, text, cause):
    (gas_folder / "batch4.dat").write_text(text)
    refused("gas", gas_folder / "batch4.dat", cause)


def test_files_without_a_checksum_are_downloaded_once(gas_folder, tmp_path, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(gas, "BASE_URL", f"http://127.0.0.1:{server.server_port}/gone/")
        with pytest.raises(UnavailableError, match=r"cannot download .*batch1\.dat \(404"):
            load("gas", None)
        monkeypatch.setattr(gas, "BASE_URL", f"http://127.0.0.1:{server.server_port}/gas/")
        load("gas", None)
        server.shutdown()
    assert load("gas", None)["06-9"].digest() == load("gas", gas_folder)["06-9"].digest()
