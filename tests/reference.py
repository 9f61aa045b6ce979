"""Writes docs/reference.md from the source: `python -m tests.reference`.

It starts from each package's `__all__`, and follows annotations to the types that users are handed.
"""

import contextlib
import dataclasses
import dis
import inspect
import io
import re
import sys
import textwrap
import typing
from pathlib import Path

import mcpref
from mcpref import cli
from mcpref.cli.subcommands import SUBCOMMANDS
from mcpref.client.keywords import ClientOptions
from mcpref.mock import fields as mock_fields

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
HEAD = """\
# Interface reference

Public is what this page lists, with the command line's output and the file formats. A program that uses only those
keeps working in later releases, which may add fields, options, states and kinds of event. Any other name may change,
and so may the wording of messages. A class that is shown without parameters is one that mcpref makes and hands to you.
Pass options by keyword. Times are seconds, unless their name ends in `_ms`.

`python -m tests.reference` writes this page from the source, and a test fails when the two differ.
"""
# Users make these themselves, as they do errors. Of any other class, the constructor is not public.
MADE_BY_USERS = """
    Client Limits Hub Identity Registry ServerConfig Recorder OAuth FileStore MemoryStore MockServer AuthorizationServer
    Signer
""".split()
# These are needed across modules, and promised to nobody.
INTERNAL = "Error.at AuthorizationServer.__call__ Request Client.secrets Client.list_exactly Snapshot.document".split()
INTERNAL += ["Unpack", "Client.list_afresh", "Client.read_afresh"]
# These are named in modules that do not import them at run time.
ONLY_FOR_TYPE_CHECKERS = {"ClientOptions": ClientOptions, **vars(mock_fields)}
SECTION_OF_LAYER = {"errors": "errors", "wire": "values", "config": "the hub", "hub": "the hub"}
WIDTH = 116


class Reference:
    def __init__(self):
        self.undocumented, self._todo, self._option_sets, self._aliases = [], [], [], {}
        packages = [mcpref, mcpref.auth, mcpref.skills, mcpref.snapshots, mcpref.check, mcpref.mock]
        self._seen = {id(getattr(package, name)) for package in packages for name in package.__all__}
        sections = {f"`mcpref`: {part}": [] for part in ("the client", "values", "errors", "the hub")}
        for package in packages:
            for name in package.__all__:
                sections.setdefault(_section(package, name), []).append(self._entry(name, getattr(package, name)))
        handed = [self._entry(kind.__name__, kind) for kind in self._todo]  # which grows while it is read
        sections["Types that are handed to you, and not exported"] = sorted(handed)
        sections["The keywords that `**options: Unpack[...]` stands for"] = list(map(self._keywords, self._option_sets))
        aliases = "\n".join(
            textwrap.fill(f"{name} = {value}", WIDTH, subsequent_indent=" " * 8)
            for name, value in sorted(self._aliases.items())
        )
        sections["Aliases that only shorten the signatures above"] = [aliases]
        blocks = [f"## {title}\n\n```text\n" + "\n\n".join(entries) + "\n```\n" for title, entries in sections.items()]
        self.text = "\n".join([HEAD, *blocks, "## Command line\n", _command_line()])

    def _entry(self, name, value):
        if inspect.isclass(value):
            lines = self._class(name, value)
        elif inspect.isfunction(value):
            lines = [self._signature(f"def {name}", value), *self._summary(name, value, 4)]
        else:
            kind = "str" if isinstance(value, str) else "Mapping[str, Fault]"
            lines = [f"{name}: {kind}"]
        return "\n".join(lines)

    def _class(self, name, kind):
        bases = [base.__name__ for base in kind.__bases__ if base not in (object, tuple) and not _is_hidden(base)]
        lines = [f"class {name}({', '.join(bases)}):".replace("()", ""), *self._summary(name, kind, 4)]
        # A base that is public has an entry of its own.
        own = [kind, *(base for base in kind.__mro__[1:] if _is_hidden(base))]
        is_for_a_mock = kind in (mcpref.mock.Tool, mcpref.mock.Resource, mcpref.mock.Prompt)
        made = name in MADE_BY_USERS or is_for_a_mock or issubclass(kind, Exception)
        if made and (maker := next((base for base in own if "__init__" in vars(base)), None)):
            lines.append(self._signature("    def __init__", maker.__init__, maker))
        fields = {key: (hint, base) for base in own[::-1] for key, hint in getattr(base, "__annotations__", {}).items()}
        if made and dataclasses.is_dataclass(kind):
            lines.append("    # Each of those is also an attribute.")
        elif dataclasses.is_dataclass(kind) or issubclass(kind, tuple):
            lines += [f"    {key}: {self._hint(*fields[key])}" for key in fields if key[0] != "_"]
        elif stored := _attributes(kind):
            lines += _wrap("# attributes: " + ", ".join(stored), 4)
        for key, member in [item for base in own for item in vars(base).items()]:
            function = getattr(member, "fget", None) or getattr(member, "__func__", member)
            public = (key[0] != "_" or key in ("__call__", "__enter__")) and f"{name}.{key}" not in INTERNAL
            if public and inspect.isfunction(function):
                if isinstance(member, property):
                    lines.append(f"    {key}: {self._hint(function.__annotations__['return'], function)}")
                else:
                    lines += ["    @classmethod"] * isinstance(member, classmethod)
                    lines.append(self._signature(f"    def {key}", function))
                if key != "__enter__":
                    lines += self._summary(f"{name}.{key}", function, 8)
        return lines

    def _keywords(self, kind):
        words = [f"{key}:~{hint.__forward_arg__.replace(' ', '~')}" for key, hint in kind.__annotations__.items()]
        return textwrap.fill(f"{kind.__name__}({', '.join(words)})", WIDTH, subsequent_indent=" " * 8).replace("~", " ")

    def _signature(self, head, function, owner=None):
        signature, words, starred = inspect.signature(function), [], False
        for each in signature.parameters.values():
            if each.name in ("self", "cls"):
                continue
            if each.kind is each.KEYWORD_ONLY and not starred:
                words.append("*")
            starred |= each.kind in (each.KEYWORD_ONLY, each.VAR_POSITIONAL)
            stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
            default = "" if each.default is each.empty else f" = {_default(each.default)}"
            words.append(f"{stars}{each.name}: {self._hint(each.annotation, owner or function)}{default}")
        returns = "" if owner else f" -> {self._hint(signature.return_annotation, function)}"
        text = f"{head}({', '.join(word.replace(' ', '~') for word in words)}){returns.replace(' ', '~')}"
        indent = " " * (len(head) - len(head.lstrip()) + 8)
        return textwrap.fill(text, WIDTH, subsequent_indent=indent, break_long_words=False).replace("~", " ")

    def _hint(self, hint, owner):
        """An annotation as it is written. The classes and aliases in it are noted, to be listed too."""
        text = getattr(hint, "__forward_arg__", hint).replace("'", '"')
        for word in sorted({*re.findall(r"\w+", text)} - {*INTERNAL}):
            value = getattr(sys.modules[owner.__module__], word, None) or ONLY_FOR_TYPE_CHECKERS.get(word)
            if typing.get_args(value):
                self._aliases[word] = _spell(value)
            elif inspect.isclass(value) and value.__module__.startswith("mcpref.") and id(value) not in self._seen:
                self._seen.add(id(value))
                (self._option_sets if issubclass(value, dict) else self._todo).append(value)
        return text

    def _summary(self, name, value, indent):
        doc = vars(value).get("__doc__") if inspect.isclass(value) else value.__doc__
        if not doc or doc.startswith(f"{name}("):  # the latter is made up by dataclasses
            self.undocumented.append(name)
        return _wrap("# " + " ".join(inspect.cleandoc(doc or "").partition("\n\n")[0].split()), indent)


def _is_hidden(base):
    """Whether a base's members are shown as those of its subclass."""
    return base.__name__[0] == "_" or base.__name__ in ("BaseClient", "Entry")


def _section(package, name):
    value = getattr(package, name)
    if package is not mcpref:
        return f"`{package.__name__}`"
    layer = getattr(value, "__module__", "mcpref.client").split(".")[1]
    return "`mcpref`: " + SECTION_OF_LAYER.get(layer, "the client")


def _attributes(kind):
    code = dis.get_instructions(kind.__init__) if "__init__" in vars(kind) else ()
    return sorted({step.argval for step in code if step.opname == "STORE_ATTR" and step.argval[0] != "_"})


def _default(value):
    if callable(value):
        return f"{value.__module__}.{value.__name__}"
    return "..." if repr(value) == "<factory>" else repr(value).replace("'", '"')


def _spell(hint):
    """A type, written the same way on every version of Python."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, list):
        return f"[{', '.join(map(_spell, hint))}]"
    if origin is typing.Union:
        return " | ".join(map(_spell, arguments))
    if origin is typing.Literal:
        return f"Literal[{', '.join(map(_default, arguments))}]"
    if origin:
        return origin.__name__ + _spell(list(arguments))
    named = {type(None): "None", typing.Any: "Any", ...: "..."}
    return named.get(hint) or getattr(hint, "__forward_arg__", None) or hint.__name__


def _wrap(comment, indent):
    return textwrap.wrap(comment, WIDTH, initial_indent=" " * indent, subsequent_indent=" " * indent + "# ")


def _command_line():
    def options(subcommand):
        with contextlib.redirect_stdout(io.StringIO()) as stdout:
            assert cli.main([subcommand, "--help"]) == 0
        shown = stdout.getvalue()
        heads = re.findall(r"(?m)^  (-\S.*?)(?:  |$)", shown)
        found = {option for head in heads for option in re.findall(r"(?:^|, )(--?[\w-]+)", head)}
        return found | {option for option in ("--trace", "--record") if option in shown}  # `mock` tells them in prose

    taken = {subcommand: options(subcommand) for subcommand in SUBCOMMANDS}
    everywhere = set.intersection(*taken.values())
    reaching = (taken["info"] & taken["check"]) - everywhere

    def shown(names):
        return " ".join(f"`{name}`" for name in sorted(names, key=lambda name: name.lstrip("-").lower()))

    lines = [
        f"[cli.md](cli.md) explains these. Every subcommand takes {shown(everywhere)}.",
        f"A subcommand that reaches a server takes {shown(reaching)}.",
        "\n| Subcommand | Reaches a server | Other options |\n|---|---|---|",
    ]
    for subcommand, names in taken.items():
        reaches = reaching <= names
        lines.append(
            f"| `{subcommand}` | {'yes' * reaches} | {shown(names - everywhere - (reaching if reaches else set()))} |"
        )
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(Reference().text, encoding="utf-8")
