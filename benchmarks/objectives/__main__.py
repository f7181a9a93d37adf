"""The objectives for nodes, each beside plain training with the same backbone and seed."""

from collections.abc import Callable
from functools import partial
from itertools import product

from benchmarks.objectives.runs import adapted, held_apart, transformed
from benchmarks.parts import Figures, Part, parts_command


def _beside_plain(run: Callable[..., Figures], backbones: list[str], others: list[str]) -> Part:
    rows = product(backbones, ["plain", *others])
    return {f"{backbone}: {name}": partial(run, backbone, name) for backbone, name in rows}


_MIXTURES, _LOCAL = ["graphmetro", "graphmetro-shared"], ["lore-cia", "lore-cia-masked"]
main = parts_command(
    __doc__,
    {
        "citeseer": _beside_plain(partial(transformed, "citeseer"), ["appnp", "gat"], _MIXTURES),
        "cora": _beside_plain(partial(transformed, "cora"), ["appnp"], _MIXTURES),
        "splits": _beside_plain(held_apart, ["gcn", "gin"], ["cia", *_LOCAL]),
        "citation": _beside_plain(
            partial(adapted, ("acmv9", "citationv1")), ["appnp"], [*_MIXTURES, *_LOCAL]
        ),
    },
)

if __name__ == "__main__":
    main()
