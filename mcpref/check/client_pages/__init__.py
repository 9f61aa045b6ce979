"""The checks of a client, which only a recording can decide. They are imported in the order of this list.

- One mistake is one finding: a check passes over a message that another check is there to report.
- An offence is placed at the earliest message that shows it, since it excuses the server's refusals from there on.
- A message that was on its way when the other side's arrived is no offence.
"""

from importlib import import_module

PAGES = {
    "base": "Client: base protocol",
    "lifecycle": "Client: lifecycle and versioning",
    "meta": "Client: metadata",
    "schema": "Client: schema",
    "capabilities": "Client: capabilities",
    "answers": "Client: elicitation, sampling, roots and ping",
    "mrtr": "Client: multi round-trip requests",
    "utilities": "Client: cancellation, progress and pagination",
    "tasks": "Client: tasks",
    "headers": "Client: HTTP headers",
    "sessions": "Client: HTTP sessions and streams",
    "authorization": "Client: authorization",
}

for _page in PAGES:
    import_module(f".{_page}", __name__)
