from collections.abc import Mapping

Patches = Mapping[str, object]
RULES: dict[str, dict[str, Patches]] = {}
TRAINING = ()
