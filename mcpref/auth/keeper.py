"""Keeps one server's login good.

    refused with 401   take a newer token from the store, else refresh, else authorize anew
    refused with 403   take a newer token from the store, else authorize for the old and the new scopes together

- The store is the only memory of tokens. So another process's login, refresh or logout takes effect at once.
- Requests that are refused together share one authorization.
- A user who was asked in vain is not asked for the same again, however often the client reconnects, until a login.
- The store's lock is held across a refresh, which is its purpose, but never while a user makes up their mind.
"""

from __future__ import annotations

import atexit
import shlex
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from ..errors import AuthRequired, Error
from ..masking import mask_url, printable
from ..system.deadline import Deadline
from . import grants, urls
from .challenge import union
from .discovery import Provider, discover
from .fetch import Fetcher, shown
from .registration import identify
from .settings import Settings
from .store import FileStore, Login, MemoryStore, holding

CONSENT_TIMEOUT = 300.0
EXIT_GRACE = 5.0
UNKNOWN_CLIENT = ("invalid_client", "unauthorized_client")

_refreshing: set[threading.Event] = set()


class UserAgent(NamedTuple):
    """The way to a user's consent: `visit` takes a URL, and returns the address to which it was redirected."""

    redirect_uri: str
    visit: Callable[[str], str]


class Keeper:
    def __init__(self, url: str, settings: Settings, store: FileStore | MemoryStore, agent: UserAgent | None) -> None:
        self._url, self._settings, self._store, self._agent = url, settings, store, agent
        self.configured_as: list[str] = []  # the words that name this server and its settings on the command line
        # A machine's token must not stand in for a user's, nor for another machine's.
        self._key = urls.canonical(url) + (f" as {settings.client_id}" if settings.for_machine else "")
        self._can_authorize = bool(agent or settings.for_machine)
        self._authorizing = threading.Lock()
        self._in_vain: dict[str, str] = {}  # by step-up scope, or "": why the user's consent led nowhere

    def require_https(self) -> None:
        if not urls.is_secure(self._url):
            raise AuthRequired("the server wants credentials, but OAuth requires HTTPS except on loopback")

    def stored(self) -> Login | None:
        """The login in the store, unless the settings have since named another client or issuer."""
        login = self._store._get(self._key) if urls.is_secure(self._url) else None
        if login is None or self._settings.client_id not in (None, login.client_id):
            return None
        return login if self._settings.issuer in (None, login.issuer) else None

    def forget(self, timeout: float) -> bool:
        if self._store._get(self._key) is None:
            return False
        with self._store._locked(self._key, Deadline(timeout)):
            self._store._put(self._key, None)
        return True

    def renew(
        self, fetch: Fetcher, refused: str, challenge: dict[str, str], *, step_up: bool, may_refresh: bool
    ) -> tuple[Login, bool]:
        """A login with another token than `refused`, and whether it comes from a new authorization."""
        self.require_https()
        login = self.stored()
        if may_refresh and login and login.refresh_token and not (step_up and login.access_token == refused):
            try:
                login = self.refresh(fetch, refused, challenge)
            except grants.Refused as refusal:
                if not self._can_authorize:
                    raise AuthRequired(f"{refusal.cause}; to start anew, {self._cure(login, '')}") from None
        if login and login.access_token not in ("", refused):
            return login, False

        more = challenge.get("scope", "") if step_up else ""
        if step_up and login and union(login.scope, more) == login.scope:
            wanted = f"{shown(more)}, which was asked for but not granted" if more else "a scope that it does not name"
            raise AuthRequired(f"HTTP 403: the server wants {wanted}")
        if not self._can_authorize:
            raise AuthRequired(self._plea(login, challenge, step_up))

        with holding(self._authorizing, fetch.patience(CONSENT_TIMEOUT)):
            login = self.stored()
            if login and login.access_token not in ("", refused):
                return login, False
            if more in self._in_vain:
                raise AuthRequired(f"{self._in_vain[more]}; the user is not asked again until login() is called")
            return self.authorize(fetch, challenge, more, self._agent), True

    def give_up(self, cause: str) -> None:
        """The server refuses what a new authorization gave, so another would not help."""
        if not self._settings.for_machine:
            self._in_vain[""] = cause

    def refresh(self, fetch: Fetcher, stale: str, challenge: dict[str, str] | None) -> Login | None:
        """The stored login, refreshed unless someone else has already replaced the token `stale`."""
        with self._store._locked(self._key, fetch.patience()):
            login = self.stored()
            if login is None or not login.refresh_token or (login.usable and login.access_token != stale):
                return login
            # A refusal may mean that the server has moved to another issuer. It must not get the old one's tokens.
            if challenge is not None and self._discover(fetch, challenge, login).issuer != login.issuer:
                return replace(login, access_token="", refresh_token="")
            self._store._put(self._key, login)  # a store that cannot be written fails now, with nothing spent
            fetch.tracer.note("refreshing the OAuth token")
            with _delaying_exit():
                try:
                    login = grants.refresh(fetch, login, self._settings)
                except grants.Refused as refusal:
                    forgotten = login.registration == "dynamic" and refusal.error in UNKNOWN_CLIENT
                    if not forgotten and refusal.error != "invalid_grant":
                        raise  # a setting may be wrong and the token still good, so it stays
                    login = replace(login, access_token="", refresh_token="")
                self._store._put(self._key, login)
            return login

    def authorize(
        self, fetch: Fetcher, challenge: dict[str, str] | None, more: str | None, agent: UserAgent | None
    ) -> Login:
        """Get a new login, with the scopes `more` on top of the usual, and store it."""
        settings, last = self._settings, self.stored()
        provider = self._discover(fetch, challenge, last)
        scope = self._scope(provider, challenge or {}, more, last)
        fetch.tracer.note(f"authorizing at {provider.issuer}" + (f" for {scope}" if scope else ""))
        if settings.for_machine or agent is None:
            login = identify(fetch, provider, settings, "", scope, last)
            login = grants.client_credentials(fetch, login, settings)
        else:
            grants.require_pkce(provider)
            login = identify(fetch, provider, settings, agent.redirect_uri, scope, last)
            try:
                login = grants.redeem(fetch, login, settings, grants.consent(provider, login, *agent))
            except Error as error:
                self._in_vain[more or ""] = error.cause
                raise
        with self._store._locked(self._key, Deadline(CONSENT_TIMEOUT)):  # not given up: the user has done their part
            self._store._put(self._key, login)
        self._in_vain.clear()
        return login

    def _discover(self, fetch: Fetcher, challenge: dict[str, str] | None, last: Login | None) -> Provider:
        previous = last.issuer if last else None
        return discover(fetch, self._url, challenge, pinned=self._settings.issuer, previous=previous)

    def _scope(self, provider: Provider, challenge: dict[str, str], more: str | None, last: Login | None) -> str:
        """The `scope` setting, else the challenge's, else the resource metadata's; with what was asked for before."""
        before = last.scope if last and last.issuer == provider.issuer else ""
        scope = union(before, self._settings.scope or challenge.get("scope") or provider.scope, more)
        # Some providers give no refresh token without offline_access. Alone, it would displace their default scopes.
        is_ours = scope and not self._settings.scope and not self._settings.for_machine
        return union(scope, "offline_access") if is_ours and "offline_access" in provider.supported("scopes") else scope

    def _plea(self, login: Login | None, challenge: dict[str, str], step_up: bool) -> str:
        """What to say where a user must consent, and there is no way to ask one."""
        wanted = challenge.get("scope", "")
        if step_up:
            return f"HTTP 403: the login lacks a scope; {self._cure(login, union(wanted))}"
        if login is None:
            other = "" if "resource_metadata" in challenge else ", or send its API key in a header"
            return f"HTTP 401: the server wants a login; {self._cure(None, '')}{other}"
        # Some servers ask for a scope with a 401, and for one request only, so a login would not hear of it.
        lacking = "" if self._settings.scope else " ".join(s for s in wanted.split() if s not in login.scope.split())
        return f"HTTP 401: the server wants a new login; {self._cure(login, lacking)}"

    def _cure(self, last: Login | None, scope: str) -> str:
        """How to get a login that this keeper would use."""
        words = ["mcpref", "login", *(self.configured_as or [mask_url(self._url)])]
        if last and last.registration == "pre_registered" and not self._settings.client_id:
            words.append(f"--client-id={last.client_id}")
            if last.redirect_uri:
                words.append(f"--redirect-uri={last.redirect_uri}")
        command = printable(shlex.join([*words, f"--scope={scope}"] if scope else words))
        is_usual = isinstance(self._store, FileStore) and self._store.path == FileStore().path
        if is_usual and (self.configured_as or self._settings.are_default):
            return f"run `{command}`"
        call = f"login(scope={scope!r})" if scope else "login()"
        return f"call {call} on the OAuth object, whose store or settings `{command}` would not use"


@contextmanager
def _delaying_exit() -> Iterator[None]:
    """Refreshes run on daemon threads, and an exit between spending a token and storing the next ends the login."""
    done = threading.Event()
    _refreshing.add(done)
    try:
        yield
    finally:
        _refreshing.discard(done)
        done.set()


@atexit.register
def _await_refreshes() -> None:
    deadline = Deadline(EXIT_GRACE)
    for done in list(_refreshing):
        done.wait(deadline.left())
