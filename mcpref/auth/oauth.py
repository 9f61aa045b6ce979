"""The auth object: put the stored token on each request, and answer a refusal with a better one.

- Tokens go only to the server that they were issued for.
- A request is sent again only after a 401, or a 403 for insufficient scope, and only a few times.
- A 401 that may only mean a lost session is left to the client; see lost_session.py.
- Only `login` opens a browser.

mcpref may put four attributes on a request, which one from plain `requests` lacks: `pool` is its HttpPool, `aborted`
is an Event that is set when it is given up, `reopens_session` is false if its sender never opens a new session, and
`has_callers_headers` is true if it may carry credentials besides ours.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from ..client.client import Client
from ..client.keywords import ClientOptions, Unpack
from ..errors import AuthRequired, ConfigError, Error, RemoteError
from ..masking import Secrets, mask_url
from ..optional import need
from ..system.deadline import positive_seconds
from ..trace import Tracer
from ..transports.target import ServerTarget
from . import urls
from .challenge import parse_bearer
from .fetch import Fetcher
from .grants import Refused
from .lost_session import LostSessionDetector, is_bare_401
from .settings import Settings, from_config
from .store import FileStore, Login, MemoryStore
from .tokens import CONSENT_TIMEOUT, TokenManager, UserAgent

MAX_RENEWALS = 3  # How many other tokens are tried for one request.
# The default for `on_authorize`, which returns the redirect's address itself, so that nothing needs to listen there.
UNATTENDED_REDIRECT_URI = "http://127.0.0.1:47613/callback"


class OAuth:
    """OAuth for the MCP server at `url`; give it to a client as `auth=`. Safe to share between threads.

    It uses and refreshes the login in `store`, by default the one that `mcpref login` made. Where a user must consent,
    it raises AuthRequired, unless `on_authorize` is given: that takes the URL to visit, and returns the address to
    which the browser was redirected. `name` stands for the server in messages, and `timeout` bounds each request to the
    authorization server. The other options are the settings of a config's `oauth` block; see docs/auth.md.
    """

    def __init__(
        self,
        url: str,
        *,
        name: str | None = None,
        store: FileStore | MemoryStore | None = None,
        on_authorize: Callable[[str], str] | None = None,
        timeout: float = 30,
        grant: str = "authorization_code",
        client_id: str | None = None,
        client_secret: str | None = None,
        client_assertion: str | Callable[[str], str] | None = None,
        client_metadata_url: str | None = None,
        token_endpoint_auth_method: str | None = None,
        redirect_uri: str | None = None,
        scope: str | None = None,
        issuer: str | None = None,
        send_resource: bool = True,
    ) -> None:
        if not isinstance(url, str) or not urls.origin(url):
            raise ConfigError("OAuth needs the server's http or https URL")
        if not isinstance(store, (FileStore, MemoryStore, type(None))):
            raise ConfigError("store must be a FileStore or a MemoryStore")
        if not (on_authorize is None or callable(on_authorize)):
            raise ConfigError("on_authorize must be a function")
        positive_seconds("timeout", timeout)
        self._settings = settings = Settings(
            grant=grant,
            client_id=client_id,
            client_secret=client_secret,
            client_assertion=client_assertion,
            client_metadata_url=client_metadata_url,
            token_endpoint_auth_method=token_endpoint_auth_method,
            redirect_uri=redirect_uri,
            scope=scope,
            issuer=issuer,
            send_resource=send_resource,
        )
        self._url, self._name, self._timeout = url, name or mask_url(url), timeout
        self._agent = UserAgent(redirect_uri or UNATTENDED_REDIRECT_URI, on_authorize) if on_authorize else None
        self._tokens = TokenManager(url, settings, store or FileStore(), self._agent)
        self._lost_sessions = LostSessionDetector()

    def __repr__(self) -> str:
        return f"OAuth({mask_url(self._url)!r})"

    def __call__(self, request: Any) -> Any:
        """Authorize one of requests' PreparedRequests."""
        pool = getattr(request, "pool", None)
        if pool is not None and urls.canonical(pool.url) != self._canonical_url:
            raise ConfigError(f"this OAuth object is for {mask_url(self._url)}; each server needs its own")
        if not self._is_for_our_server(request):
            return request
        tracer = pool.tracer if pool else Tracer(self._name, None, Secrets.of(self._url))
        aborted = getattr(request, "aborted", None) or threading.Event()
        login = None
        with suppress(ConfigError):  # A damaged store is reported once the server turns out to need it.
            login = self._tokens.stored(tracer.secrets)
        # A plain request's `verify` and `proxies` are not known yet, so its token is refreshed only after a refusal.
        if login and login.refresh_token and not login.usable and pool is not None:
            # If this fails, the expired token is sent. Without any, some servers would quietly treat us as a guest.
            with suppress(Refused):
                fetch = Fetcher(pool.options, tracer, self._timeout, aborted)
                login = self._tokens.refresh(fetch, login.access_token, None)
        if login and login.access_token:
            request.headers["Authorization"] = f"Bearer {login.access_token}"
        reopens_session = getattr(request, "reopens_session", True)

        def on_response(response: Any, **send_options: Any) -> Any:
            fetch = Fetcher(pool.options if pool else send_options, tracer, self._timeout, aborted)
            return self._resend_while_refused(fetch, response, send_options, reopens_session)

        request.register_hook("response", on_response)
        return request

    def login(
        self,
        *,
        scope: str | None = None,
        open_browser: Callable[[str], object] | None = None,
        wait: float = CONSENT_TIMEOUT,
        **options: Unpack[ClientOptions],
    ) -> None:
        """Log in now, asking for `scope` on top of the usual. An earlier login stays until this one has succeeded.

        Without `on_authorize`, this calls `open_browser` (by default the system's) with the URL to visit, and listens
        on loopback for `wait` seconds. `options` are a Client's, to reach the server: `headers`, `verify`, `trace`...
        """
        import webbrowser

        from .browser import RedirectListener

        secrets = Secrets()
        try:
            positive_seconds("wait", wait)
            if not isinstance(scope, (str, type(None))):
                raise ConfigError("scope must be a string, with spaces between the scopes")
            self._tokens.require_https()
            target = ServerTarget(self._url, headers=options.get("headers"), auth=options.get("auth"))
            secrets = target.secrets()
            self._tokens.stored(secrets)  # A damaged store is better reported before the user has typed a password.
            challenge = self._challenge_without_token(options, target.http_options["auth"])
            tracer = Tracer(self._name, options.get("trace"), secrets)
            fetch = Fetcher(options, tracer, self._timeout, threading.Event())
            if self._agent or self._settings.for_machine:
                self._tokens.authorize(fetch, challenge, scope, self._agent)
            else:
                with RedirectListener(self._settings.redirect_uri, open_browser or webbrowser.open, wait) as listener:
                    self._tokens.authorize(fetch, challenge, scope, UserAgent(listener.redirect_uri, listener.visit))
        except Error as error:
            error.cause = secrets.mask(error.cause)  # It may name a URL that a server chose.
            error.at(self._name, "login")
            raise

    def logout(self) -> bool:
        """Forget this server's tokens and registration, without revoking them. Returns whether there were any."""
        return self._tokens.forget(self._timeout)

    def bindings(self) -> int:
        """How many logins the store holds for this server: 0 or 1."""
        try:
            login = self._tokens.stored(Secrets())
        except ConfigError:
            return 0
        return int(bool(login and login.access_token))

    @functools.cached_property
    def _canonical_url(self) -> str:
        """The server's URL, starting from the spelling in which requests sends it."""
        return urls.canonical(need("requests", "OAuth").Request("GET", self._url).prepare().url)

    def _is_for_our_server(self, request: Any) -> bool:
        """Only the origin is compared, since redirects and the SSE transport's endpoint lead to other paths."""
        return urls.origin(request.url) == urls.origin(self._canonical_url)

    def _resend_while_refused(
        self, fetch: Fetcher, response: Any, send_options: Mapping[str, Any], reopens_session: bool
    ) -> Any:
        """The first response that is not a demand for a better token. A refused request has not run."""
        # A DELETE ends a session, which is no reason to bother the user.
        if response.request.method == "DELETE" or not self._is_for_our_server(response.request):
            return response
        renewals, just_authorized, session_ruled_out = 0, False, False
        has_callers_headers = getattr(response.request, "has_callers_headers", False)
        while True:
            may_be_lost_session = reopens_session and self._lost_sessions.observe(response)
            if (may_be_lost_session and not session_ruled_out) or not _demands_token(response):
                return response
            if has_callers_headers and renewals and response.status_code == 401:
                return response  # A new token has not helped, so it is the caller's own key that is refused.
            # Once a bare 401 has been taken for a demand, so is the next, however long the user took to consent.
            session_ruled_out = session_ruled_out or is_bare_401(response)
            response.close()
            try:
                login, just_authorized = self._renew(fetch, response, renewals, just_authorized)
            except AuthRequired as error:
                cause, header = fetch.secrets.mask(error.cause), response.headers.get("WWW-Authenticate")
                raise AuthRequired(cause, status=response.status_code, challenge=header) from error.__cause__
            renewals += 1
            request = response.request.copy()
            request.headers["Authorization"] = f"Bearer {login.access_token}"
            response = response.connection.send(request, **send_options)

    def _renew(self, fetch: Fetcher, refusal: Any, renewals: int, just_authorized: bool) -> tuple[Login, bool]:
        """The login to try after a refusal, and whether it comes from a new authorization."""
        status, challenge = refusal.status_code, parse_bearer(refusal.headers.get("WWW-Authenticate"))
        refused_token = refusal.request.headers.get("Authorization", "").partition(" ")[2]
        fetch.add_secrets(refused_token)
        new_login_refused = just_authorized and status == 401
        if new_login_refused or renewals == MAX_RENEWALS:
            reason = fetch.secrets.excerpt(challenge.get("error_description") or challenge.get("error", ""))
            cause = f"HTTP {status}: the server refuses even a new token: {reason}".rstrip(": ")
            if new_login_refused:
                self._tokens.stop_asking(cause)
            raise AuthRequired(cause)
        may_refresh = renewals < MAX_RENEWALS - 1  # The last try is kept for a new authorization.
        return self._tokens.renew(fetch, refused_token, challenge, step_up=status == 403, may_refresh=may_refresh)

    def _challenge_without_token(self, options: Mapping[str, Any], other_auth: Any) -> dict[str, str] | None:
        """What the server says to a client that has no token. Some let it in as far as listing the tools."""
        in_url = need("requests", "OAuth").utils.get_auth_from_url(self._url)

        def without_token(request: Any) -> Any:
            # The server may repeat a token from an earlier login, so this client must know our secrets too.
            self._tokens.stored(request.pool.tracer.secrets)
            # This function takes the place of any other credentials, so it applies them as the client would.
            if other_auth is not None:
                request.prepare_auth(other_auth)
            elif any(in_url) and "Authorization" not in request.headers:
                request.prepare_auth(in_url)
            return request

        options = {"name": self._name, "reconnect": False, **options, "auth": without_token}
        try:
            with Client(self._url, **options) as client:
                client.connect()
                with suppress(RemoteError):
                    client.list_tools()
        except AuthRequired as refusal:
            return parse_bearer(refusal.challenge)
        return None


def _demands_token(response: Any) -> bool:
    """A 401 does, and so does a 403 for a missing scope (basic/authorization, "Error Handling")."""
    if response.status_code == 403:
        return parse_bearer(response.headers.get("WWW-Authenticate")).get("error") == "insufficient_scope"
    return bool(response.status_code == 401)


class ConfiguredOAuth(OAuth):
    """OAuth from an `oauth` block, and from options that win over it.

    Its errors tell the user to run `mcpref login` with `login_arguments`, by which the command finds the same block.
    """

    def __init__(
        self,
        url: str,
        block: Mapping[str, Any] | bool | None,
        *,
        name: str | None,
        login_arguments: Sequence[str] = (),
        **options: Any,
    ) -> None:
        try:
            settings = from_config(block) if isinstance(block, Mapping) else {}
            super().__init__(url, name=name, **{**settings, **options})
        except ConfigError as error:
            error.at(name or mask_url(url), "oauth settings")
            raise
        self._tokens.login_arguments = list(login_arguments)


def for_server(
    url: str, settings: Mapping[str, Any] | bool | None, *, name: str | None, config_file: str | None = None
) -> OAuth | None:
    """The stored login of a configured server, given its `oauth` block. None if its URL holds other credentials.

    Errors tell the user to run `mcpref login NAME -c CONFIG_FILE`.
    """
    if not urls.origin(url):
        return None  # The client says what is wrong with a bad URL.
    if not settings and "@" in urlsplit(url).netloc:
        return None
    login_arguments = [name] if name else []
    if name and config_file:
        login_arguments += ["-c", config_file]
    return ConfiguredOAuth(url, settings, name=name, login_arguments=login_arguments)
