"""Keeps one server's login usable.

    refused with 401   take a newer token from the store, else refresh, else authorize anew
    refused with 403   take a newer token from the store, else authorize for the old and the new scopes together
                       (basic/authorization, "Step-Up Authorization Flow")

- The store is the only memory of tokens. So another process's login, refresh or logout takes effect at once.
- Requests that are refused together share one authorization.
- If a user's consent led nowhere, the same is not asked again until a login, however often the client reconnects.
- The store's lock is held across a refresh, so that a single-use refresh token is spent once. It is never held while
  a user makes up their mind.
"""

from __future__ import annotations

import atexit
import shlex
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from ..errors import AuthRequired, AuthUnavailable, Error, NoThread
from ..masking import Secrets, mask_url, printable
from ..system.deadline import Deadline
from . import scopes, urls
from .assertions import jwt_bearer
from .consent import UserAgent, get_consent, require_pkce
from .discovery import Provider, discover
from .fetch import Fetcher
from .file_store import FileLogins, FileStore
from .login import Login
from .registration import identify_client
from .scopes import merge_scopes
from .settings import Settings
from .store import LoginsAsText, TokenStore, acquire, hold
from .token_endpoint import Refused, TokenEndpoint

CONSENT_TIMEOUT = 300.0
EXIT_GRACE = 5.0
STORE_RETRY_PAUSES = (0.05, 0.5, 2.0)
UNKNOWN_CLIENT_ERRORS = ("invalid_client", "unauthorized_client")  # RFC 6749 section 5.2

_refreshes_under_way: set[threading.Event] = set()


class TokenManager:
    def __init__(self, url: str, settings: Settings, store: FileStore | TokenStore, agent: UserAgent | None) -> None:
        self._url, self._settings, self._store, self._agent = url, settings, store, agent
        self._logins = FileLogins(store.path) if isinstance(store, FileStore) else LoginsAsText(store)
        self._endpoint = TokenEndpoint(settings)
        self.proofs = self._endpoint.proofs
        # The arguments by which `mcpref login` finds this server and its settings, if it is in a config file.
        self.login_arguments: list[str] = []
        # A machine's token must not stand in for a user's, nor for another machine's, nor for one with another key.
        self._key = urls.canonical(url)
        if settings.client_id and not settings.needs_consent:
            self._key += f" as {settings.client_id}"
        if settings.uses_assertion:
            self._key += f" by assertion {settings.assertion_file or ''}".rstrip()
        if self.proofs:
            self._key += f" with key {self.proofs.thumbprint}"
        self._can_authorize = bool(agent) or not settings.needs_consent
        self._authorizing = threading.Lock()
        # Why a user's consent led nowhere. The key is the scope of a step-up, or "" for an ordinary login.
        self._failed_consents: dict[str, str] = {}

    def require_https(self) -> None:
        if not urls.is_secure(self._url):
            raise AuthRequired("the server wants credentials, but OAuth requires HTTPS except on loopback")

    def stored(self, secrets: Secrets) -> Login | None:
        """The login in the store, unless the settings have since named another client or issuer.

        Its tokens and the settings' secrets are added to `secrets`. Every request starts with this call, so they are
        known before any server can repeat them.
        """
        for secret in self._settings.secrets:
            secrets.add(secret)
        login = self._logins.get(self._key) if urls.is_secure(self._url) else None
        if login is None:
            return None
        for secret in login.secrets:
            secrets.add(secret)
        same_client = self._settings.client_id in (None, login.client_id)
        same_issuer = self._settings.issuer in (None, login.issuer)
        return login if same_client and same_issuer else None

    def forget(self, timeout: float) -> Login | None:
        """Remove the login from the store, and return it. A refresh that is under way ends first."""
        if self._logins.get(self._key) is None:
            return None
        # Such a refresh would put the login back. It may spend one timeout on discovery and one on the token.
        with self._logins.locked(self._key, Deadline(2 * timeout + 1)):
            login = self._logins.get(self._key)
            self._logins.put(self._key, None)
        return login

    def renew(
        self, fetch: Fetcher, refused_token: str, challenge: dict[str, str], *, step_up: bool, may_refresh: bool
    ) -> tuple[Login, bool]:
        """A login with another token than the refused one, and whether it comes from a new authorization."""
        self.require_https()
        login = self.stored(fetch.secrets)
        lacks_scope = False
        if step_up and login and login.access_token == refused_token:
            # A refresh gives the same scopes again (RFC 6749 section 6), so it cannot help a token that lacks one.
            # That is, unless a program with a narrower `scope` setting made the last refresh.
            lacks_scope = login.narrowed_to in ("", scopes.for_refresh(self._settings, login))
        if may_refresh and login and login.refresh_token and not lacks_scope:
            try:
                login = self.refresh(fetch, refused_token, challenge)
            except Refused as refusal:
                if not self._can_authorize:
                    raise AuthRequired(f"{refusal.cause}; to start anew, {self._how_to_log_in(login, '')}") from None
        if login and login.has_token_other_than(refused_token):
            return login, False

        extra_scope = challenge.get("scope", "") if step_up else ""
        asked_for = (login.narrowed_to or login.scope) if login else None
        if step_up and merge_scopes(asked_for, extra_scope) == asked_for:
            # Asking the user for the same scopes again would only give the same token.
            if not extra_scope:
                raise AuthRequired("HTTP 403: the server wants a scope that it does not name")
            wanted = fetch.quote(extra_scope)
            raise AuthRequired(f"HTTP 403: the server wants {wanted}, which was asked for but not granted")
        if not self._can_authorize:
            raise AuthRequired(self._login_advice(login, challenge, step_up))

        with acquire(lambda seconds: hold(self._authorizing, seconds), fetch.deadline(CONSENT_TIMEOUT)):
            # Another request may have authorized while this one waited for the lock.
            login = self.stored(fetch.secrets)
            if login and login.has_token_other_than(refused_token):
                return login, False
            if extra_scope in self._failed_consents:
                cause = self._failed_consents[extra_scope]
                raise AuthRequired(f"{cause}; the user is not asked again until login() is called")
            return self.authorize(fetch, challenge, extra_scope, self._agent), True

    def stop_asking(self, cause: str) -> None:
        """The server refuses what a new authorization gave, so asking the user for another would not help."""
        if self._settings.needs_consent:
            self._failed_consents[""] = cause

    def refresh(self, fetch: Fetcher, stale_token: str, challenge: dict[str, str] | None) -> Login | None:
        """The stored login, refreshed unless someone else has already replaced the stale token."""
        # An exit also waits for the lock's release, since a lock that is a transaction commits only then.
        with ExitStack() as exit_delay, self._logins.locked(self._key, fetch.deadline()):
            login = self.stored(fetch.secrets)
            if login is None or not login.refresh_token:
                return login
            if login.usable and login.access_token != stale_token:
                return login
            # A refusal may mean that the server has moved to another issuer, which must not get the old one's tokens.
            if challenge is not None and self._discover(fetch, challenge, login).issuer != login.issuer:
                return login.without_tokens()
            # If the store cannot be written, find that out now, while the refresh token is still unspent.
            self._logins.put(self._key, login)
            fetch.tracer.note("refreshing the OAuth token")
            narrowed = scopes.for_refresh(self._settings, login)
            grant = {"grant_type": "refresh_token", "refresh_token": login.refresh_token, "scope": narrowed}
            exit_delay.enter_context(_delaying_exit())
            try:
                login = replace(self._endpoint.request_token(fetch, login, grant), narrowed_to=narrowed)
            except Refused as refusal:
                client_forgotten = login.registration == "dynamic" and refusal.error in UNKNOWN_CLIENT_ERRORS
                token_revoked = refusal.error == "invalid_grant"
                if not (client_forgotten or token_revoked):
                    raise  # A setting may be wrong and the token still good, so the login stays.
                login = login.without_tokens()
            self._store_refreshed(login)
            return login

    def _store_refreshed(self, login: Login) -> None:
        """The old refresh token is spent, so a database that fails for a moment must not cost us the new one."""
        for pause in STORE_RETRY_PAUSES:
            with suppress(AuthUnavailable):
                return self._logins.put(self._key, login)
            time.sleep(pause)
        self._logins.put(self._key, login)

    def authorize(
        self, fetch: Fetcher, challenge: dict[str, str] | None, extra_scope: str | None, agent: UserAgent | None
    ) -> Login:
        """Get a new login, with `extra_scope` on top of the usual scopes, and store it."""
        settings, previous = self._settings, self.stored(fetch.secrets)
        provider = self._discover(fetch, challenge, previous)
        scope = scopes.for_authorization(settings, provider, challenge or {}, extra_scope, previous)
        if settings.needs_consent and agent:
            login = self._ask_user(fetch, provider, scope, extra_scope or "", previous, agent)
        else:
            login = self._identify(fetch, provider, "", scope, previous)
            if settings.uses_assertion:
                login = jwt_bearer(fetch, self._endpoint, login)
            else:
                login = self._endpoint.request_token(fetch, login, {"grant_type": "client_credentials", "scope": scope})
        # The user has done their part, so the login is stored even if the request that needed it was given up.
        with self._logins.locked(self._key, Deadline(CONSENT_TIMEOUT)):
            self._logins.put(self._key, login)
        self._failed_consents.clear()
        return login

    def _ask_user(
        self, fetch: Fetcher, provider: Provider, scope: str, extra_scope: str, previous: Login | None, agent: UserAgent
    ) -> Login:
        require_pkce(provider, self._settings)

        def ask(login: Login) -> Login:
            try:
                grant = get_consent(fetch, provider, login, agent, self.proofs)
                return self._endpoint.request_token(fetch, login, grant)
            except Error as error:
                # A shortage of threads says nothing about the user or the provider, and the next try may work.
                lacked_a_thread = isinstance(error, NoThread) or isinstance(error.__cause__, NoThread)
                if not lacked_a_thread:
                    self._failed_consents[extra_scope] = error.cause
                raise

        wished_for = scopes.with_offline_access(self._settings, provider, scope)
        login = self._identify(fetch, provider, agent.redirect_uri, wished_for, previous)
        try:
            return ask(login)
        except Refused as refusal:
            if refusal.error != "invalid_scope" or wished_for == scope:
                raise
        # A provider may list offline_access and still deny it to this client. The user never asked for it.
        fetch.tracer.note("the scopes are refused, so the login is tried again without offline_access")
        return ask(replace(login, scope=scope))

    def _identify(
        self, fetch: Fetcher, provider: Provider, redirect_uri: str, scope: str, previous: Login | None
    ) -> Login:
        fetch.tracer.note(f"authorizing at {provider.issuer}" + (f" for {scope}" if scope else ""))
        return identify_client(fetch, provider, self._settings, redirect_uri, scope, previous)

    def _discover(self, fetch: Fetcher, challenge: dict[str, str] | None, previous: Login | None) -> Provider:
        return discover(fetch, self._url, challenge, self._settings, previous.issuer if previous else None)

    def _login_advice(self, login: Login | None, challenge: dict[str, str], step_up: bool) -> str:
        """What to say where a user must consent, and there is no way to ask one."""
        wanted = challenge.get("scope", "").split()
        if step_up:
            return f"HTTP 403: the login lacks a scope; {self._how_to_log_in(login, merge_scopes(*wanted))}"
        if login is None:
            alternative = "" if "resource_metadata" in challenge else ", or send its API key in a header"
            return f"HTTP 401: the server wants a login; {self._how_to_log_in(None, '')}{alternative}"
        # Some servers ask for a scope with a 401, and for one request only, so a login would not hear of it.
        lacking = [] if self._settings.scope else [scope for scope in wanted if scope not in login.scope.split()]
        return f"HTTP 401: the server wants a new login; {self._how_to_log_in(login, ' '.join(lacking))}"

    def _how_to_log_in(self, previous: Login | None, scope: str) -> str:
        """The command or the call that gets a login which this object would use."""
        words = ["mcpref", "login", *(self.login_arguments or [mask_url(self._url)])]
        if previous and previous.registration == "pre_registered" and not self._settings.client_id:
            # The client was given on the command line last time, so it must be given again.
            words.append(f"--client-id={previous.client_id}")
            if previous.redirect_uri:
                words.append(f"--redirect-uri={previous.redirect_uri}")
        if scope:
            words.append(f"--scope={scope}")
        command = printable(shlex.join(words))
        command_finds_store = isinstance(self._store, FileStore) and self._store.path == FileStore().path
        command_finds_settings = (self.login_arguments and not self.proofs) or self._settings.are_default
        if command_finds_store and command_finds_settings:
            return f"run `{command}`"
        call = f"login(scope={scope!r})" if scope else "login()"
        return f"call {call} on the OAuth object, whose store or settings `{command}` would not use"


@contextmanager
def _delaying_exit() -> Iterator[None]:
    """Refreshes run on daemon threads, and an exit between spending a token and storing the next ends the login."""
    done = threading.Event()
    _refreshes_under_way.add(done)
    try:
        yield
    finally:
        _refreshes_under_way.discard(done)
        done.set()


@atexit.register
def _wait_for_refreshes() -> None:
    deadline = Deadline(EXIT_GRACE)
    for done in list(_refreshes_under_way):
        done.wait(deadline.left())
