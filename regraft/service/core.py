"""Everything that the routes can ask for."""

from regraft.service.domains import Domains
from regraft.service.forgetting import Forgetting
from regraft.service.library import Library
from regraft.service.models import Models
from regraft.service.serving import Serving
from regraft.service.status import Statuses


class Core:
    def __init__(self, library: Library) -> None:
        self.store = library.storage.store
        self.models = Models(library)
        self.serving = Serving(library)
        self.domains = Domains(library)
        self.forgetting = Forgetting(library)
        self.statuses = Statuses(self.store, self.serving, self.domains)
