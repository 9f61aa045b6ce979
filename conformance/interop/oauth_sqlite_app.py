"""An application that keeps its tokens in its own database: `python oauth_sqlite_app.py URL DATABASE` calls `echo`."""

import sqlite3
import sys
from contextlib import closing, contextmanager

import mcpref
from mcpref.auth import OAuth


class SqliteStore:
    def __init__(self, path):
        self.path = path
        self.run("CREATE TABLE IF NOT EXISTS logins (key TEXT PRIMARY KEY, login TEXT NOT NULL)")

    def run(self, statement, *values):
        with closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as database:
            return database.execute(statement, values).fetchall()

    def get(self, key):
        rows = self.run("SELECT login FROM logins WHERE key = ?", key)
        return rows[0][0] if rows else None

    def put(self, key, text):
        if text is None:
            self.run("DELETE FROM logins WHERE key = ?", key)
        else:
            self.run("REPLACE INTO logins VALUES (?, ?)", key, text)

    @contextmanager
    def lock(self, key, timeout):
        """SQLite locks a whole file, so the lock has a file of its own. It ends with the process that holds it."""
        with closing(sqlite3.connect(f"{self.path}.lock", timeout=timeout, isolation_level=None)) as database:
            try:
                database.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                raise TimeoutError from error
            yield


if __name__ == "__main__":
    url, path = sys.argv[1:]
    with mcpref.connect(url, auth=OAuth(url, store=SqliteStore(path))) as client:
        print(client.call_tool("echo", {"text": "hi"}).text)
