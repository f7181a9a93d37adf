"""The networks that ``fit`` can train. A new one is a file here and a line in BACKBONES."""

from collections.abc import Callable

from regraft.models.backbones.appnp import APPNP
from regraft.models.backbones.base import Backbone
from regraft.models.backbones.gat import GAT
from regraft.models.backbones.gcn import GCN
from regraft.models.backbones.gin import GIN
from regraft.models.backbones.sage import SAGE

# Each is built from the numbers of features and classes, and optionally its hidden width.
BACKBONES: dict[str, Callable[..., Backbone]] = {
    "appnp": APPNP,
    "gcn": GCN,
    "sage": SAGE,
    "gat": GAT,
    "gin": GIN,
}
