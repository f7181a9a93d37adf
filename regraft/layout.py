"""Which of a table's columns is what. A bundle remembers it, and a server tells its clients."""

from pydantic import BaseModel, ConfigDict


class Layout(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str | None = None
    label: str | None = None
