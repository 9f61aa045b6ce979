"""`mcpref login` and `mcpref logout`: the only subcommands that open a browser or forget a token."""

from __future__ import annotations

import subprocess
import sys
from contextlib import suppress
from typing import Any

from ..auth.oauth import ConfiguredOAuth, OAuth
from ..errors import AuthRequired, ConfigError
from . import output, servers
from .parser import Parser
from .signals import signals_unwrapped

_OPEN_BROWSER = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.argv[1]))"


def login(cli: Parser) -> int:
    cli.add_url(connects=True)
    cli.add_argument("--no-browser", action="store_true", help="print the URL, and read the redirect from stdin")
    cli.add_argument("--scope", action="append", default=[], help="ask for this scope too; may be repeated")
    cli.add_argument("--client-id", metavar="ID", help="a client that is registered with the provider")
    cli.add_argument("--redirect-uri", metavar="URL", help="the redirect URI that the client is registered with")
    args = cli.parse()
    server = servers.one(args)
    given = {"client_id": args.client_id, "redirect_uri": args.redirect_uri, "timeout": args.timeout}
    auth = _oauth(server, on_authorize=_ask_for_redirect if args.no_browser else None, **given)
    if server.auth() is None:
        raise ConfigError(f"{server.label} has other credentials, or `oauth: false`, so a login would not be used")
    auth.login(scope=" ".join(args.scope), open_browser=_open_browser, trace=args.tracer, **server.options)
    return _report(args.format, server, f"Logged in to {server.label}.", logged_in=True)


def logout(cli: Parser) -> int:
    cli.add_url(connects=False)
    cli.add_argument("--no-revoke", action="store_true", help="only forget the tokens, and contact nobody")
    args = cli.parse()
    server = servers.one(args)
    facts: dict[str, bool] = {}

    def on_revocation(revoked: bool, sentence: str) -> None:
        if revoked:
            facts["revoked"] = True
        output.note(sentence)

    removed = _oauth(server).logout(revoke=not args.no_revoke, on_revocation=on_revocation, trace=args.tracer)
    text = f"Logged out of {server.label}." if removed else f"There was no login for {server.label}."
    return _report(args.format, server, text, logged_in=False, removed=removed, **facts)


def _oauth(server: servers.Server, **options: Any) -> OAuth:
    if not isinstance(server.target, str):
        raise ConfigError("OAuth is for servers with a URL; a stdio server takes its credentials from --env")
    options = {name: value for name, value in options.items() if value is not None}
    block, file = (server.config.oauth, server.config.file) if server.config else (None, None)
    return ConfiguredOAuth(server.target, block, name=server.label, config_file=file, **options)


def _open_browser(url: str) -> None:
    output.note("Opening your browser. If none appears, open this URL yourself:")
    output.note(url)
    # A browser that inherited our stdout would print among the results and hold a pipe open, so a child starts it.
    if subprocess.call([sys.executable, "-I", "-c", _OPEN_BROWSER, url], stdout=2):
        output.note("No browser could be opened. If yours is on another machine, press Ctrl-C and add --no-browser.")


def _ask_for_redirect(url: str) -> str:
    output.note("Open this URL in a browser on any machine:")
    output.note(url)
    output.note("You will end on a page that does not load. Paste its address here:")
    prompt = "> " if sys.stdin.isatty() and sys.stdout.isatty() else ""
    if prompt:
        with suppress(ImportError):
            import readline  # noqa: F401 (without it, a terminal cuts a long address at 1 or 4 KiB)
    with suppress(EOFError), signals_unwrapped():
        return next(line for line in iter(lambda: input(prompt), None) if line.strip())
    raise AuthRequired("no address was pasted")


def _report(format: str, server: servers.Server, text: str, **facts: bool) -> int:
    if format == "json":
        output.say_json({"server": server.label, **facts})
    else:
        output.say(text)
    return 0
