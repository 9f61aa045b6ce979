import json
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme

import mcpref
from mcpref.mock.web import Response
from tests.auth.site import RESOURCE


class Issuer(BaseHTTPRequestHandler):
    """One document serves as both the metadata and the token answer."""

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        issuer = f"https://127.0.0.1:{self.server.server_port}"
        body = json.dumps({"issuer": issuer, "token_endpoint": issuer + "/token", "access_token": "over-tls"}).encode()
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))

    do_POST = do_GET

    def handle(self):
        with suppress(OSError):
            super().handle()


def test_verify_and_cert_apply_to_the_authorization_server(site, tmp_path):
    ca, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    ca.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    verify, cert = str(tmp_path / "ca.pem"), str(tmp_path / "me.pem")
    ca.cert_pem.write_to_path(verify)
    ca.issue_cert("me.example").private_key_and_cert_chain_pem.write_to_path(cert)

    site.routes["/mcp"] = lambda request: (
        None if "over-tls" in request.headers.get("authorization", "") else Response(401)
    )
    auth = site.oauth(grant="client_credentials", client_id="robot", client_secret="hunter2")
    with HTTPServer(("127.0.0.1", 0), Issuer) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        site.amend(RESOURCE, authorization_servers=[f"https://127.0.0.1:{server.server_port}"])
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            with pytest.raises(mcpref.TransportError, match="CERTIFICATE_VERIFY_FAILED"):
                site.echo(auth, cert=cert, proxies={})
            with pytest.raises(mcpref.TransportError, match="OAuth: GET https"):
                site.echo(auth, verify=verify, proxies={})
            site.echo(auth, verify=verify, cert=cert, proxies={})
        finally:
            server.shutdown()
