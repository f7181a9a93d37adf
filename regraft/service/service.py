"""Everything that the routes can ask for."""

from regraft.service.artifacts import Artifacts
from regraft.service.domains import Domains
from regraft.service.forgetting import Forgetting
from regraft.service.inference.resolver import Resolver
from regraft.service.models import Models
from regraft.service.status import Statuses


class Service:
    def __init__(self, artifacts: Artifacts) -> None:
        self.store = artifacts.storage.store
        self.models = Models(artifacts)
        self.resolver = Resolver(artifacts)
        self.domains = Domains(artifacts)
        self.forgetting = Forgetting(artifacts)
        self.statuses = Statuses(self.store, self.resolver, self.domains)
