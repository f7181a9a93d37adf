"""From the domain that a request names to the profile that answers it."""

from regraft.errors import NotFoundError, quoted
from regraft.schemas import SOURCE
from regraft.service.library import Loaded
from regraft.service.stores.store import Store


def profile_name(store: Store, model: str, version: Loaded, asked: str) -> str:
    """A domain that made no version is answered as it was in its turn."""
    known = [*(profile.name for profile in version.classifier.router.profiles), SOURCE]
    if asked in known:
        return asked
    domain = store.read(model).domains.find(asked)
    if domain is None:
        why = f"the model {model!r} has no domain {quoted(asked)}"
    elif not domain.is_done:
        why = f"{asked!r} has no correction, since its status is {domain.view.status}"
    elif not domain.names_correction and any(name.startswith("#") for name in known):
        why = f"the release that adapted to {asked!r} gave its corrections no names"
    elif (name := domain.view.without_rerun().correction or SOURCE) in known:
        return name
    else:
        why = f"the correction that {asked!r} got is not in this version"
    raise NotFoundError(f"domain: {why}; version {version.number} answers as {', '.join(known)}")
