"""The shape that docs/architecture.md describes."""

import ast
import functools
import graphlib
import re
from pathlib import Path

import pytest

from mcpref.cli.vendor import PACKAGES, PARTS

PACKAGE = Path(__file__).parent.parent / "mcpref"
LAYERS = "version errors limits optional masking markdown layout trace system wire transports protocol client".split()
LAYERS += "auth skills config snapshots hub recording check mock teach cli __main__".split()
FILES = [path.relative_to(PACKAGE) for path in sorted(PACKAGE.rglob("*.py")) if path != PACKAGE / "__init__.py"]

pytestmark = pytest.mark.xdist_group("layers")  # One worker parses the package for all these tests.


@functools.cache
def nodes(file):
    tree = ast.parse((PACKAGE / file).read_text(encoding="utf-8"))
    return [node for node in ast.walk(tree) if isinstance(node, (ast.Import, ast.ImportFrom, ast.Attribute, ast.Call))]


def imports(file):
    """Each import as (whether it is relative, its dotted parts from the package's root or from outside)."""
    for node in nodes(file):
        if isinstance(node, ast.Import):
            yield from ((False, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [
                *(file.parts[: -node.level] if node.level else ()),
                *(node.module.split(".") if node.module else ()),
            ]
            yield from ((bool(node.level), [*base, alias.name]) for alias in node.names)


def test_a_layer_imports_only_from_earlier_ones():
    for file in FILES:
        layer = file.parts[0].removesuffix(".py")
        allowed = ["mock"] if layer == "mock" else LAYERS[: LAYERS.index(layer) + 1]
        for relative, parts in imports(file):
            if relative:
                assert parts[0] in allowed, (file, parts)
            else:
                assert parts[0] not in ("mcpref", "asyncio", "mcp"), file
                assert layer != "mock" or parts[0] not in ("requests", "jsonschema", "yaml", "urllib3"), file


def test_only_negotiate_chooses_an_era():
    users = {str(file) for file in FILES for _, parts in imports(file) if parts[-1] in ("Legacy", "Modern")}
    assert {file for file in users if not file.startswith(("mock", "check"))} == {"protocol/negotiate.py"}


def imported_files(file):
    """The package's files that `file` imports, even inside a function or only for type checking."""
    for relative, parts in imports(file):
        for module in (parts, parts[:-1]) if relative else ():
            candidates = [Path(*module[:-1], f"{module[-1]}.py"), Path(*module, "__init__.py")] if module else []
            if found := [each for each in candidates if each in FILES]:
                yield found[0]
                break


def test_no_files_import_each_other_in_a_circle():
    order = graphlib.TopologicalSorter({file: set(imported_files(file)) for file in FILES})
    assert set(order.static_order()) == set(FILES)  # A circle raises CycleError, which lists it.


# The standard library's own spellings, and the one place where requests offers nothing public.
NOT_OURS = {"_exit", "_replace", "_asdict", "_content_consumed"}


def private_names_of_others(file):
    for node in nodes(file):
        if isinstance(node, ast.ImportFrom):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.Attribute) and node.attr.startswith("_"):
            names = [] if ast.unparse(node.value) in ("self", "cls", "super()") else [node.attr]
        elif isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("getattr", "setattr", "hasattr"):
            names = [str(getattr(node.args[1], "value", ""))]
        else:
            continue
        yield from (f"line {node.lineno}: {name}" for name in set(names) - NOT_OURS if re.match(r"_[^_]", name))


def test_no_private_name_of_another_object_is_used():
    assert [f"{file}, {use}" for file in FILES for use in private_names_of_others(file)] == []


def test_the_tables_of_vendor_say_what_the_source_imports():
    needs = {part: set() for part in PARTS}
    packages = {}
    for path in PACKAGE.rglob("*.py"):
        steps, text = path.relative_to(PACKAGE).parts, path.read_text(encoding="utf-8")
        part = steps[0] if steps[0] in PARTS else "core"
        for arguments in re.findall(r'\bneed\(("\w+"[^\n]*?), f?"', text):
            for module in set(re.findall(r'"(\w+)"', arguments)) - {"tomllib"}:
                packages.setdefault({"yaml": "pyyaml", "urllib3": "requests"}.get(module, module), set()).add(part)
        if part == "core":  # The test of layers keeps it from importing any part.
            continue
        for dots, module, names in re.findall(r"(?m)^ *from (\.+)(\w*)\S* import (.*)", text):
            if len(dots) == len(steps):  # It starts at the package's root.
                found = [module] if module else [alias.name for alias in ast.parse(f"import {names}").body[0].names]
                assert all((PACKAGE / name).is_dir() or (PACKAGE / f"{name}.py").is_file() for name in found), path
                needs[part] |= set(found) & set(PARTS) - {part}
    assert needs == {name: set(part.imports) for name, part in PARTS.items()}
    order = list(PARTS)
    assert all(order.index(needed) < order.index(part) for part in needs for needed in needs[part])
    assert set(packages) == set(PACKAGES)
    for package, users in packages.items():  # A part need not repeat a package of the core, or of a part that it needs.
        listed = set(PACKAGES[package])
        assert listed <= users, package
        assert "core" in listed or all(listed & {user, *needs[user]} for user in users), package
