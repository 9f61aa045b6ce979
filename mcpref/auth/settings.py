"""What a user can say about one server's OAuth, checked once: the options of `OAuth`, and a config's `oauth` block."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from ..errors import ConfigError
from . import urls

GRANTS = ("authorization_code", "client_credentials")
METHODS = ("client_secret_basic", "client_secret_post", "none")

# Other clients' config files hold these. Discovery finds the same facts.
IGNORED = {"enabled", "authorization_url", "token_url", "registration_url", "auth_server_metadata_url"}


@dataclass(frozen=True)
class Settings:
    grant: str
    client_id: str | None
    client_secret: str | None = field(repr=False)
    client_assertion: str | Callable[[str], str] | None = field(repr=False)
    client_metadata_url: str | None
    token_endpoint_auth_method: str | None
    redirect_uri: str | None
    scope: str | None
    issuer: str | None
    send_resource: bool

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name == "send_resource":
                _require(isinstance(value, bool), "send_resource must be true or false")
            elif value is not None and not (name == "client_assertion" and callable(value)):
                _require(isinstance(value, str) and value.strip(), f"{name} must be a string that is not empty")
        proof = self.client_secret or self.client_assertion
        _require(self.grant in GRANTS, f"grant must be {' or '.join(GRANTS)}")
        _require(not (self.client_secret and self.client_assertion), "give client_secret or client_assertion, not both")
        _require(self.client_id or not proof, "a client_secret or client_assertion needs its client_id")
        _require(proof or not self.for_machine, "client_credentials needs client_secret or client_assertion")
        if method := self.token_endpoint_auth_method:
            _require(method in METHODS, f"token_endpoint_auth_method must be one of {', '.join(METHODS)}")
            _require(self.client_secret or method == "none" or not self.client_id, f"{method} needs client_secret")
        for name in ("issuer", "redirect_uri"):
            if url := getattr(self, name):
                _require(urls.is_plain(url) and urls.is_secure(url), f"{name} must be an HTTPS or loopback URL")
        if url := self.client_metadata_url:
            valid = urls.is_plain(url) and url.startswith("https://") and urls.path(url)
            _require(valid, "client_metadata_url must be an HTTPS URL with a path")

    @property
    def for_machine(self) -> bool:
        return self.grant == "client_credentials"

    @property
    def are_default(self) -> bool:
        return {name for name, value in vars(self).items() if value} == {"grant", "send_resource"}


def from_config(block: Mapping[str, Any]) -> dict[str, Any]:
    """An `oauth` block as keyword arguments. Other clients' spellings (clientId, scopes, callbackPort) are read too."""
    options = {re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", str(key)).lower(): value for key, value in block.items()}
    options = {key: value for key, value in options.items() if key not in IGNORED and value is not None}
    if "scopes" in options:
        options.setdefault("scope", options.pop("scopes"))
    if "callback_port" in options:
        options.setdefault("redirect_uri", f"http://localhost:{options.pop('callback_port')}/callback")
    if isinstance(options.get("scope"), (list, tuple)):
        options["scope"] = " ".join(map(str, options["scope"])) or None
    known = [each.name for each in fields(Settings)]
    for key in options:
        _require(key in known, f"{key!r} is not a setting; there are {', '.join(known)}")
    return options


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ConfigError(problem)
