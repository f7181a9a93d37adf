"""The vectors that a version's network makes of each item."""

from dataclasses import replace

import numpy as np
import torch

from regraft.corrections.adapted import AdaptedClassifier
from regraft.corrections.profiles import Profile, repaired
from regraft.errors import NumericalError
from regraft.graphs.graph import Graph
from regraft.models.backbones.appnp import APPNP, propagate


@torch.no_grad()
def hidden_vectors(
    classifier: AdaptedClassifier, scaled: Graph, profile: Profile | None
) -> np.ndarray:
    """``[N, width]`` for every node or graph, from features as the profile repairs them."""
    seen, network = repaired(scaled.unmasked(), profile), classifier.network
    if isinstance(network, APPNP):
        # Its hidden layer has heard no neighbour. Spreading is linear, and so may come first.
        tensors = classifier.tensors(seen)
        spread = propagate(network.embed(tensors), tensors.adjacency, network.last.teleport)
        vectors = tensors.pooled(spread).cpu().numpy()
    else:
        vectors = unshared(classifier).hidden(seen)
    if not np.isfinite(vectors).all():
        raise NumericalError("the model's hidden vectors overflow on this graph")
    return np.ascontiguousarray(vectors, dtype=np.float32)


def unshared(classifier: AdaptedClassifier) -> AdaptedClassifier:
    """A user's module may keep what it is working on in itself, so it is used through a copy."""
    shape, device, fitted = classifier.architecture, classifier.device, classifier.fitted_network
    if shape.module is None:
        return classifier
    return replace(
        classifier,
        network=shape.network(classifier.network.state_dict(), device),
        fitted_network=None if fitted is None else shape.network(fitted.state_dict(), device),
    )
