"""What call, task, read, prompt and send share: a connection, arguments, and errors that say what to do."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import Error, InvalidArguments, NoTasks, RemoteError
from ..wire.jsonrpc import MISSING_CAPABILITY, URL_ELICITATION_REQUIRED, member
from . import output, person, servers, values
from .listing import usage
from .parser import Args
from .values import Json

_NEEDS_A_TERMINAL = "a server's questions are asked only on a terminal, by call, task, read and prompt"


class Visit:
    """A connection for one request, with the person at the terminal in attendance if there is one."""

    def __init__(self, args: Args, server: servers.Server, **more: Any) -> None:
        self._args, self.server = args, server
        self.timeout = server.timeout
        self.mask: Callable[[Any], Any] = server.secrets.mask
        self._person = person.Person(self.server.label)
        self.client = self.server.connect(
            args, **{"on_elicit": self._person.elicit if person.is_present() else None, **more}
        )

    def arguments(self, schema: Json) -> Json:
        if self._args.words:
            return values.arguments(self._args.words, schema)
        if self._args.shell:  # Its stdin has the next lines.
            return {}
        if values.properties(schema):
            return values.piped_arguments(self.timeout)
        return {} if schema.get("additionalProperties") is False else values.piped_arguments(0)

    @contextmanager
    def request(self, step: str, schema: Json | None = None) -> Iterator[Json]:
        """Yields the options for the request, and adds to its errors what the person needs next."""
        try:
            with self._person.clock(self.timeout, step) as timeout:
                yield {"timeout": timeout, "on_progress": person.show_progress if sys.stderr.isatty() else None}
        except NoTasks as error:
            error.cause = f"{error.obstacle}; leave out --detach"
            raise
        except InvalidArguments as error:
            if schema is not None:
                error.cause += f"; it takes {usage(schema) or 'no arguments'}"
            raise
        except RemoteError as error:
            if error.code == MISSING_CAPABILITY and "elicitation" in str(error.data):
                error.cause += f"; {_NEEDS_A_TERMINAL}"
            if error.code == URL_ELICITATION_REQUIRED:
                for asked in member(error.data, "elicitations", list) or ():
                    output.note(f"{self.server.label} asks: {output.one_line(member(asked, 'message', str) or '')}")
                    person.show_url(member(asked, "url", str) or "")
            raise
        except Error as error:
            error.cause = re.sub(r'validate="(\w+)"', r"--validate \1", error.cause)  # a cure, in our spelling
            if not person.is_present():
                error.cause = error.cause.replace("give on_elicit, on_sample or roots", _NEEDS_A_TERMINAL)
            raise
        finally:
            output.status()
