"""Finding the places where a text repeats a secret.

A secret is found in four ways, each in the text as it is and under every layer of escapes:

- Whole, however ordinary it looks.
- Whole, in base64 or in hexadecimal.
- As a fragment: 8 or more characters in a row that are too long or too irregular to be ordinary words.
- Elided: 4 or more characters of a token's start or end, next to an ellipsis, as in `sk-Zx81...9fQ2`.

The time is linear in the text. Fragments are looked up in sets, so their number does not add to it.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Iterator

from .escapes import Span, spans_before_unescaping, unescape

_ESCAPE_LAYERS = 4  # For example: a URL, in JSON, in a JSON string, in a Python repr.
_SHORTEST_ENCODED = 6  # Anything shorter would turn up by chance in an image.
_SHORTEST_ELIDED = 4
_WINDOW = 8  # The shortest fragment. A longer one is found as a row of overlapping windows.
_LONG_FRAGMENT = 16  # A fragment of this length is masked even if it is made of words.

# Trying a window at every position is slow. So a shorter probe is tried at every fourth position, and windows only
# around a probe that matches. Every window has one such probe inside it.
_STRIDE = 4
_PROBE = _WINDOW - _STRIDE + 1

# Words seldom change between letters and digits, or from lower to upper case. Random characters often do.
_IRREGULARITY = r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])"
_ELLIPSIS = r"\.\.+|…|\*\*+"
_PUBLIC_PART = r"""(?x)
      ^ (?: [a-z]{1,10} \d{,2} [_-] ){1,3} (?=.{16})    # an issuer's prefix, such as `sk-proj-` or `github_pat_`
    | ^ eyJ [\w-]* \.                                   # the header of a JSON Web Token
    | -----(?:BEGIN|END) [A-Z0-9 ]+ -----               # the lines around a PEM key
"""
# Most of such a value is public, so it is only found whole. The secrets inside it are added by themselves.
_COMPOUND = r"""(?x)
      [{\[] \s* ["{]                                    # JSON
    | [\w+:-]+ ://                                      # a URL
    | [~.]* / [A-Z]?[a-z.]{3,} / | [A-Z]:\\             # a path
    | [^;,]+ [;,] [ ]? [A-Za-z][\w -]{2,} =             # fields, as in a connection string or a Cookie header
"""


class Index:
    """Secrets, prepared for searching. It only grows, so any thread may call `find` while one calls `add`."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.longest = 0  # The length of the longest secret.
        self._secrets: set[str] = set()
        self._whole: dict[int, list[str]] = {}  # They are grouped by length, so that a short text can skip most.
        self._windows: set[str] = set()
        self._probes: set[str] = set()
        self._starts: set[str] = set()
        self._ends: set[str] = set()
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        if not secret or secret in self._secrets:
            return
        self.longest = max(self.longest, len(secret))
        spellings = _spellings(secret)
        for form in spellings.union(*map(_encoded_forms, spellings)):
            self._whole.setdefault(len(form), []).append(form)
        if not re.match(_COMPOUND, secret):
            for spelling in spellings:
                for private_part in re.split(_PUBLIC_PART, spelling):
                    self._add_fragments(private_part)
        self._secrets.add(secret)

    def _add_fragments(self, secret: str) -> None:
        if len(secret) < _WINDOW:
            return
        self._windows.update(secret[at : at + _WINDOW] for at in range(len(secret) - _WINDOW + 1))
        self._probes.update(secret[at : at + _PROBE] for at in range(len(secret) - _PROBE + 1))
        # Only a token is found elided. The start of a password may be a word, and a word may come before "...".
        if len(secret) >= _LONG_FRAGMENT and _irregularities(secret) >= 3:
            for length in range(_SHORTEST_ELIDED, _LONG_FRAGMENT):
                self._starts.add(secret[:length])
                self._ends.add(secret[-length:])

    def find(self, text: str, layers: int = _ESCAPE_LAYERS) -> list[Span]:
        """The spans of `text` that repeat a secret, in order and without overlaps."""
        if not self._whole:
            return []
        spans = [*self._find_whole(text), *self._find_fragments(text), *self._find_elided(text)]
        if layers and (unescaped := unescape(text)) != text:
            spans += spans_before_unescaping(text, self.find(unescaped, layers - 1))
        return _merged(sorted(spans))

    def _find_whole(self, text: str) -> Iterator[Span]:
        for length, forms in self._whole.copy().items():
            if length <= len(text):
                for form in filter(text.__contains__, forms):
                    start = text.find(form)
                    while start >= 0:
                        yield start, start + length
                        start = text.find(form, start + length)

    def _find_fragments(self, text: str) -> Iterator[Span]:
        probes, windows = self._probes, self._windows
        if not probes:
            return
        hits = (at for at in range(0, len(text), _STRIDE) if text[at : at + _PROBE] in probes)
        starts = (start for hit in hits for start in range(max(0, hit - _STRIDE + 1), hit + 1))
        for start, end in _merged((at, at + _WINDOW) for at in starts if text[at : at + _WINDOW] in windows):
            # Each irregularity counts as four characters, so the shortest fragment needs two of them.
            length = end - start
            if length >= _LONG_FRAGMENT or length + 4 * _irregularities(text[start:end]) >= _LONG_FRAGMENT:
                yield start, end

    def _find_elided(self, text: str) -> Iterator[Span]:
        if not self._starts:
            return
        for ellipsis in re.finditer(_ELLIPSIS, text):
            before, after = ellipsis.span()
            for length in range(_SHORTEST_ELIDED, _LONG_FRAGMENT):
                if length <= before and text[before - length : before] in self._starts:
                    yield before - length, before
                if after + length <= len(text) and text[after : after + length] in self._ends:
                    yield after, after + length


def _spellings(secret: str) -> set[str]:
    """What `secret` can look like in a text once the text is unescaped."""
    spellings = {secret}
    # A secret may itself hold escapes, as a password in a URL does. Unescaping the text undoes those too.
    for _ in range(_ESCAPE_LAYERS):
        secret = unescape(secret)
        if len(secret) >= _SHORTEST_ELIDED:
            spellings.add(secret)
    return spellings | {each.replace(" ", "+") for each in spellings}  # That is how a form encodes a space.


def _encoded_forms(secret: str) -> set[str]:
    """What `secret` can look like inside something that was encoded in hexadecimal, or in base64 of either alphabet.

    Base64 turns 3 bytes into 4 characters, so the result depends on whether 0, 1 or 2 other bytes start the group. A
    character at either edge that also holds bits of a neighbour is left out.
    """
    data = secret.encode("utf-8", "replace")
    forms = {data.hex(), data.hex().upper()}
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        for offset, first_own_character in enumerate((0, 2, 3)):
            encoded = encode(bytes(offset) + data).decode()
            forms.add(encoded[first_own_character : (offset + len(data)) * 4 // 3])
            forms.add(encoded[first_own_character:])  # This is how it ends if nothing follows the secret.
    return {form for form in forms if len(form) >= _SHORTEST_ENCODED}


def _irregularities(text: str) -> int:
    return len(re.findall(_IRREGULARITY, text))


def _merged(spans: Iterable[Span]) -> list[Span]:
    """Sorted spans, with those that overlap made into one."""
    merged: list[Span] = []
    for start, end in spans:
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
