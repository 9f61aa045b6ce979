"""The auth object: its options, and what a program can ask of it.

- Tokens go only to the server that they were issued for.
- Only `login` opens a browser.

mcpref may put four attributes on a request, which one from plain `requests` lacks: `pool` is its HttpPool, `aborted`
is an Event that is set when it is given up, `reopens_session` is false if its sender never opens a new session, and
`has_callers_headers` is true if it may carry credentials besides ours.
"""

from __future__ import annotations

import functools
import logging
import os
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
from ..trace import Tracer, log
from ..transports.target import ServerTarget
from . import urls
from .challenge import parse_challenge
from .consent import UserAgent
from .dpop import Signer, sha256_base64url
from .fetch import Fetcher
from .file_store import FileStore
from .presenter import Presenter
from .revocation import revoke as revoke_tokens
from .settings import Settings, absolute_path, from_config
from .store import MemoryStore, TokenStore
from .token_endpoint import Refused
from .tokens import CONSENT_TIMEOUT, TokenManager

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
        store: FileStore | TokenStore | None = None,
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
        offline_access: bool = True,
        assume_pkce: bool = False,
        metadata_issuer: str | None = None,
        assertion: str | Callable[[str], str] | None = None,
        assertion_file: str | os.PathLike[str] | None = None,
        idp_token_endpoint: str | None = None,
        idp_client_id: str | None = None,
        idp_client_secret: str | None = None,
        dpop: Signer | None = None,
    ) -> None:
        if not isinstance(url, str) or not urls.origin(url):
            raise ConfigError("OAuth needs the server's http or https URL")
        if isinstance(store, type) or not isinstance(store, (FileStore, TokenStore, type(None))):
            raise ConfigError("store must be a FileStore, a MemoryStore, or an object with get, put and lock")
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
            offline_access=offline_access,
            assume_pkce=assume_pkce,
            metadata_issuer=metadata_issuer,
            assertion=assertion,
            assertion_file=absolute_path(assertion_file),
            idp_token_endpoint=idp_token_endpoint,
            idp_client_id=idp_client_id,
            idp_client_secret=idp_client_secret,
            dpop=dpop,
        )
        self._url, self._name, self._timeout = url, name or mask_url(url), timeout
        self._agent = UserAgent(redirect_uri or UNATTENDED_REDIRECT_URI, on_authorize) if on_authorize else None
        if store is None:
            # Whom an assertion stands for is not known until it is used, so its token must not be found by others.
            store = MemoryStore() if settings.uses_assertion else FileStore()
        self._tokens = TokenManager(url, settings, store, self._agent)
        self._presenter = Presenter(self._tokens)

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
            self._presenter.put_token(request, login.access_token, tracer.secrets)
        reopens_session = getattr(request, "reopens_session", True)

        def on_response(response: Any, **send_options: Any) -> Any:
            if not self._is_for_our_server(response.request):
                return response
            fetch = Fetcher(pool.options if pool else send_options, tracer, self._timeout, aborted)
            return self._presenter.resend_while_refused(fetch, response, send_options, reopens_session)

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
            if self._agent or not self._settings.needs_consent:
                self._tokens.authorize(fetch, challenge, scope, self._agent)
            else:
                with RedirectListener(self._settings.redirect_uri, open_browser or webbrowser.open, wait) as listener:
                    self._tokens.authorize(fetch, challenge, scope, UserAgent(listener.redirect_uri, listener.visit))
        except Error as error:
            error.cause = secrets.mask(error.cause)  # It may name a URL that a server chose.
            error.at(self._name, "login")
            raise

    def logout(
        self,
        *,
        revoke: bool = True,
        on_revocation: Callable[[bool, str], object] | None = None,
        **options: Unpack[ClientOptions],
    ) -> bool:
        """Forget this server's login, and revoke its tokens if the provider can. Returns whether there was a login.

        A failure to revoke raises nothing. `on_revocation` gets whether the tokens were revoked, and a sentence that
        says so or why not; by default that is logged. Of `options`, `verify`, `cert`, `proxies` and `trace` are used.
        """
        if unknown := options.keys() - ClientOptions.__annotations__.keys():
            raise TypeError(f"logout() got an unexpected keyword argument {min(unknown)!r}")
        secrets = ServerTarget(self._url, proxies=options.get("proxies")).secrets()
        tracer = Tracer(self._name, options.get("trace"), secrets).labelled(revocation=True)
        login = self._tokens.forget(self._timeout)
        if login and login.access_token and revoke:
            fetch = Fetcher(options, tracer, self._timeout, threading.Event())
            fetch.add_secrets(*login.secrets, *self._settings.secrets)
            revoked, sentence = revoke_tokens(fetch, self._url, login, self._settings)
            if on_revocation:
                on_revocation(revoked, sentence)
            else:
                log.log(logging.INFO if revoked else logging.WARNING, "mcp[%s]: %s", self._name, sentence)
        return login is not None

    def bindings(self) -> int:
        """How many logins the store holds for this server: 0 or 1."""
        try:
            login = self._tokens.stored(Secrets())
        except Error:
            return 0
        return int(bool(login and login.access_token))

    def cache_identity(self) -> str:
        """A digest of the stored access token, or "" if there is none. A client caches private results under it."""
        login = None
        with suppress(ConfigError):  # With a damaged store, requests are sent without a token.
            login = self._tokens.stored(Secrets())
        return sha256_base64url(login.access_token) if login and login.access_token else ""

    @functools.cached_property
    def _canonical_url(self) -> str:
        """The server's URL, starting from the spelling in which requests sends it."""
        return urls.canonical(need("requests", "OAuth").Request("GET", self._url).prepare().url)

    def _is_for_our_server(self, request: Any) -> bool:
        """Only the origin is compared, since redirects and the SSE transport's endpoint lead to other paths."""
        return urls.origin(request.url) == urls.origin(self._canonical_url)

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
            return parse_challenge(refusal.challenge, dpop=bool(self._settings.dpop))
        return None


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
        config_file: str | None = None,
        login_arguments: Sequence[str] = (),
        **options: Any,
    ) -> None:
        try:
            settings = from_config(block, config_file) if isinstance(block, Mapping) else {}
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
    return ConfiguredOAuth(url, settings, name=name, config_file=config_file, login_arguments=login_arguments)
