import contextlib
import io
import json
import zlib
from dataclasses import replace
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest

from regraft.errors import InvalidGraphError
from regraft.graphs.formats import decode_graph, from_json, from_npz, to_npz
from tests.hostile import Member, unzipped, zipped
from tests.support import npz, parse

ARRAYS = {"x": np.array([[1.0, 2.0], [3.0, 4.0]]), "edge_index": np.array([[0], [1]])}
TEXT = json.dumps({key: value.tolist() for key, value in ARRAYS.items()}, indent=1)


@pytest.mark.parametrize("x", [np.arange(1.0, 41).reshape(4, 10), np.eye(4, 10)])
def test_npz_keeps_every_field(x):
    graph = parse(
        x=x.tolist(),
        edges=[["a", "b"], ["c", "d"], ["a", "d"]],
        edge_weight=[0.5, 2, 3],
        node_ids=list("abcd"),
        feature_names=list("0123456789"),
        y=[0, -1, 1, 1],
        train_mask=[1, 0, 1, 0],
        val_mask=[0, 0, 0, 1],
    )
    again = from_npz(to_npz(graph))
    assert again.digest() == graph.digest()
    assert again.feature_names == graph.feature_names
    for field in ("y", "train_mask", "val_mask"):
        np.testing.assert_array_equal(getattr(again, field), getattr(graph, field))


def test_a_transposed_array_keeps_its_values():
    graph = parse(x=[[1]] * 6, edge_index=[])
    graph = replace(graph, edge_index=np.arange(6).reshape(3, 2).T)
    assert from_npz(to_npz(graph)).edge_index.tolist() == [[0, 2, 4], [1, 3, 5]]


@pytest.mark.parametrize("dtype", ["float16", ">f8", "uint8", "int32"])
def test_any_numeric_type_gives_the_same_graph(dtype):
    arrays = {key: np.asfortranarray(value.astype(dtype)) for key, value in ARRAYS.items()}
    assert from_npz(npz(**arrays)).digest() == from_npz(npz(**ARRAYS)).digest()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(encoding):
    saved = TEXT.replace("\n", "\r\n").encode(encoding)
    assert from_json(saved).digest() == from_json(TEXT.encode()).digest()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not valid JSON"),
        (TEXT.encode()[:-9], "not valid JSON"),
        (b"[" * 100_000, "nested more than 64 levels"),
        (b"[1]", "must be a JSON object"),
        (b'{"x": [[1]], "x": [[2]], "edges": []}', 'duplicate key "x"'),
    ],
    ids=["empty", "cut", "deep", "list", "repeated key"],
)
def test_bad_json_is_refused(data, message):
    with pytest.raises(InvalidGraphError, match=message):
        from_json(data)


def test_unknown_arrays_are_ignored_unread_and_a_near_miss_of_an_optional_one_is_warned_of():
    extra = {"year": [1, 2], "test_mask": [1, 0], "notes": np.array([{}]), "edge_types": [1]}
    [warning] = from_npz(npz(**ARRAYS, **extra)).warnings
    assert warning == "'edge_types' is ignored; did you mean edge_type?"


@pytest.mark.parametrize(
    ("name", "meant"),
    [("edge_weights", "edge_weight"), ("weight", "edge_weight"), ("Y", "y"), ("nodeids", "node_")],
)
def test_a_near_miss_is_refused(name, meant):
    with pytest.raises(InvalidGraphError, match=f"did you mean {meant}"):
        from_npz(npz(**ARRAYS, **{name: [1]}))


def test_too_many_graph_ids_are_not_asked_to_be_one_per_node():
    with pytest.raises(InvalidGraphError, match="graph_ids: 2 nodes cannot make 3 graphs"):
        from_npz(npz(**ARRAYS, graph_ids=[1, 2, 3]))


def test_nothing_is_unpickled():
    with pytest.raises(InvalidGraphError, match=r"node_ids: .*pickled"):
        from_npz(npz(**ARRAYS, node_ids=np.array(["a", 1], dtype=object)))


def test_an_archive_cut_anywhere_is_refused():
    data = npz(**ARRAYS)
    for length in range(0, len(data), 7):
        with pytest.raises(InvalidGraphError, match="cut short"):
            from_npz(data[:length])


def test_a_changed_byte_is_refused_or_changes_nothing():
    data, digest = npz(**ARRAYS), from_npz(npz(**ARRAYS)).digest()
    for at in range(len(data)):
        with contextlib.suppress(InvalidGraphError):
            assert (
                from_npz(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]).digest() == digest
            )


def test_a_false_header_is_refused_before_memory_is_taken():
    header, buffer = io.BytesIO(), io.BytesIO()
    declared = {"descr": "<f4", "fortran_order": False, "shape": (10**9, 10**6)}
    np.lib.format.write_array_header_1_0(header, declared)
    with ZipFile(buffer, "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(InvalidGraphError, match="does not match its declared shape"):
        from_npz(buffer.getvalue())


def test_a_member_that_ends_early_under_a_true_checksum_is_refused():
    members = unzipped(npz(**ARRAYS))
    short = members["x.npy"][:-8]
    cut = Member(zlib.compress(short, wbits=-15), len(short) + 8, ZIP_DEFLATED, zlib.crc32(short))
    with pytest.raises(InvalidGraphError, match=r"x: .* does not match its declared shape"):
        from_npz(zipped(members | {"x.npy": cut}))


@pytest.mark.parametrize("dtype", ["<U9", ">U2", "S2", "float16", "uint8", "uint64"])
def test_ids_of_any_type_name_the_same_nodes(dtype):
    ids, pairs = np.array([30, 4]).astype(dtype), np.array([[4, 30]])
    graph = from_npz(npz(x=ARRAYS["x"], node_ids=ids, edges=pairs))
    assert graph.digest() == parse(x=[[1, 2], [3, 4]], node_ids=[30, 4], edges=[[4, 30]]).digest()


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (np.array(["a", "b\0c"]), r"node_ids\[1\] .* not valid text"),
        (np.array(["a", "\ud800"], ">U1"), r"node_ids\[1\] .* not valid text"),
        (np.array(["a", "b" * 1025]), "longer than 1024"),
        (np.array([b"a", b"\xff"]), r"node_ids\[1\] .* not a string"),
        (np.array([1, np.inf], "float16"), r"node_ids\[1\] is inf"),
        (np.uint32([65, 2**31]).view("U1"), "not Unicode"),
        (np.zeros(2, "complex64"), "it holds complex64"),
    ],
)
def test_an_array_of_unusable_ids_is_refused(ids, message):
    with pytest.raises(InvalidGraphError, match=message):
        from_npz(npz(**ARRAYS, node_ids=ids))


@pytest.mark.parametrize("media_type", [None, "application/x-www-form-urlencoded"])
@pytest.mark.parametrize("data", [npz(**ARRAYS), TEXT.encode()], ids=["npz", "json"])
def test_a_body_needs_no_content_type(data, media_type):
    assert decode_graph(data, media_type, labels=False).x.tolist() == [[1, 2], [3, 4]]
