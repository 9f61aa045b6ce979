"""On whose behalf a request is made. An identity is whole or absent: a server must never see half of one."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import IdentityMissing


@dataclass(frozen=True)
class Identity:
    """Sent to servers as the `_meta` keys `tenant`, `user` and `session`. Leaving one empty raises IdentityMissing."""

    tenant: str = ""
    user: str = ""
    session: str = ""

    def __post_init__(self) -> None:
        missing = [key for key, value in vars(self).items() if not isinstance(value, str) or not value.strip()]
        if missing:
            raise IdentityMissing(f"an identity needs tenant, user and session as text; it lacks {', '.join(missing)}")


def meta_of(identity: Identity | None, *, required: bool = False) -> dict[str, str] | None:
    """The `_meta` keys for a request, after checking that it may be made."""
    if identity is None and not required:
        return None
    if not isinstance(identity, Identity):
        raise IdentityMissing("an identity is required; pass identity=Identity(tenant, user, session)")
    return {"tenant": identity.tenant, "user": identity.user, "session": identity.session}
