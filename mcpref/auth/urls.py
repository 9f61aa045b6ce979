"""What OAuth needs to know about a URL: its canonical form, its origin, and whether a secret may travel to it."""

from __future__ import annotations

import ipaddress
import re
from urllib.parse import urlsplit

DEFAULT_PORTS = {"http": 80, "https": 443}

# A user name or a backslash before the path is refused, since browsers and Python then disagree about the host.
UNAMBIGUOUS = re.compile(r"https?://[\w.:\[\]-]+([/?][!-\"$-~]*)?", re.IGNORECASE | re.ASCII)


def origin(url: str) -> str:
    """Scheme, host and port, in lower case and without a default port. Empty if this is no HTTP URL."""
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return ""
    if parts.scheme not in DEFAULT_PORTS or not host:
        return ""
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}" + ("" if port in (None, DEFAULT_PORTS[parts.scheme]) else f":{port}")


def path(url: str) -> str:
    """The path, without a final slash."""
    return urlsplit(url).path.rstrip("/")


def canonical(url: str) -> str:
    """The one spelling of a server's URL under which its login is kept."""
    query = urlsplit(url).query
    return origin(url) + path(url) + (f"?{query}" if query else "")


def covers(resource: str, url: str) -> bool:
    """Whether `url` is the resource or lies below it."""
    return origin(resource) == origin(url) and (path(url) + "/").startswith(path(resource) + "/")


def is_unambiguous(url: object) -> bool:
    """Whether this is an HTTP URL, without a fragment, that every program reads alike."""
    return isinstance(url, str) and bool(len(url) <= 4096 and UNAMBIGUOUS.fullmatch(url) and origin(url))


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_secure(url: str) -> bool:
    """Whether a secret may be sent there (basic/authorization, "Communication Security")."""
    return origin(url).startswith("https:") or is_loopback(url)
