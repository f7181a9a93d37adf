"""Finding the columns whose values name things, so that no arithmetic is ever done on them."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from regraft.graphs.features import Features, dense_columns
from regraft.graphs.graph import Graph
from regraft.graphs.sampling import local_sample
from regraft.models.devices import is_out_of_memory
from regraft.models.scaling import LARGEST_SCALED, FeatureScaling
from regraft.models.wrapped.checking import are_whole, blocks
from regraft.training.wrapping.observing import Observation, call_on, evaluating

_MOST_NODES, _MOST_EDGES = 20_000, 200_000  # that a gradient is taken over
_ROUNDED_AWAY = 0.25


def find_codes(module: nn.Module, seen: Observation, source: Graph) -> np.ndarray:
    """Those that it takes as integers, and whole numbers that it makes into integers itself."""
    integers, whole, embedded = np.zeros((3, source.num_features), dtype=bool)
    looked_up = {
        column.tobytes()
        for codes in seen.embedded
        if codes.numel()
        for column in torch.atleast_1d(codes).reshape(len(codes), -1).T.float().cpu().numpy()
    }
    for block in blocks(source, seen.call.interface, "x"):
        cells = block.cells(source.x)
        integers[block.columns] |= block.matrix.integers
        whole[block.columns] |= are_whole(cells).all(axis=0)
        if looked_up:
            embedded[block.columns] |= [column.tobytes() in looked_up for column in cells.T]
    if (whole & ~integers & ~embedded).any():
        embedded |= whole & _have_no_gradient(module, seen, source)
    return np.flatnonzero(integers | embedded)


def scaling_for(x: Features, codes: np.ndarray) -> FeatureScaling:
    """Under it no code of the source is cut off, and a scaled 1 is a code within their range."""
    scaling = FeatureScaling.learn(x)
    centre, scale, values = scaling.centre.copy(), scaling.scale.copy(), dense_columns(x, codes)
    highest = values.max(axis=0).astype(float)
    reach = np.maximum(highest - centre[codes], centre[codes] - values.min(axis=0))
    scale[codes] = scale[codes].clip(2 * reach / LARGEST_SCALED, reach.clip(min=_ROUNDED_AWAY))
    centre[codes] = np.minimum(centre[codes], highest + _ROUNDED_AWAY - scale[codes])
    return FeatureScaling(centre, scale)


def _have_no_gradient(module: nn.Module, seen: Observation, source: Graph) -> np.ndarray:
    """``[F]`` mask. A NaN is sent back, since it reaches a column even through weights of zero."""
    if source.num_nodes > _MOST_NODES or source.num_edges > _MOST_EDGES:
        source = local_sample(source, _MOST_NODES, _MOST_EDGES, np.random.default_rng(0))
    try:
        with torch.enable_grad(), evaluating(module):
            x = (call := call_on(module, seen.call.interface, source)).x.requires_grad_()
            scores = call.scores(replace(call, x=x.clone()).make(module))
            if not scores.requires_grad:
                return np.ones(source.num_features, dtype=bool)
            marked = torch.full_like(scores, torch.nan)
            [gradient] = torch.autograd.grad(scores, x, marked, materialize_grads=True)
    except Exception as fault:  # a module need not have a gradient in evaluation mode
        if is_out_of_memory(fault):
            raise
        return np.zeros(source.num_features, dtype=bool)
    return (gradient == 0).all(dim=0).cpu().numpy()
