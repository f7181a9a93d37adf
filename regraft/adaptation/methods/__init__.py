"""The adaptation methods. A new one is a file here and a line in METHODS."""

from regraft.adaptation.methods import auto, gcal, gconda, tent
from regraft.adaptation.methods.base import Method
from regraft.adaptation.state import Source
from regraft.errors import InvalidInputError, quoted

METHODS: dict[str, Method | None] = {
    "auto": Method(auto.candidates),
    "gcal": Method(gcal.candidates),
    "gconda": Method(gconda.candidates),
    "gconda++": Method(gconda.joint_candidates, needs_source_sample=True),
    "tent": Method(tent.candidates),
    "none": None,  # measures only
}


def find_method(name: str, source: Source) -> Method | None:
    if name not in METHODS:
        raise InvalidInputError(f"method: {quoted(name)} is not one of {', '.join(METHODS)}")
    method = METHODS[name]
    if method and method.needs_source_sample and source.sample is None:
        raise InvalidInputError(
            f"method: {name} needs a sample of the source, but the model was fitted with "
            "--no-source-sample; use another method, or fit again"
        )
    return method
