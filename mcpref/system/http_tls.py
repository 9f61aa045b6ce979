"""Which certificate authorities are trusted.

- `verify` with a path, or else one of requests' two variables, names the only ones. requests sees to that itself.
- Otherwise they are those of requests' bundle and those that `ssl` loads by default: Windows' store, and OpenSSL's file
  and directory. SSL_CERT_FILE and SSL_CERT_DIR replace those two, and the first also replaces the bundle.

Loading them is slow, so it waits for the first TLS connection, and later ones share the result.
"""

from __future__ import annotations

import functools
import os
import ssl
from contextlib import suppress
from typing import Any

from ..errors import ConfigError

_ONLY_THESE = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Trust:
    """What the options `verify` and `cert` come to, with the environment. A missing file raises ConfigError."""

    def __init__(self, verify: bool | str, cert: str | tuple[str, str] | None) -> None:
        source = next(filter(os.environ.get, _ONLY_THESE), "") if verify is True else "verify"
        if verify is True:
            verify = os.environ.get(source or "SSL_CERT_FILE") or True
        for path in [verify, *(cert if isinstance(cert, tuple) else [cert])]:
            if isinstance(path, str) and not os.path.exists(path):
                raise ConfigError(f"the certificate file {path!r} does not exist")
        self.verify = verify  # This is for requests.
        self.includes_system = not source
        self.advice = "to trust another CA, add it to the system's store, or set verify or REQUESTS_CA_BUNDLE"
        if source:
            self.advice = f"only the CAs that {source} names are trusted"


def trust_the_system_too(connection: Any, verify: bool | str) -> None:
    """Have one of urllib3's HTTPS connections trust the system's CAs beside `verify`, for its server and its proxy."""
    from requests import adapters

    bundle = verify if isinstance(verify, str) else adapters.DEFAULT_CA_BUNDLE_PATH  # type: ignore[attr-defined, unused-ignore]
    version = os.stat(bundle).st_mtime_ns, os.environ.get("SSL_CERT_DIR")
    # urllib3 loads a client certificate into the context, which must then serve no other connection.
    load = _load.__wrapped__ if connection.cert_file else _load
    connection.ssl_context = load(bundle, version, for_proxy=False)
    connection.ca_certs = connection.ca_cert_dir = None  # urllib3 would load it again.
    if connection.proxy and connection.proxy.scheme == "https":
        connection.proxy_config = connection.proxy_config._replace(ssl_context=_load(bundle, version, for_proxy=True))


@functools.lru_cache(maxsize=4)
def _load(bundle: str, version: object, *, for_proxy: bool) -> ssl.SSLContext:
    """`version` is there for the cache: it changes when the authorities have to be read again."""
    from urllib3.util.ssl_ import create_urllib3_context

    context = _ProxyContext(ssl.PROTOCOL_TLS_CLIENT) if for_proxy else create_urllib3_context()
    # Python loads a Windows store in one piece, and one bad certificate in it must not cost us the bundle too.
    with suppress(ssl.SSLError):
        # pyOpenSSL's context, which a program can make urllib3 use, has only the second of these.
        getattr(context, "load_default_certs", context.set_default_verify_paths)()
    context.load_verify_locations(*((None, bundle) if os.path.isdir(bundle) else (bundle, None)))
    return context


class _ProxyContext(ssl.SSLContext):
    """urllib3 1.26 leaves it to the context to check a proxy's name, but passes on no name that is an IP address."""

    def wrap_socket(self, sock: Any, *args: Any, **options: Any) -> ssl.SSLSocket:
        options["server_hostname"] = options.get("server_hostname") or sock.getpeername()[0]
        return super().wrap_socket(sock, *args, **options)
