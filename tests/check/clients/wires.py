"""The three transports of the test client, with the standard library alone.

Each puts what arrives into `inbox`. `spoil` may change the headers of an HTTP request, and returns its URL.
"""

import contextlib
import http.client
import json
import queue
import socket
import subprocess
import threading
from urllib.parse import urljoin, urlsplit

PATIENCE = 30


class Wire:
    def __init__(self):
        self.inbox, self._threads = queue.Queue(), []

    def in_background(self, work):
        self._threads.append(threading.Thread(target=work, daemon=True))
        self._threads[-1].start()

    def deliver(self, data):
        value = json.loads(data)
        for message in value if isinstance(value, list) else [value]:
            self.inbox.put(message)

    def close(self):
        for thread in self._threads:
            thread.join(PATIENCE)


class Pipes(Wire):
    def __init__(self, command):
        super().__init__()
        self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.in_background(lambda: [self.deliver(line) for line in self._child.stdout])

    def send(self, data, headers, request_id=None):
        self._child.stdin.write(data + b"\n")
        self._child.stdin.flush()

    def close(self):
        self._child.stdin.close()
        self._child.wait(PATIENCE)
        super().close()
        self._child.stdout.close()


class Http(Wire):
    """Streamable HTTP. A stream that ends without its response is reported as `{"id": ..., "resume": ...}`."""

    def __init__(self, url, spoil):
        super().__init__()
        self.url, self._spoil, self._sockets = url, spoil, {}

    def send(self, data, headers, request_id=None):
        usual = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        return self.fetch("POST", {**usual, **headers}, data, request_id)

    def listen(self, headers, request_id=None):
        return self.fetch("GET", {"Accept": "text/event-stream", **headers}, None, request_id)

    def fetch(self, method, headers, data=None, request_id=None):
        url = urlsplit(self._spoil(method, self.url, headers))
        connection = http.client.HTTPConnection(url.netloc, timeout=PATIENCE)
        connection.request(method, f"{url.path}?{url.query}".rstrip("?"), data, headers)
        its_socket, response = connection.sock, connection.getresponse()
        if response.headers.get_content_type() == "text/event-stream":
            self._sockets.setdefault(request_id, []).append(its_socket)
            self.in_background(lambda: self._read_stream(connection, response, request_id))
            return response
        with contextlib.closing(connection):
            body = response.read()
        if response.status >= 300 and request_id is not None:
            self.inbox.put({"id": request_id, "error": {}, "status": response.status})
        elif response.status == 200 and body:
            self.deliver(body)
        return response

    def hang_up(self, request_id):
        for each in self._sockets.pop(request_id, ()):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _read_stream(self, connection, response, request_id):
        fields, has_data = {}, False
        with contextlib.closing(connection), response, contextlib.suppress(OSError, http.client.HTTPException):
            for line in response:
                name, _, value = line.decode().rstrip("\r\n").partition(":")
                fields[name] = value.strip()
                if name == "data" and value.strip():
                    has_data = True
                    self._take(fields.pop("event", "message"), value.strip())
        if "retry" in fields and not has_data:
            self.inbox.put({"id": request_id, "resume": fields})

    def _take(self, event, data):
        if event == "endpoint":
            self.inbox.put({"endpoint": urljoin(self.url, data)})
        else:
            self.deliver(data)

    def close(self):
        for request_id in list(self._sockets):
            self.hang_up(request_id)
        super().close()
