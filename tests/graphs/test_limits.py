import contextlib
import io
import json
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from regraft.errors import InvalidGraphError, InvalidInputError, TooLargeError
from regraft.graphs import checks
from regraft.graphs.formats import decode_graph, json_text, to_npz
from regraft.graphs.formats.json_text import load_object
from tests.hostile import HOSTILE_GRAPHS, MIB, budgeted, peak_of, peak_of_refusal, unzipped, zipped
from tests.mutations import mutated
from tests.support import npz, parse

read = partial(decode_graph, media_type=None, labels=True)

X, EDGES = np.ones((5, 2)), np.array([[0, 1, 2], [1, 2, 3]])
CSR = {"x_data": [1], "x_indices": [0], "x_indptr": [0, 1, 1, 1, 1, 1], "x_shape": [5, 2]}


def as_json(**arrays):
    return json.dumps({key: np.asarray(value).tolist() for key, value in arrays.items()}).encode()


@pytest.mark.parametrize("name", HOSTILE_GRAPHS)
def test_a_hostile_graph_is_refused_before_memory_is_taken(name):
    assert peak_of_refusal(read, HOSTILE_GRAPHS[name]()) < (32 if "json" in name else 16) * MIB


@pytest.mark.parametrize("write", [npz, as_json])
@pytest.mark.parametrize(
    ("arrays", "limit", "size", "field"),
    [
        ({"x": X, "edge_index": EDGES}, "nodes", 5, "x"),
        ({**CSR, "edge_index": EDGES}, "nodes", 5, "x_shape"),
        ({"x": X, "edge_index": EDGES}, "edges", 3, "edge_index"),
        ({"x": X, "edges": EDGES.T}, "edges", 3, "edges"),
    ],
)
def test_a_graph_may_reach_a_limit_but_not_pass_it(write, arrays, limit, size, field):
    with budgeted(**{limit: size}):
        read(write(**arrays))
    with budgeted(**{limit: size - 1}), pytest.raises(TooLargeError) as caught:
        read(write(**arrays))
    assert str(caught.value) == (
        f"{field}: the graph has {size} {limit}, and the limit is {size - 1} (--max-{limit})"
    )


def test_the_unpacked_size_is_limited():
    buffer = io.BytesIO()
    np.savez_compressed(buffer, x=np.zeros((1000, 1000)), edge_index=[])
    assert len(buffer.getvalue()) < 10**5
    assert read(buffer.getvalue()).num_nodes == 1000
    message = r"unpacks to 8000256 bytes, and the limit is 100000 \(--max-unpacked\)"
    with budgeted(unpacked=10**5), pytest.raises(TooLargeError, match=message):
        read(buffer.getvalue())


def ordinary_arrays():
    rng, nodes = np.random.default_rng(0), 2000
    x, edges = rng.normal(size=(nodes, 32)), rng.integers(nodes, size=(2, 4 * nodes))
    ids, words = np.char.add("user-", np.arange(nodes).astype(str)), sparse.csr_array(x > 1)
    parts = {"x_data": words.data, "x_indices": words.indices, "x_indptr": words.indptr}
    return {
        "dense": {"x": x, "edge_index": edges},
        "mostly zeros": {"x": (x > 1.2).astype(np.uint8), "edge_index": edges.astype(np.uint16)},
        "CSR": {**parts, "x_shape": x.shape, "edge_index": edges},
        "named": {"x": x, "node_ids": ids, "edges": ids[edges.T]},
    }


@pytest.mark.parametrize("write", [npz, as_json])
@pytest.mark.parametrize("kind", ordinary_arrays())
def test_claims_cover_what_reading_takes_and_not_far_more(write, kind):
    data = write(**ordinary_arrays()[kind])
    with budgeted() as claims:
        peak = peak_of(lambda: read(data))
    buffers = MIB // 2  # of a fixed size, and not claimed
    assert peak - buffers < sum(claims) < 4 * peak


def test_one_long_id_among_late_labels_is_refused_before_the_graphs_ids_are_widened():
    wanted, ids = checks.names("node_ids", ["a" * 1024]), np.arange(200_000).astype("U6")
    assert peak_of_refusal(partial(checks.rows_of, "node_ids", wanted), ids) < MIB


def depth(value):
    if not isinstance(value, list | dict):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


# In UTF-16 the last two hold the bytes of a bracket and of a quote.
TEXTS = st.text('[]{}"\\,:aś∢', max_size=6)
NESTED = st.recursive(TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner))


@given(
    document=st.dictionaries(TEXTS, NESTED, max_size=3),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]),
    chunk=st.sampled_from([1, 2, 3, 7, 1000]),
)
def test_depth_is_exact_whatever_the_strings_hold_and_wherever_chunks_end(
    document, encoding, chunk
):
    data = json.dumps(document, ensure_ascii=False).encode(encoding)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_text, "_CHUNK", chunk)
        with budgeted(json_depth=depth(document)):
            assert load_object(data, "it", InvalidGraphError) == document
        with (
            budgeted(json_depth=depth(document) - 1),
            pytest.raises(InvalidGraphError, match="--max-json-depth"),
        ):
            load_object(data, "it", InvalidGraphError)


FIELDS = {**CSR, "node_ids": list("abcde"), "edges": [["a", "b"]], "edge_weight": [2], "y": [0] * 5}
MEMBERS = unzipped(npz(**FIELDS))
DTYPES = ["?", "i1", ">u8", "f2", "g", "c8", "S3", "U2", ">U1", "M8[ns]", "V4", "i2,f4"]


@st.composite
def odd_arrays(draw):
    dtype = np.dtype(draw(st.sampled_from(DTYPES)))
    shape = draw(st.sampled_from([(), (0,), (1,), (2,), (5,), (6,), (1, 2), (5, 0), (5, 1, 1)]))
    size = int(np.prod(shape)) * dtype.itemsize
    return np.frombuffer(draw(st.binary(min_size=size, max_size=size)), dtype).reshape(shape)


KEY, MEMBER = st.sampled_from(sorted(FIELDS)), st.sampled_from(sorted(MEMBERS))
BODIES = {
    "json": mutated(as_json(**FIELDS)),
    "utf-16": mutated(as_json(**FIELDS).decode().encode("utf-16")),
    "archive": mutated(to_npz(parse(**FIELDS))),
    # With a true checksum, the damage gets past zipfile.
    "member": MEMBER.flatmap(lambda m: mutated(MEMBERS[m]).map(lambda d: zipped(MEMBERS | {m: d}))),
    "array": st.builds(lambda key, array: npz(**FIELDS | {key: array}), KEY, odd_arrays()),
}


@pytest.mark.parametrize("kind", BODIES)
@given(data=st.data())
def test_a_mutated_body_gives_a_graph_or_our_error(kind, data):
    with budgeted(), contextlib.suppress(InvalidInputError):
        read(data.draw(BODIES[kind])).digest()
