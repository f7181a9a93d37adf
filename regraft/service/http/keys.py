"""API keys and their roles."""

import hashlib
import hmac
import re
from dataclasses import dataclass
from typing import Literal, get_args

from regraft.errors import AccessError, ForbiddenError, InvalidInputError

Role = Literal["predict", "submit", "admin"]  # each may do all that those before it may

_ROLES: tuple[Role, ...] = get_args(Role)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,127}")
_SECRET = re.compile(r"[!-~]{16,}")


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role

    def require(self, role: Role) -> None:
        if _ROLES.index(self.role) < _ROLES.index(role):
            raise ForbiddenError(f"this needs the role {role}, and your key has {self.role}")


class Keys:
    """Only digests are kept, and no message quotes what was read: any of it may be a secret."""

    def __init__(self, text: str = "") -> None:
        """``NAME:ROLE:SECRET`` on lines or between commas. A line may be a ``#`` comment."""
        self._callers: dict[bytes, Caller] = {}
        lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
        entries = [entry.strip() for line in lines for entry in line.split(",") if entry.strip()]
        for number, entry in enumerate(entries, start=1):
            try:
                self._add(entry)
            except ValueError as fault:
                raise InvalidInputError(f"API key {number}: {fault}") from None

    def __bool__(self) -> bool:
        return bool(self._callers)

    def caller(self, authorization: str) -> Caller:
        """Who sent that header. With no keys, anyone may do anything."""
        if not self:
            return Caller("anonymous", "admin")
        scheme, _, secret = authorization.partition(" ")
        sent = _digest(secret.strip())
        # Digests have one length, and all are compared, so the time taken tells nothing.
        found = [who for known, who in self._callers.items() if hmac.compare_digest(known, sent)]
        if scheme.lower() != "bearer" or not found:
            raise AccessError("a valid API key is needed, as the header Authorization: Bearer KEY")
        return found[0]

    def _add(self, entry: str) -> None:
        parts = [part.strip() for part in entry.split(":", 2)]
        if len(parts) < 3:
            raise ValueError("expected NAME:ROLE:SECRET")
        name, role, secret = parts
        if not _NAME.fullmatch(name):
            raise ValueError("its name must be ASCII letters, digits, '.', '_', '@' or '-'")
        if role not in _ROLES:
            raise ValueError(f"its role must be one of {', '.join(_ROLES)}")
        if not _SECRET.fullmatch(secret):
            raise ValueError(
                "its secret needs 16 or more ASCII characters, and no space or comma; "
                "`openssl rand -hex 24` makes one"
            )
        if _digest(secret) in self._callers:
            raise ValueError("an earlier key has the same secret")
        self._callers[_digest(secret)] = Caller(name, _ROLES[_ROLES.index(role)])


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
