"""What a user can say about one server's OAuth, checked once: the options of `OAuth`, and a config's `oauth` block."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from ..errors import ConfigError
from . import urls
from .dpop import Signer

GRANTS = ("authorization_code", "client_credentials", "jwt_bearer")
AUTH_METHODS = ("client_secret_basic", "client_secret_post", "none")

# Other clients' config files hold these. They are not needed, because discovery finds the same facts.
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
    offline_access: bool
    assume_pkce: bool
    metadata_issuer: str | None
    assertion: str | Callable[[str], str] | None = field(repr=False)
    assertion_file: str | None
    idp_token_endpoint: str | None
    idp_client_id: str | None
    idp_client_secret: str | None = field(repr=False)
    dpop: Signer | None

    def __post_init__(self) -> None:
        self._check_types()
        self._check_credentials()
        self._check_assertion()
        self._check_urls()

    @property
    def needs_consent(self) -> bool:
        """Whether a user has to approve in a browser. With the other grants, the program has all that it needs."""
        return self.grant == "authorization_code"

    @property
    def uses_assertion(self) -> bool:
        return self.grant == "jwt_bearer"

    @property
    def are_default(self) -> bool:
        return {name for name, value in vars(self).items() if value} == {"grant", "send_resource", "offline_access"}

    @property
    def secrets(self) -> list[str]:
        """The values to mask. An assertion from a function or a file is masked when it is fetched."""
        values = (self.client_secret, self.client_assertion, self.assertion, self.idp_client_secret)
        return [value for value in values if isinstance(value, str)]

    def _check_types(self) -> None:
        for name, value in vars(self).items():
            makes_assertions = name.endswith("assertion") and callable(value)
            if name in ("send_resource", "offline_access", "assume_pkce"):
                _require(isinstance(value, bool), f"{name} must be true or false")
            elif name == "dpop":
                _require(value is None or isinstance(value, Signer), "dpop must be a mcpref.auth.Signer")
            elif value is not None and not makes_assertions:
                _require(isinstance(value, str) and value.strip(), f"{name} must be a string that is not empty")

    def _check_credentials(self) -> None:
        _require(self.grant in GRANTS, f"grant must be one of {', '.join(GRANTS)}")
        _require(not (self.client_secret and self.client_assertion), "give client_secret or client_assertion, not both")
        if self.client_secret or self.client_assertion:
            _require(self.client_id, "a client_secret or client_assertion needs its client_id")
        else:
            _require(self.grant != "client_credentials", "client_credentials needs client_secret or client_assertion")
        if method := self.token_endpoint_auth_method:
            _require(method in AUTH_METHODS, f"token_endpoint_auth_method must be one of {', '.join(AUTH_METHODS)}")
            # Without a client_id, the secret comes from dynamic registration.
            if self.client_id and method != "none":
                _require(self.client_secret, f"{method} needs client_secret")

    def _check_assertion(self) -> None:
        if self.uses_assertion:
            has_one = bool(self.assertion) != bool(self.assertion_file)
            _require(has_one, "jwt_bearer needs assertion or assertion_file, and not both")
            is_jwt = os.path.basename(self.assertion_file or "").startswith("eyJ")  # An error would show it as a path.
            _require(not is_jwt, "assertion_file takes a path; a JWT itself goes into assertion")
        else:
            for name in ("assertion", "assertion_file", "idp_token_endpoint"):
                _require(not getattr(self, name), f"{name} needs `grant: jwt_bearer`")
        _require(self.idp_token_endpoint or not self.idp_client_id, "idp_client_id needs idp_token_endpoint")
        _require(self.idp_client_id or not self.idp_client_secret, "idp_client_secret needs idp_client_id")

    def _check_urls(self) -> None:
        for name in ("issuer", "metadata_issuer", "idp_token_endpoint", "redirect_uri"):
            if url := getattr(self, name):
                _require(urls.is_unambiguous(url) and urls.is_secure(url), f"{name} must be an HTTPS or loopback URL")
        if url := self.client_metadata_url:
            valid = urls.is_unambiguous(url) and url.startswith("https://") and urls.path(url)
            _require(valid, "client_metadata_url must be an HTTPS URL with a path")


def absolute_path(path: Any, folder: str = "") -> Any:
    """So that a path means the same after a change of directory. What is no path is left for Settings to refuse."""
    if path and isinstance(path, (str, os.PathLike)):
        return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))
    return path


def from_config(block: Mapping[str, Any], config_file: str | None) -> dict[str, Any]:
    """An `oauth` block as keyword arguments. Other clients' spellings (clientId, scopes, callbackPort) are read too."""
    options = {_snake_case(str(key)): value for key, value in block.items()}
    options = {key: value for key, value in options.items() if key not in IGNORED and value is not None}
    if "scopes" in options:
        options.setdefault("scope", options.pop("scopes"))
    if "callback_port" in options:
        options.setdefault("redirect_uri", f"http://localhost:{options.pop('callback_port')}/callback")
    if isinstance(options.get("scope"), (list, tuple)):
        options["scope"] = " ".join(map(str, options["scope"])) or None
    if "assertion_file" in options:
        options["assertion_file"] = absolute_path(options["assertion_file"], os.path.dirname(config_file or ""))
    known = [each.name for each in fields(Settings)]
    for key in options:
        _require(key in known, f"{key!r} is not a setting; there are {', '.join(known)}")
    return options


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ConfigError(problem)
