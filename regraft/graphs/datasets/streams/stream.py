"""What a stream is, and the choice between building it and reading a built copy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from regraft.errors import InvalidInputError, naming
from regraft.graphs.formats import from_npz
from regraft.graphs.graph import Graph


@dataclass(frozen=True)
class Stream:
    name: str
    periods: tuple[str, ...]  # those after the source
    build: Callable[[Path | None], Iterator[Graph]]  # the source, and then each period
    credit: str
    terms: str

    @property
    def domains(self) -> list[str]:
        """Numbered, so that the files sort in order of time."""
        return [f"{at:02}-{period}" for at, period in enumerate(("source", *self.periods))]

    def load(self, folder: Path | None) -> Iterator[tuple[str, Graph]]:
        built = self._built_copy(folder) if folder else None
        return zip(self.domains, map(_stored, built) if built else self.build(folder), strict=True)

    def _built_copy(self, folder: Path) -> list[Path] | None:
        for place in (folder / "streams" / self.name, folder / self.name):
            paths = [place / f"{domain}.npz" for domain in self.domains]
            missing = [path.name for path in paths if not path.is_file()]
            if not missing:
                return paths
            if len(missing) < len(paths):
                raise InvalidInputError(f"--from: {place} holds {self.name} without {missing[0]}")
        return None


def _stored(path: Path) -> Graph:
    with naming(path):
        return from_npz(path.read_bytes())
