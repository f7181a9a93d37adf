"""Small changes to valid bytes, for Hypothesis."""

from hypothesis import strategies as st

_TOKENS = [b"\xff" * 4, b"\0" * 4, b"9" * 20, *(bytes([mark]) for mark in b"-.,()[]{}\"'\\09")]


def mutated(data, within=None):
    """``data`` with bytes overwritten, added or dropped, among the first ``within``."""

    def apply(edits):
        changed = data
        for at, new, dropped in edits:
            changed = (
                changed[:at] + new + changed[at + (len(new) if dropped is None else dropped) :]
            )
        return changed

    edit = st.tuples(
        st.integers(0, min(within or len(data), len(data))),
        st.sampled_from(_TOKENS) | st.binary(max_size=4),
        st.none() | st.integers(0, 3),
    )
    return st.lists(edit, min_size=1, max_size=3).map(apply)
