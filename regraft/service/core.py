"""Everything that the routes can ask for."""

from regraft.service.domains import Domains
from regraft.service.forgetting import Forgetting
from regraft.service.library import Library
from regraft.service.models import Models
from regraft.service.stores.base import Store


class Core:
    def __init__(self, store: Store, library: Library) -> None:
        self.models = Models(store, library)
        self.domains = Domains(store, library)
        self.forgetting = Forgetting(store, library)
