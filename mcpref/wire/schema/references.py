"""What a `$ref` points to.

A part of a schema can give itself a URI with `$id`, and a name under that URI with `$anchor`. A `$ref` is a URI that is
relative to the nearest `$id` around it, and its fragment is an anchor or a JSON Pointer (JSON Schema Core, section 8).

URIs are never written out in full, because a long `$id` would then be copied for every name that is relative to it.
They are kept as a tree of path segments, in which resolving a reference costs only the length of that reference.
"""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import unquote

from ...errors import SchemaError

# The scheme, the host, the path with its query, and the fragment (RFC 3986, appendix B). Every text matches.
_URI_PARTS = r"(?s)(?:([^:/?#]+):)?(?://([^/?#]*))?([^#]*)#?(.*)"


class Uri:
    """A URI without its fragment: a scheme, a host under that, or a path segment under a host or another segment."""

    __slots__ = ("parent",)

    def __init__(self, parent: Uri | None) -> None:
        self.parent: Uri = parent or self


class References:
    """The names that the parts of one schema have given themselves."""

    def __init__(self, root: dict[str, Any]) -> None:
        self._top = Uri(None)
        self._children: dict[tuple[Uri, str], Uri] = {}
        # The base of a schema that has no `$id` is the empty URI, which has an empty scheme and an empty host.
        self.root_base = self._child(self._child(self._top, ""), "")
        self._host_of = {self.root_base: self.root_base}
        self._named: dict[tuple[Uri, str], Any] = {(self.root_base, ""): root}

    def name(self, schema: dict[str, Any], base: Uri, reference: str) -> Uri:
        """Record that `reference` names `schema`. Returns the base for the references inside that schema."""
        uri, fragment = self._resolve(base, reference)
        self._named.setdefault((uri, fragment), schema)
        return uri

    def find(self, base: Uri, reference: str) -> tuple[Any, Uri]:
        """What `reference` points to, and the base for the references inside that."""
        uri, fragment = self._resolve(base, reference)
        try:
            if not fragment.startswith("/"):
                return self._named[uri, fragment], uri
            target = self._named[uri, ""]
            for key in unquote(fragment).split("/")[1:]:
                target = target[int(key) if isinstance(target, list) else key.replace("~1", "/").replace("~0", "~")]
            return target, uri
        except (LookupError, TypeError, ValueError):
            raise SchemaError(f"$ref {reference!r} is not inside the schema, and nothing is ever fetched") from None

    def _resolve(self, base: Uri, reference: str) -> tuple[Uri, str]:
        """The URI and the fragment that `reference` stands for (RFC 3986, section 5.2)."""
        scheme, host_name, path, fragment = re.findall(_URI_PARTS, reference)[0]
        host = self._host_of[base]
        if scheme or host_name:
            under = self._child(self._top, scheme.lower()) if scheme else host.parent
            uri = host = self._child(under, host_name)
        elif not path:
            return base, fragment
        elif path.startswith("/") or base is host:
            uri = host
        else:
            uri = base.parent  # A relative path replaces the last segment of the base.
        for segment in path.removeprefix("/").split("/"):
            if segment == "..":
                uri = host if uri is host else uri.parent
            elif segment != ".":
                uri = self._child(uri, segment)
        self._host_of[uri] = host
        return uri, fragment

    def _child(self, parent: Uri, segment: str) -> Uri:
        return self._children.setdefault((parent, segment), Uri(parent))
