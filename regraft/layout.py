"""Which of a table's columns is what. A bundle remembers it, and a server tells its clients."""

import re
from datetime import date
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Span = Literal["day", "week", "month", "quarter", "year", "step"]


def _as_text(value: Any) -> Any:
    """TOML and Python let a year, a day or a class be written without quotes."""
    return str(value) if isinstance(value, int | float | date) else value


def _as_several(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else () if value is None else (value,)


_Name = Annotated[str, BeforeValidator(_as_text), Field(min_length=1, max_length=1024)]
_Names = Annotated[tuple[_Name, ...], BeforeValidator(_as_several)]


class Condition(NamedTuple):
    """A label that is true or false of a column, such as ``rating<0``."""

    column: str
    operator: str
    value: str

    def __str__(self) -> str:
        return "".join(self)


class Learnt(BaseModel):
    """What `fit` found out about the other columns of its source's nodes, or of its edges."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    left_out: dict[str, str] = Field(default={}, description="Each with the reason.")
    vectors: dict[str, Annotated[int, Field(ge=1, le=2**16)]] = Field(
        default={}, description="The length of each column of lists of numbers."
    )
    tags: tuple[str, ...] = Field(default=(), description="The columns of lists of words.")


class Layout(BaseModel):
    """How a table is read. All but the last two fields are the flags of `regraft fit`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: _Name | None = None
    label: _Name | None = Field(default=None, description="A column, or a condition on one.")
    no_label: _Names = Field(default=(), description="The values that mean no label.")
    time: _Name | None = None
    time_format: _Name | None = None
    source: _Name | None = None
    target: _Name | None = None
    weight: _Name | None = None
    node_type: _Name | None = None
    edge_type: _Name | None = None
    ignore: _Names = ()
    categorical: _Names = ()
    keep: _Names = Field(default=(), description="Features that `fit` would leave out.")
    link: _Names = Field(default=(), description="Rows that share a value in one are linked.")
    columns: _Names = Field(default=(), description="The header of a file that has none.")
    repeats: Literal["first", "last"] | None = Field(
        default=None, description="Which of the rows with one id counts."
    )
    structural: bool = False
    by: Span | None = None
    until: _Name | None = Field(default=None, description="The source's last period.")
    node_columns: Learnt = Learnt()
    edge_columns: Learnt = Learnt()

    @property
    def condition(self) -> Condition | None:
        """What ``label`` says, unless a column has that very name."""
        match = re.fullmatch(r"([^<=>]+)(<=|>=|<|>|=)=?(.+)", self.label or "")
        return match and Condition(*(part.strip() for part in match.groups()))


USUAL = Layout()
