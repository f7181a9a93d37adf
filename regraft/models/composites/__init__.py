"""The networks of those objectives that need more than one backbone."""

from collections.abc import Callable

from regraft.models.composites.base import BackboneType, Composite
from regraft.models.composites.invariant import InvariantPart
from regraft.models.composites.masked import Masked
from regraft.models.composites.mixture import SeparateExperts, SharedEncoder

# By objective. Each is built from a backbone and the numbers of features and classes.
COMPOSITES: dict[str, Callable[[BackboneType, int, int], Composite]] = {
    "graphmetro": SeparateExperts,
    "graphmetro-shared": SharedEncoder,
    "lore-cia-masked": Masked,
    "vivace": InvariantPart,
}
