"""The shape that docs/architecture.md describes."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "mcpref"
LAYERS = "version errors limits optional masking trace system wire transports protocol client".split()
LAYERS += "auth config hub recording check mock teach cli __main__".split()
FILES = [path.relative_to(PACKAGE) for path in sorted(PACKAGE.rglob("*.py")) if path != PACKAGE / "__init__.py"]


def imports(file):
    """Each import as (whether it is relative, its dotted parts from the package's root or from outside)."""
    for node in ast.walk(ast.parse((PACKAGE / file).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((False, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [
                *(file.parts[: -node.level] if node.level else ()),
                *(node.module.split(".") if node.module else ()),
            ]
            yield from ((bool(node.level), [*base, alias.name]) for alias in node.names)


@pytest.mark.parametrize("file", FILES, ids=str)
def test_a_layer_imports_only_from_earlier_ones(file):
    layer = file.parts[0].removesuffix(".py")
    allowed = ["mock"] if layer == "mock" else LAYERS[: LAYERS.index(layer) + 1]
    for relative, parts in imports(file):
        if relative:
            assert parts[0] in allowed, ".".join(parts)
        else:
            assert parts[0] not in ("mcpref", "asyncio", "mcp")
            assert layer != "mock" or parts[0] not in ("requests", "jsonschema", "yaml", "urllib3")


def test_only_negotiate_chooses_an_era():
    users = {str(file) for file in FILES for _, parts in imports(file) if parts[-1] in ("Legacy", "Modern")}
    assert {file for file in users if not file.startswith(("mock", "check"))} == {"protocol/negotiate.py"}
