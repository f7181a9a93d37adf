"""The names that a model knows, by which a graph's columns and labels are read."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.structure import STRUCTURAL_NAMES
from regraft.layout import USUAL, Layout, Learnt
from regraft.schemas import PLAIN, Inputs

_MOST_LISTED = 8
_STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")  # what autocorrection has bent


class Described(Protocol):
    @property
    def classes(self) -> Sequence[str]: ...
    @property
    def feature_names(self) -> Sequence[str] | None: ...
    @property
    def categories(self) -> Mapping[str, Sequence[str]]: ...
    @property
    def inputs(self) -> Inputs: ...
    @property
    def layout(self) -> Layout | None: ...


@dataclass(frozen=True)
class Columns:
    """How the columns of a table of nodes, or of edges, become features."""

    feature_names: tuple[str, ...] | None  # None if the features are known only by their order
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by text column
    learnt: Learnt = field(default_factory=Learnt)

    def features_of(self, column: str) -> list[str]:
        if values := self.categories.get(column):
            return [category_feature(column, value) for value in values]
        return [f"{column}[{at}]" for at in range(self.learnt.vectors.get(column, 0))] or [column]

    @property
    def titles(self) -> list[str]:
        """Those that a table must have: a column of text or lists stands for all its features."""
        wide = (*self.categories, *self.learnt.vectors)
        owners = {name: column for column in wide for name in self.features_of(column)}
        return list(dict.fromkeys(owners.get(name, name) for name in self.feature_names or ()))


@dataclass(frozen=True)
class Vocabulary:
    classes: tuple[str, ...] = ()  # none before a model is fitted
    feature_names: tuple[str, ...] | None = None
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by text column
    inputs: Inputs = PLAIN
    layout: Layout = USUAL

    @classmethod
    def of(cls, model: Described) -> Self:
        """Of a bundle's ``Architecture``, or of a server's ``schemas.Model``."""
        return cls(
            tuple(model.classes),
            None if model.feature_names is None else tuple(model.feature_names),
            {column: tuple(values) for column, values in model.categories.items()},
            model.inputs,
            model.layout or USUAL,
        )

    @property
    def is_fitted(self) -> bool:
        return bool(self.classes)

    @property
    def nodes(self) -> Columns:
        names = self.feature_names
        if names and self.layout.structural:
            names = tuple(name for name in names if name not in STRUCTURAL_NAMES)
        return Columns(names, self.categories, self.layout.node_columns)

    @property
    def edges(self) -> Columns:
        names = self.inputs.edge_feature_names if self.inputs.edge_features else ()
        return Columns(names, self.inputs.edge_categories, self.layout.edge_columns)


def category_feature(column: str, value: str) -> str:
    """The name of the feature that is 1 where a text column has that value."""
    return f"{column}={value}"


def folded(name: str) -> str:
    """What is left of a name whichever program saved it: `True` as `TRUE`, or 1 as `1.0`."""
    plain = unicodedata.normalize("NFKC", name).casefold().translate(_STRAIGHT)
    return whole(" ".join(plain.split()))


def whole(name: str) -> str:
    """A column of integers with a gap in it is written as floats."""
    return match[1] if (match := re.fullmatch(r"(-?[0-9]+)[.,]00?", name)) else name


def is_among(name: str, names: Iterable[str]) -> bool:
    return folded(name) in map(folded, names)


def positions(names: Iterable[str], known: Sequence[str]) -> list[int | None]:
    """Where each name is among ``known``: as it is, or else folded, if only one then fits."""
    exact = {name: at for at, name in enumerate(known)}
    counts = Counter(map(folded, known))
    loose = {folded(name): at for name, at in exact.items() if counts[folded(name)] == 1}
    return [exact.get(name, loose.get(folded(name))) for name in names]


def column_order(field: str, expected: Sequence[str], given: Sequence[str]) -> list[int]:
    """Where each expected column is. There must be no other."""
    column = {name: at for at, name in enumerate(given)}
    for names, fault in (
        (set(expected) - set(given), "is missing"),
        (set(given) - set(expected), "is not a feature of the model"),
    ):
        if names:
            others = f" (and {len(names) - 1} more)" if len(names) > 1 else ""
            raise InvalidGraphError(f"{field}: {quoted(min(names))} {fault}{others}")
    return [column[name] for name in expected]


def listed(names: Sequence[str]) -> str:
    """The first few, for a message."""
    rest = len(names) - _MOST_LISTED
    return ", ".join(map(quoted, names[:_MOST_LISTED])) + (f" and {rest} more" if rest > 0 else "")
