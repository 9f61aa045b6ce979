"""A web application with one hub in each gunicorn worker. In this folder, with or without `--preload`:

    gunicorn --config gunicorn_config.py gunicorn_app:app

With `--preload`, the master imports this module and then forks. Threads and pipes to servers cannot be carried across a
fork, so the hub is only made here, which does no I/O. gunicorn_config.py starts it in each worker.
"""

import json
import os

import mcpref
from mcpref.mock import MockServer

hub = mcpref.Hub([mcpref.ServerConfig("local", command=MockServer().target, required=True)])


def app(environ, start_response):
    """Answers every request by calling a tool. Each worker has its own server, and so its own count."""
    answer = {"worker": os.getpid(), "count": hub.call("local_count").text}
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps(answer).encode()]
