from dataclasses import replace

import numpy as np

from regraft.graphs.motifs import drifting_motifs
from regraft.graphs.sets import chosen_graphs

STREAM = drifting_motifs(count=250)
DRIFTED = replace(STREAM["2-drifted"], x=2 * STREAM["2-drifted"].x + 3)
FEW = chosen_graphs(DRIFTED, np.arange(12))


def fields(graphs, **more):
    arrays = {"x": graphs.x, "edge_index": graphs.edge_index, "batch": graphs.batch}
    return {key: array.tolist() for key, array in arrays.items()} | more
