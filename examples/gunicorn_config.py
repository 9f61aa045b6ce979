"""The settings for gunicorn_app.py: each worker starts its hub, and closes it."""

import os
import sys

bind = "127.0.0.1:8000"
workers = 2
# A worker is killed if it is silent for this long, while it starts too. A hub gives a server 60 s to start.
timeout = 90


def post_worker_init(worker):
    # Unlike `post_fork`, this runs after the worker has taken its user id and loaded the application.
    from gunicorn_app import hub

    hub.start()


def worker_exit(server, worker):
    # This is also called in the master for a worker that has vanished, and in a worker that could not load the
    # application. Closing the master's hub would leave every later worker with a closed one.
    if worker.pid == os.getpid() and "gunicorn_app" in sys.modules:
        sys.modules["gunicorn_app"].hub.close()
