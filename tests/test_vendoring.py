"""A vendored copy works under any name, in a zip, cut down to the core, and with no third-party package.

Each program runs in a new interpreter that cannot see the checkout.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

from mcpref.cli import main
from mcpref.cli.vendor import PARTS
from mcpref.mock import MockServer

SOURCE = Path(__file__).resolve().parents[1] / "mcpref"
# Named as plain folders, so that the .pth file of an editable install is not read.
PACKAGES = [sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]


def vendor(folder, name="mcpref", parts="all"):
    assert main(["vendor", str(folder.joinpath(*name.split("."))), "--with", parts]) == 0
    return folder


@pytest.fixture
def run(tmp_path):
    """Runs a program with only the standard library and `path` to import from. Returns its stdout and stderr."""

    def run(program, *path, **values):
        lines = [f"import sys; sys.path += {list(map(str, path))}", *(f"{k} = {v!r}" for k, v in values.items())]
        command = [sys.executable, "-I", "-S", "-c", "\n".join([*lines, textwrap.dedent(program)])]
        env = dict.fromkeys(["HOME", "USERPROFILE"], str(tmp_path))
        env |= {name: os.environ[name] for name in ("SYSTEMROOT", "PATH", "TEMP") if name in os.environ}
        done = subprocess.run(command, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout, done.stderr

    return run


EVERY_PART = """
    import importlib, pkgutil
    copy = importlib.import_module(name)
    for module in pkgutil.walk_packages(copy.__path__, name + "."):
        if not module.name.endswith(("__main__", "_posix" if sys.platform == "win32" else "_windows")):
            importlib.import_module(module.name)
    assert "mcpref" not in sys.modules

    with copy.mock.MockServer(transport="streamable_http") as web, copy.mock.MockServer(transport="sse") as old:
        servers = [
            copy.ServerConfig("local", command=copy.mock.MockServer().target),
            copy.ServerConfig("web", url=web.target),
            copy.ServerConfig("old", url=old.target),
        ]
        with copy.Hub(servers, strict=True) as hub:
            print(*(hub.call(server.name + "_echo", {"text": server.name}).text for server in servers))

    main = importlib.import_module(name + ".cli").main
    assert main(["call", "demo", "echo", "text=hello", "--record", "trace.jsonl"]) == 0
    assert main(["explain", "trace.jsonl"]) == 0
    assert main(["check", "demo", "--revision", "2026-07-28"]) == 0
    assert main(["vendor", "second", "--with", "all"]) == 0
"""


@pytest.mark.parametrize(("name", "zipped"), [("app._vendor.mcp_client", False), ("renamed", True)])
def test_every_part_works_under_any_name_and_from_a_zip(run, tmp_path, name, zipped):
    path = vendor(tmp_path / "a folder", name)
    package = path.joinpath(*name.split("."))
    manifest = (package / "mcpref-vendor.json").read_bytes()
    if not zipped:
        (package / "my_addition.py").touch()
    else:
        (package / "mcpref-vendor.json").unlink()  # The zipapp has none.
        folder, path = path, shutil.make_archive(tmp_path / "a zip", "zip", path)
        shutil.rmtree(folder)
    out, _ = run(EVERY_PART, path, *PACKAGES, name=name)
    assert out.startswith("local web old\nhello\n")
    assert "tools/call" in out
    assert (tmp_path / "second" / "mcpref-vendor.json").read_bytes() == manifest


def test_the_core_works_alone(run, tmp_path):
    program = """
        import core
        from core import *
        for target in targets:
            with connect(target) as client:
                print(client.transport, client.call_tool("add", {"a": 2, "b": 3}).structured)
        try:
            core.Hub
        except (ImportError, AttributeError) as error:
            print(error)
    """
    with MockServer(transport="streamable_http") as web, MockServer(transport="sse") as old:
        targets = [MockServer().target, web.target, old.target]
        out, err = run(program, vendor(tmp_path, "core", parts="core"), *PACKAGES, targets=targets)
    *calls, no_hub = out.splitlines()
    assert calls == [f"{transport} {{'sum': 5}}" for transport in ("stdio", "streamable_http", "sse")]
    assert "hub" in no_hub.lower() and err == ""


def test_the_mock_works_by_itself(run, tmp_path):
    shutil.copytree(SOURCE / "mock", tmp_path / "fake_servers")
    program = """
        import fake_servers, subprocess
        ping = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}\\n'
        print(subprocess.check_output(fake_servers.MockServer().target, input=ping, text=True))
    """
    assert '"result":{}' in run(program, tmp_path)[0].replace(" ", "")


def test_importing_loads_neither_third_party_packages_nor_later_folders(run, tmp_path):
    out, _ = run("import mcpref; print(*sys.modules)", vendor(tmp_path), *PACKAGES)
    unwanted = {"requests", "urllib3", "jsonschema", "yaml", "asyncio", *(f"mcpref.{folder}" for folder in PARTS)}
    assert "mcpref.client" in out.split() and not unwanted & set(out.split())


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """A copy for the tests below, which run with no third-party package at all."""
    return vendor(tmp_path_factory.mktemp("bare"))


def test_a_copy_refuses_to_vendor_over_itself(run, copy):
    program = "from mcpref.cli import main; print(*(main(['vendor', dest]) for dest in folders))"
    folders = [copy / "mcpref", copy / "mcpref" / "wire" / "inner", copy]
    out, err = run(program, copy, folders=list(map(str, folders)))
    assert out == "2 2 2\n" and err.count("which is being copied") == 3


def test_stdio_needs_no_package_and_warns_once_that_it_does_not_validate(run, copy):
    program = """
        import mcpref
        with mcpref.connect(mcpref.mock.MockServer().target) as client:
            print(client.call_tool("echo", {"text": "hi"}).text, client.call_tool("add", {"a": 2, "b": 3}).text)
    """
    out, err = run(program, copy)
    assert out.startswith("hi ") and "5" in out
    [warning] = err.splitlines()
    assert "not validated" in warning and "jsonschema" in warning


GOOD_THEN_BAD = """
    import mcpref
    with mcpref.connect(mcpref.mock.MockServer().target) as client:
        print(client.call_tool("echo", {"text": "hi"}).text, "jsonschema" in sys.modules)
        try:
            client.call_tool("echo", {"text": 1})
        except mcpref.Error as error:
            print(type(error).__name__)
"""


def test_jsonschema_is_loaded_only_for_a_value_that_may_be_wrong(run, copy):
    assert run(GOOD_THEN_BAD, copy, *PACKAGES) == ("hi False\nInvalidArguments\n", "")


def test_a_jsonschema_that_lacks_its_own_dependencies_leaves_the_verdict_to_the_server(run, copy, tmp_path):
    (tmp_path / "jsonschema.py").write_text("import rpds")
    out, err = run(GOOD_THEN_BAD, copy, tmp_path)
    assert out == "hi False\nToolError\n" and "not checked" in err and "rpds" in err


def test_a_json_config_needs_no_package_in_the_hub_and_on_the_command_line(run, copy):
    program = """
        import json, mcpref, mcpref.cli
        command, *args = mcpref.mock.MockServer().target
        with open("mcp.json", "w") as file:
            json.dump({"mcpServers": dict.fromkeys("ab", {"command": command, "args": args})}, file)
        with mcpref.Hub.from_file("mcp.json", strict=True) as hub:
            print(*(hub.call(name, {"text": name}).text for name in ("a_echo", "b_echo", "a_echo")))
        print("---", file=sys.stderr)
        sys.exit(mcpref.cli.main(["call", "b", "echo", "text=hello"]))
    """
    out, err = run(program, copy)
    assert out == "a_echo b_echo a_echo\nhello\n"
    assert [part.count("not validated") for part in err.split("---")] == [2, 1]  # once for each server


@pytest.mark.parametrize(
    ("statement", "package"),
    [
        ("mcpref.connect(command, validate='both').call_tool('echo', {'text': 'hi'})", "jsonschema"),
        ("mcpref.connect(command).call_tool('echo', {'text': 'hi'}, validate='in')", "jsonschema"),
        ("mcpref.Hub([config], policy={'validate': 'out'}).start().call('a_echo', {'text': 'hi'})", "jsonschema"),
        ("mcpref.connect(url)", "requests"),
        ("mcpref.Hub([mcpref.ServerConfig('web', url=url)], strict=True).start()", "requests"),
        ("mcpref.load_config('mcp.yaml')", "pyyaml"),
    ],
)
def test_what_is_missing_is_named_where_it_is_needed(run, copy, tmp_path, statement, package):
    (tmp_path / "mcp.yaml").write_text("mcpServers:\n  a:\n    command: server\n")
    program = f"""
        import mcpref
        config = mcpref.ServerConfig("a", command=command)
        try:
            {statement}
        except mcpref.ConfigError as error:
            print(error)
    """
    with MockServer() as local, MockServer(transport="streamable_http") as web:
        out, _ = run(program, copy, command=local.target, url=web.target)
        assert f"pip install {package}" in out
        assert "tools/call" not in [message.get("method") for message in local.received]
