"""Keyword arguments as the settings that the server takes too."""

from collections.abc import Sequence
from typing import Literal

from pydantic import ValidationError

from regraft.adaptation.methods import name_of
from regraft.adaptation.methods.custom import MethodFunction
from regraft.errors import InvalidInputError, describe_faults
from regraft.schemas import Settings

Gate = Literal["on", "off"]
ClassMix = str | Sequence[float]


def settings_of(
    method: str | MethodFunction, gate: Gate, class_mix: ClassMix, seed: int
) -> Settings:
    try:
        mix = class_mix if isinstance(class_mix, str) else ",".join(map(str, class_mix))
        return Settings(method=name_of(method), gate=gate, class_mix=mix, seed=seed)
    except TypeError:
        raise InvalidInputError("class_mix: expected unknown, source, or shares") from None
    except ValidationError as fault:
        raise InvalidInputError(describe_faults(fault.errors())) from None
