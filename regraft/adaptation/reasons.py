"""Why a step made a version, beside any candidate that passed the gate. No reason, no version."""

from collections.abc import Sequence

from regraft.adaptation.selection import Choice
from regraft.adaptation.state import Version
from regraft.memory.labelled import LabelledSample
from regraft.models.corrections import Profile


def joined(choice: Choice, others: list[str], doubts: list[str]) -> str:
    """A refusal by the gate is left to the candidates' own reasons if something else was done."""
    of_gate = [choice.reason] if choice.reason and (choice.version or not others) else []
    return " ".join([*of_gate, *others, *doubts]) or "The rerun found no new labels to learn from."


def of_profile(
    new: Profile, served: Sequence[Profile | None], choice: Choice, version: Version
) -> list[str]:
    """``served`` are the profiles that the domain and small requests had got."""
    if new.restandardised:
        return ["The features have drifted, so scores from restandardised ones count for half."]
    if choice.version:
        return []
    for old in served:
        if (old and old.restandardised) or new.correction is not (old and old.correction):
            if new.correction:
                return ["An earlier correction suits this domain, and serves from now on."]
            return ["The last correction does not suit this domain, and no longer serves."]
    has_units = any(profile and profile.units is not None for profile in (new, *served))
    return ["The learners take up this domain's units."] if version.ensemble and has_units else []


def of_labels(new: Version, old: Version) -> list[str]:
    if new.ensemble is old.ensemble:
        return []
    if not new.labelled:
        return ["No labels are left to learn from, so the learners no longer serve."]
    labels = sum(int(sample.labels.given.sum()) for sample in new.labelled)
    domains = f"{len(new.labelled)} domains" if len(new.labelled) > 1 else "1 domain"
    return [f"It learnt from {labels:,} late {'labels' if labels > 1 else 'label'} of {domains}."]


def of_shuffled(samples: Sequence[LabelledSample]) -> list[str]:
    return [
        f"The labels of {sample.name!r} were set aside, since they follow neither the features nor "
        "the answers; check that they went to the right ids."
        for sample in samples
    ]
