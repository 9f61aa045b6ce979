"""The servers by name, which a Hub and its Registry share.

Readers take no lock, because reading one key of a dict and copying a dict are atomic.
"""

from __future__ import annotations

import threading
from typing import NamedTuple

from ..config import values
from ..config.server_config import ServerConfig
from ..errors import ConfigError, NotConnected, NotFound
from ..snapshots.pin import read_pin
from .attached_server import AttachedServer
from .history import ServerHistory


class TableRow(NamedTuple):
    history: ServerHistory
    # This is None for a server that is only registered, or whose entry in the config is unusable.
    server: AttachedServer | None

    def attached(self) -> AttachedServer:
        if self.server is None:
            raise NotConnected(self.history.last_error or "it is not attached").at(self.history.name, "connect")
        return self.server

    def follows(self, config: ServerConfig) -> bool:
        """Whether this is the server that `config` describes, pinned to what its snapshot's file holds now."""
        if config != self.history.config:
            return False
        if config.error is not None:
            return True
        try:
            pin = read_pin(config)
        except ConfigError:
            return self.server is None  # Otherwise the file has been damaged since, which a reload must report.
        held = self.server.pin if self.server else None
        return (pin and pin.content) == (held and held.content)


class ServerTable:
    def __init__(self) -> None:
        # Writers hold the lock, so that `register` cannot replace a server that is attached at the same moment.
        self._lock = threading.Lock()
        self._rows: dict[str, TableRow] = {}

    def rows(self) -> list[TableRow]:
        """Every server, sorted by name."""
        return [row for _, row in sorted(self._rows.copy().items())]

    def find(self, name: str) -> TableRow:
        row = self._rows.get(name)
        if row is None:
            raise NotFound(f"no server is named {name!r}{values.suggestion(str(name), self._rows.copy())}")
        return row

    def holds(self, server: AttachedServer) -> bool:
        """Whether the server's name means this server: it has been added, and not replaced or removed since."""
        row = self._rows.get(server.name)
        return row is not None and row.server is server

    def put(self, row: TableRow) -> TableRow | None:
        """Returns the row that had the name before."""
        with self._lock:
            earlier = self._rows.get(row.history.name)
            self._rows[row.history.name] = row
        return earlier

    def register(self, history: ServerHistory) -> None:
        with self._lock:
            earlier = self._rows.get(history.name)
            if earlier is not None and earlier.server is not None:
                raise ConfigError("a server of this name is attached; detach it first").at(history.name, "register")
            self._rows[history.name] = TableRow(history, None)

    def remove(self, name: str) -> TableRow:
        with self._lock:
            row = self.find(name)
            del self._rows[name]
        return row
