"""Which scopes to ask for (basic/authorization, "Scope Selection Strategy").

A login's scopes grow with each step-up, so that the user is not asked for the same one twice. They shrink only when the
`scope` setting is changed: the next token then has none that the setting does not name.
"""

from __future__ import annotations

from .discovery import Provider
from .login import Login
from .settings import Settings

OFFLINE_ACCESS = "offline_access"


def merge_scopes(*scopes: str | None) -> str:
    """Every scope named in these space-separated lists, once, in order of appearance."""
    return " ".join(dict.fromkeys(word for scope in scopes for word in (scope or "").split()))


def for_authorization(
    settings: Settings, provider: Provider, challenge: dict[str, str], extra: str | None, previous: Login | None
) -> str:
    """The scopes that are needed, which may lack offline_access."""
    earlier = ""
    if previous and previous.issuer == provider.issuer:
        setting_is_unchanged = not settings.scope or settings.scope == previous.scope_setting
        earlier = previous.scope if setting_is_unchanged else ""
    if not settings.offline_access:
        earlier = " ".join(scope for scope in earlier.split() if scope != OFFLINE_ACCESS)
    return merge_scopes(earlier, settings.scope or challenge.get("scope") or provider.scope, extra)


def with_offline_access(settings: Settings, provider: Provider, scope: str) -> str:
    """Some providers give no refresh token without it. Alone, it would displace their default scopes."""
    if scope and settings.offline_access and OFFLINE_ACCESS in provider.supported("scopes"):
        return merge_scopes(scope, OFFLINE_ACCESS)
    return scope


def for_refresh(settings: Settings, login: Login) -> str:
    """The part of a login's scopes that a changed setting still allows; empty if a refresh is to give them all.

    A refresh can ask for fewer scopes than its grant has, and never for more (RFC 6749 section 6).
    """
    if not settings.scope or login.scope_setting in (None, settings.scope):
        return ""
    allowed, asked_for = settings.scope.split(), login.scope.split()
    if asked_for and set(asked_for) <= {*allowed, OFFLINE_ACCESS}:
        return ""
    kept = [scope for scope in login.granted.split() or asked_for if scope in allowed]
    if not kept:
        return settings.scope  # The provider decides. If it refuses, a new login is due.
    # Providers leave offline_access out of an access token's scopes, even where they have granted it.
    return merge_scopes(*kept, OFFLINE_ACCESS if OFFLINE_ACCESS in asked_for else "")
