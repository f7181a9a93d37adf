"""The fixed shape of a model: what it reads, what it answers, and which network lies between."""

from dataclasses import replace
from typing import Self

import torch
from pydantic import BaseModel, ConfigDict, Field, model_validator

from regraft.errors import quoted
from regraft.graphs.conform import conform, for_task
from regraft.graphs.graph import Graph
from regraft.graphs.validation import MOST_CLASSES, MOST_FEATURES
from regraft.graphs.vocabulary import Vocabulary, category_feature
from regraft.models.backbones import BACKBONES
from regraft.models.backbones.base import Backbone
from regraft.models.composites import COMPOSITES
from regraft.models.composites.base import Composite
from regraft.models.network import Network, Weights
from regraft.models.wrapped.blueprint import Blueprint
from regraft.models.wrapped.network import Wrapped
from regraft.schemas import Classified

WRAPPED = "wrapped"
_UNWEIGHTED = "edge_weight is ignored: the wrapped module does not take edge weights"


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    backbone: str
    features: int = Field(ge=1, le=MOST_FEATURES)
    classes: tuple[str, ...] = Field(min_length=2, max_length=MOST_CLASSES)
    directed: bool = False
    task: Classified = "nodes"
    feature_names: tuple[str, ...] | None = None
    categories: dict[str, tuple[str, ...]] = {}  # each text column's values
    module: Blueprint | None = None
    objective: str = Field(default="plain", pattern="^[a-z][a-z0-9-]{0,39}$")

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.backbone not in ((WRAPPED,) if self.module else BACKBONES):
            raise ValueError(f"the backbone {quoted(self.backbone)} is unknown")
        names = self.feature_names
        if names is not None and not len(names) == len(set(names)) == self.features:
            raise ValueError("feature_names must name each feature once")
        encoded = [category_feature(c, v) for c, values in self.categories.items() for v in values]
        if len(set(encoded).intersection(names or ())) < len(encoded):
            raise ValueError("categories must each have a feature of their own")
        return self

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.of(self)

    def conform(self, graph: Graph) -> Graph:
        graph = conform(
            for_task(graph, self.task), self.features, self.feature_names, self.directed
        )
        if self.module and not self.module.takes_weights and graph.edge_weight is not None:
            return replace(graph, warnings=tuple(dict.fromkeys([*graph.warnings, _UNWEIGHTED])))
        return graph

    def new_backbone(self) -> Backbone | Composite:
        backbone, sizes = BACKBONES[self.backbone], (self.features, len(self.classes))
        composite = COMPOSITES.get(self.objective)
        return composite(backbone, *sizes) if composite else backbone(*sizes)

    def network(self, weights: Weights, device: torch.device) -> Network:
        """A network with its own copy of ``weights``, in evaluation mode."""
        copies = {name: value.to(device, copy=True) for name, value in weights.items()}
        if self.module:
            return Wrapped(self.module, self.features, copies).to(device).eval()
        with torch.device("meta"):
            network = self.new_backbone()
        network.load_state_dict(copies, assign=True)
        return network.eval()
