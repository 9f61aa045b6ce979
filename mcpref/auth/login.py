"""What is kept of a login, and the text in which every store keeps it.

    {"version": 1, "logins": {KEY: {...}}, "extras": {KEY: {...}}}

Programs that vendor different releases share one file, and the first releases refuse a login that has a member which
they do not know. So later members go into `extras`, which those releases ignore and drop. A login works without them.
"""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ..errors import ConfigError

VERSION = 1
EXTRAS = {"scope_setting": None, "granted": "", "narrowed_to": ""}  # Each has the value that is not worth writing.


@dataclass(frozen=True)
class Login:
    """A client and its tokens, at one issuer, for one server. It holds all that a refresh needs."""

    issuer: str
    token_endpoint: str
    registration: str = ""  # How the client got its ID: pre_registered, metadata_document or dynamic.
    client_id: str = ""
    auth_method: str = "none"
    client_secret: str = field(default="", repr=False)  # Only from dynamic registration, never from the settings.
    redirect_uri: str = ""  # It is kept only if the user chose it.
    resource: str = field(default="", repr=False)
    scope: str = ""  # What was asked for, which may be more than was granted. A step-up adds to it.
    access_token: str = field(default="", repr=False)
    refresh_token: str = field(default="", repr=False)
    expires_at: float | None = None  # In seconds since the epoch.
    scope_setting: str | None = None  # The `scope` setting under which it was made: "" for none, None if unknown.
    granted: str = ""  # What the provider granted instead of `scope`, if it said so.
    narrowed_to: str = ""  # The part of `scope` that the last refresh asked for, if it did not ask for all.

    @property
    def usable(self) -> bool:
        return bool(self.access_token) and (self.expires_at is None or time.time() < self.expires_at)

    @property
    def secrets(self) -> list[str]:
        return [value for value in (self.access_token, self.refresh_token, self.client_secret) if value]

    def has_token_other_than(self, token: str) -> bool:
        return self.access_token not in ("", token)

    def without_tokens(self) -> Login:
        return replace(self, access_token="", refresh_token="")


def to_text(logins: Mapping[str, Login]) -> str:
    document: dict[str, Any] = {"version": VERSION, "logins": {}}
    for key, login in logins.items():
        fields = document["logins"][key] = asdict(login)
        for name, unset in EXTRAS.items():
            if (value := fields.pop(name)) != unset:
                document.setdefault("extras", {}).setdefault(key, {})[name] = value
    return json.dumps(document, indent=2) + "\n"


def from_text(text: str | bytes, store: str) -> dict[str, Login]:
    """The logins by their keys. `store` names the store in errors."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        raise damage_error(store, "it is not JSON") from None
    version = document.get("version") if isinstance(document, dict) else None
    if type(version) is not int:
        raise damage_error(store, "it has no version")
    if version != VERSION:
        raise ConfigError(
            f"the token store {store} has version {version}, and this mcpref reads version {VERSION}; "
            "upgrade, or use another store (MCPREF_TOKEN_FILE names the default one)"
        )
    try:
        extras = document.get("extras", {})
        return {key: _parse_login(fields, extras.get(key, {})) for key, fields in document["logins"].items()}
    except (AttributeError, KeyError, TypeError):
        raise damage_error(store, "a login in it is malformed") from None


def damage_error(store: str, how: str) -> ConfigError:
    return ConfigError(
        f"the token store {store} is damaged ({how}) and was left as it is; repair it, or delete it and log in again"
    )


def _parse_login(fields: dict[str, Any], extras: dict[str, Any]) -> Login:
    fields = {**fields, **{name: value for name, value in extras.items() if name in EXTRAS}}
    for name, value in fields.items():
        types = (int, float, type(None)) if name == "expires_at" else str
        if not isinstance(value, types):
            raise TypeError(name)
    login = Login(**fields)
    if login.access_token and not is_token(login.access_token):
        raise TypeError("access_token")
    return login


def is_token(value: object) -> bool:
    """Whether this can stand in a header as it is."""
    return isinstance(value, str) and bool(value) and value.isascii() and value.isprintable()
