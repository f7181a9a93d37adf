"""What a user's ``forward`` is given, and where its answer lies in what it returns."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from regraft.schemas import Inputs

Input = Literal["x", "edge_index", "edge_weight", "edge_attr", "edge_type", "node_type", "batch"]
Relation = tuple[str, str, str]
# Columns, as the start and the end of each run of them.
Runs = Annotated[tuple[tuple[NonNegativeInt, NonNegativeInt], ...], Field(max_length=1000)]


class Matrix(BaseModel):
    """Features as the module reads them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    columns: Runs | None = None  # or else all
    integers: bool = False
    flat: bool = False  # its one column is a vector

    def columns_of(self, width: int) -> np.ndarray:
        return np.arange(width) if self.columns is None else columns_in(self.columns)


class Interface(BaseModel):
    """A module with ``node_types`` takes a dict by type for each input.

    The lists of matrices, weights and layers then have an entry for each type, and otherwise one.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    takes_data: bool = False
    positional: tuple[Input, ...] = ("x", "edge_index")  # or the attributes of its `data`
    keywords: dict[str, Input] = {}
    node_types: tuple[str, ...] = ()
    relations: tuple[Relation, ...] = ()  # for each type of edge
    x: tuple[Matrix | None, ...] = (Matrix(),)
    edge_attr: tuple[Matrix | None, ...] = (None,)
    needs_weights: tuple[bool, ...] = (False,)  # so that it gets ones for a graph with none
    takes_gaps: bool = False  # or else they are filled for it
    codes: Runs = ()  # the columns of x whose values name things, and must never be moved
    output_at: tuple[int | str, ...] = ()  # the way through tuples and dicts to its scores
    answered_types: tuple[NonNegativeInt, ...] = ()  # those that it has scores for
    last_layers: tuple[str | None, ...] = ()  # with none, the last to read a row for each node

    @classmethod
    def plain(cls, takes_data: bool, takes_weights: bool) -> Self:
        """Of a module that takes features, edges and perhaps their weights, and returns scores."""
        return cls(
            takes_data=takes_data, keywords={"edge_weight": "edge_weight"} if takes_weights else {}
        )

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        nodes, edges = (len(self.node_types), len(self.relations)) if self.node_types else (1, 1)
        fits = len(self.x) == nodes and len(self.last_layers) in (0, nodes)
        if not (fits and len(self.edge_attr) == len(self.needs_weights) == edges):
            raise ValueError("the module's inputs are not one for each type")
        if not {end for ends in self.relations for end in ends[::2]} <= set(self.node_types):
            raise ValueError("a relation joins unknown types")
        answered = self.answered_types
        if bool(answered) != bool(self.node_types) or max(answered, default=0) >= nodes:
            raise ValueError("the module answers for no type, or for an unknown one")
        return self

    @property
    def reads(self) -> set[Input]:
        return {*self.positional, *self.keywords.values()}

    @property
    def takes_loops(self) -> bool:
        """Whether a self-loop could be made up for it."""
        return not (self.node_types or self.reads & {"edge_attr", "edge_type"})

    @property
    def code_columns(self) -> np.ndarray:
        return columns_in(self.codes)

    def check_fits(self, features: int, inputs: Inputs) -> None:
        """Raises ValueError."""
        types = (self.node_types, len(self.relations))
        fits = not self.node_types or types == (inputs.node_types, len(inputs.edge_types))
        fits &= self.reads & {"edge_attr", "edge_type", "node_type"} <= set(inputs.fields)
        fits &= _ascend_within(self.codes, features)
        for matrices, width in ((self.x, features), (self.edge_attr, inputs.edge_features)):
            fits &= all(_ascend_within(m.columns or (), width) for m in matrices if m)
        if not fits:
            raise ValueError("the module reads columns, fields or types that the model lacks")


def as_runs(columns: np.ndarray) -> Runs:
    runs = np.split(columns, 1 + np.flatnonzero(np.diff(columns) != 1))
    return tuple((int(run[0]), int(run[-1]) + 1) for run in runs if len(run))


def columns_in(runs: Runs) -> np.ndarray:
    return np.concatenate([np.arange(0), *(np.arange(*run) for run in runs)])


def _ascend_within(runs: Runs, width: int) -> bool:
    ends = [*(end for run in runs for end in run), width]
    return ends == sorted(ends)
