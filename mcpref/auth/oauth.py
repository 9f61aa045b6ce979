"""The auth object: put the stored token on each request, and answer a refusal with a better one.

- Tokens go only to the server that they were issued for.
- A request is sent again only after a 401, or a 403 for insufficient scope, and only a few times.
- Only `login` opens a browser.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from ..client.client import Client
from ..errors import AuthRequired, ConfigError, Error, RemoteError
from ..masking import Secrets, mask_url
from ..optional import need
from ..trace import Tracer
from . import urls
from .challenge import bearer
from .fetch import Fetcher
from .grants import Refused
from .keeper import CONSENT_TIMEOUT, Keeper, UserAgent
from .settings import Settings, from_config
from .store import FileStore, MemoryStore

RENEWALS = 3  # for one request
UNATTENDED_REDIRECT_URI = "http://127.0.0.1:47613/callback"  # for `on_authorize`: nothing needs to listen there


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
        _require_seconds("timeout", timeout)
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
        self._keeper = Keeper(url, settings, store or FileStore(), self._agent)

    def __repr__(self) -> str:
        return f"OAuth({mask_url(self._url)!r})"

    def __call__(self, request: Any) -> Any:
        """Authorize one of requests' PreparedRequests."""
        web = getattr(request, "web", None)  # mcpref's transports add `web` and `aborted`
        if web is not None and urls.canonical(web.url) != self._as_sent:
            raise ConfigError(f"this OAuth object is for {mask_url(self._url)}; each server needs its own")
        if not self._is_ours(request):
            return request
        aborted = getattr(request, "aborted", None) or threading.Event()
        login = None
        with suppress(ConfigError):  # a damaged store is reported once the server turns out to need it
            login = self._keeper.stored()
        # Where this cannot help, the expired token is sent: with none, some servers would quietly treat us as a guest.
        if login and login.refresh_token and not login.usable and web is not None:
            with suppress(Refused):
                fetch = Fetcher(web.options, web.tracer, self._timeout, aborted)
                login = self._keeper.refresh(fetch, login.access_token, None)
        if login and login.access_token:
            request.headers["Authorization"] = f"Bearer {login.access_token}"
        request.register_hook("response", functools.partial(self._on_response, web, aborted))
        return request

    def login(
        self,
        *,
        scope: str | None = None,
        open_browser: Callable[[str], object] | None = None,
        wait: float = CONSENT_TIMEOUT,
        **options: Any,
    ) -> None:
        """Log in now, asking for `scope` on top of the usual. An earlier login stays until this one has succeeded.

        Without `on_authorize`, this calls `open_browser` (by default the system's) with the URL to visit, and listens
        on loopback for `wait` seconds. `options` are a Client's, to reach the server: `headers`, `verify`, `trace`...
        """
        import webbrowser

        from .browser import Listener

        try:
            _require_seconds("wait", wait)
            if not isinstance(scope, (str, type(None))):
                raise ConfigError("scope must be a string, with spaces between the scopes")
            self._keeper.require_https()
            self._keeper.stored()  # a damaged store is better reported before the user has typed a password
            challenge = self._provoke_challenge(options)
            tracer = Tracer(self._name, options.get("trace"), Secrets.of(self._url))
            fetch = Fetcher(options, tracer, self._timeout, threading.Event())
            if self._agent or self._settings.for_machine:
                self._keeper.authorize(fetch, challenge, scope, self._agent)
            else:
                with Listener(self._settings.redirect_uri, open_browser or webbrowser.open, wait) as browser:
                    self._keeper.authorize(fetch, challenge, scope, UserAgent(browser.redirect_uri, browser.visit))
        except Error as error:
            error.at(self._name, "login")
            raise

    def logout(self) -> bool:
        """Forget this server's tokens and registration, without revoking them. Returns whether there were any."""
        return self._keeper.forget(self._timeout)

    def bindings(self) -> int:
        """How many logins the store holds for this server: 0 or 1."""
        try:
            login = self._keeper.stored()
        except ConfigError:
            return 0
        return int(bool(login and login.access_token))

    @functools.cached_property
    def _as_sent(self) -> str:
        """The server's URL as requests spells it."""
        return urls.canonical(need("requests", "OAuth").Request("GET", self._url).prepare().url)

    def _is_ours(self, request: Any) -> bool:
        """By origin, since redirects and the SSE transport's endpoint lead to other paths."""
        return urls.origin(request.url) == urls.origin(self._as_sent)

    def _on_response(self, web: Any, aborted: Any, response: Any, **send: Any) -> Any:
        renewals, is_new = 0, False
        while response.status_code in (401, 403) and self._is_ours(response.request):
            header, status = response.headers.get("WWW-Authenticate"), response.status_code
            challenge = bearer(header)
            if status == 403 and challenge.get("error") != "insufficient_scope":
                break
            if response.request.method == "DELETE":  # closing a session is no reason to bother the user
                break
            response.close()
            request = response.request.copy()
            refused = request.headers.get("Authorization", "").partition(" ")[2]
            options, tracer = (web.options, web.tracer) if web else (send, Tracer(self._name))
            fetch = Fetcher(options, tracer, self._timeout, aborted)
            fetch.hide(refused)
            try:
                if renewals == RENEWALS or (is_new and status == 401):
                    reason = tracer.secrets.excerpt(challenge.get("error_description") or challenge.get("error", ""))
                    cause = f"HTTP {status}: the server refuses even a new token: {reason}".rstrip(": ")
                    if is_new and status == 401:
                        self._keeper.give_up(cause)
                    raise AuthRequired(cause)
                may_refresh = renewals < RENEWALS - 1  # the last try is a new authorization
                login, is_new = self._keeper.renew(
                    fetch, refused, challenge, step_up=status == 403, may_refresh=may_refresh
                )
            except AuthRequired as error:
                cause = tracer.secrets.mask(error.cause)
                raise AuthRequired(cause, status=status, challenge=header) from error.__cause__
            renewals += 1
            request.headers["Authorization"] = f"Bearer {login.access_token}"
            response = response.connection.send(request, **send)
        return response

    def _provoke_challenge(self, options: Mapping[str, Any]) -> dict[str, str] | None:
        """What the server says to a client that has no token. Some let it in as far as listing the tools."""
        try:
            with Client(self._url, **{"name": self._name, "reconnect": False, **options}) as client:
                client.connect()
                with suppress(RemoteError):
                    client.list_tools()
        except AuthRequired as refusal:
            return bearer(refusal.challenge)
        return None


def for_server(
    url: str, settings: Mapping[str, Any] | bool | None, *, name: str | None, config_file: str | None = None
) -> OAuth | None:
    """The stored login of a configured server, given its `oauth` block. None if its URL holds other credentials.

    Errors tell the user to run `mcpref login NAME -c CONFIG_FILE`.
    """
    if not urls.origin(url) or (not settings and "@" in urlsplit(url).netloc):
        return None  # the client says what is wrong with a bad URL
    auth = configured(url, settings, name=name)
    if name:
        auth._keeper.configured_as = [name, "-c", config_file] if config_file else [name]
    return auth


def configured(url: str, settings: Mapping[str, Any] | bool | None, *, name: str | None, **options: Any) -> OAuth:
    """An OAuth object from an `oauth` block, and from options that win over it."""
    try:
        return OAuth(url, name=name, **{**from_config(settings if isinstance(settings, Mapping) else {}), **options})
    except ConfigError as error:
        error.at(name or mask_url(url), "oauth settings")
        raise


def _require_seconds(name: str, value: object) -> None:
    if not (isinstance(value, (int, float)) and value > 0):
        raise ConfigError(f"{name} must be a positive number of seconds")
