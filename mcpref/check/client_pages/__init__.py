"""The checks of a client, which only a recording can decide. They are imported in the order of this list."""

from importlib import import_module

PAGES = {
    "base": "Client: base protocol",
}

for _page in PAGES:
    import_module(f".{_page}", __name__)
