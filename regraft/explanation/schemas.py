"""The requests and replies of ``explain`` and ``embed``, which server and client share."""

from typing import Literal

from pydantic import Field

from regraft.schemas import Report, Request

USUAL_TOP = 10
MOST_TOP = 50

Id = int | str


class Question(Request):
    node: str = Field(description="Its id, or its row if there are no ids. Or a whole graph's.")
    top: int = Field(
        default=USUAL_TOP, ge=1, le=MOST_TOP, description="How many of each kind of input to list."
    )


def id_text(node: object) -> str:
    """Of a Python caller's id, which may be a scalar of NumPy or torch, or a tuple of NetworkX."""
    return str(node.item() if getattr(node, "ndim", None) == 0 and hasattr(node, "item") else node)


class Effect(Report):
    effect: float = Field(description="How far the class's log-odds fall without this input.")
    probability_without: float = Field(description="The same, as the class's probability.")
    exact: bool = Field(description="Whether `predict` would give that, or it is an estimate.")


class FeatureEffect(Effect):
    node: Id
    column: int = Field(description="Its position among the model's features.")
    name: str | None
    value: float | None = Field(description="Null if it is missing.")
    baseline: float = Field(description="What takes its place when it is removed.")


class EdgeEffect(Effect):
    source: Id
    target: Id
    type: str | None
    weight: float | None
    features: dict[str, float | None]


class NearbyNode(Report):
    node: Id
    type: str | None
    label: str | None = Field(description="The class that it is given, if it is classified.")
    hops: int | None = Field(description="From the explained node. Null in a whole graph.")


class NeighbourEffect(Effect, NearbyNode):
    pass


class Drawing(Report):
    """The nodes that the lists name, those on the way to them, and some direct neighbours."""

    nodes: list[NearbyNode]
    links: list[tuple[int, int]] = Field(description="Positions in `nodes`, each pair once.")


class Basis(Report):
    """The part of the graph on which the inputs were tried, and the estimates made."""

    nodes: int
    edges: int
    probability: float = Field(description="Of the class, on that part alone.")
    inputs: int = Field(description="Its feature values, edges and neighbours.")
    tried: int = Field(description="Those of them that were shortlisted, and removed in turn.")


class Explanation(Report):
    """Each list has the inputs that speak most for the class, and then a few that speak against."""

    version: int
    domain: str | None = Field(description="Whose correction was applied.")
    unit: Literal["node", "graph"]
    id: Id
    label: str = Field(description="The name of the class that `predict` gives it.")
    probability: float
    features: list[FeatureEffect]
    edges: list[EdgeEffect]
    neighbours: list[NeighbourEffect]
    neighbourhood: Drawing
    basis: Basis
    warnings: list[str]

    @property
    def has_estimates(self) -> bool:
        return not all(one.exact for one in (*self.features, *self.edges, *self.neighbours))

    def inputs(self) -> list[FeatureEffect | EdgeEffect]:
        """Its features and edges in one ranking. A neighbour is many of those at once."""
        listed: list[FeatureEffect | EdgeEffect] = [*self.features, *self.edges]
        return sorted(listed, key=lambda one: -one.effect)


class EmbeddingReply(Report):
    version: int
    domain: str | None = Field(description="Whose correction was applied.")
    embeddings: list[list[float]]
    node_ids: list[Id] | None
    graph_ids: list[Id] | None = Field(default=None, description="If graphs are classified.")
    warnings: list[str]
