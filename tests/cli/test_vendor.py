"""`mcpref vendor`: what it copies, and what it refuses to touch. tests/test_vendoring.py runs the copies."""

import hashlib
import json
import os
import py_compile
import random
import re
import shutil
from pathlib import Path

import pytest

import mcpref
from mcpref.cli.vendor import PACKAGES, PARTS

SOURCE = Path(mcpref.__file__).parent
MANIFEST = "mcpref-vendor.json"
COPY = Path("copy")


def tree(folder):
    """Every file below `folder` with its bytes, and every folder with None."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }


def parts_in(folder):
    return [part for part in PARTS if (folder / part).exists()]


def change_manifest(**members):
    document = json.loads((COPY / MANIFEST).read_bytes())
    document["files"] += members.pop("more_files", [])
    (COPY / MANIFEST).write_text(json.dumps({**document, **members}))


def entry(name, content):
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def make_older():
    """Turn the copy into one that an earlier release wrote: one file differs, one is missing, and two are extra."""
    files = {"version.py": b'__version__ = "0.0.1"\n', "gone.py": b"", "wire/old/__init__.py": b"OLD = 1\n"}
    (COPY / "limits.py").unlink()
    (COPY / "wire/old").mkdir()
    for name, content in files.items():
        (COPY / name).write_bytes(content)
    listed = json.loads((COPY / MANIFEST).read_bytes())["files"]
    kept = [line for line in listed if not line.endswith(("  version.py", "  limits.py"))]
    change_manifest(mcpref="0.0.1", files=kept + [entry(*file) for file in files.items()])


def link(path, target):
    try:
        path.symlink_to(target.resolve(), target_is_directory=target.is_dir())
    except OSError as error:
        pytest.skip(f"this account cannot make symbolic links: {error}")
    if not path.is_symlink():
        pytest.skip("Wine makes no symbolic links")


@pytest.fixture
def vendor(run):
    def vendor(*words):
        code, out, err = run("vendor", COPY, "--json", *words)
        assert (code, err) == (0, "")
        return json.loads(out)

    return vendor


@pytest.fixture
def refused(run):
    """The message of a command that must be refused, and must change nothing here."""

    def refused(*words, dest=COPY):
        before = tree(".")
        code, out, err = run("vendor", dest, *words)
        assert (code, out) == (2, "") and tree(".") == before
        return err

    return refused


def test_all_is_the_whole_package_with_a_manifest(vendor):
    report = vendor("--with", "all")
    source = {name: data for name, data in tree(SOURCE).items() if data is not None and "__pycache__" not in name}
    source = {name: data.replace(b"\r\n", b"\n") for name, data in source.items()}
    copied = {name: data for name, data in tree(COPY).items() if data is not None}
    assert json.loads(copied.pop(MANIFEST)) == {
        "version": 1,
        "mcpref": mcpref.__version__,
        "parts": list(PARTS),
        "files": [entry(name, source[name]) for name in sorted(source)],
    }
    assert copied == source and report["written"] == sorted(source)


def test_the_default_is_the_core(vendor):
    report = vendor()
    assert parts_in(COPY) == report["parts"] == [] and not (COPY / "__main__.py").exists()
    assert (COPY / "py.typed").exists() and (COPY / "client/client.py").exists()
    assert list(report["packages"]) == ["requests", "jsonschema"]
    assert (report["module"], Path(report["search_path"])) == ("copy", Path.cwd())


def test_it_says_what_came_along_what_to_import_and_what_to_install(run):
    Path("src/app").mkdir(parents=True)
    Path("src/app/__init__.py").touch()
    code, out, err = run("--with", "mock", "vendor", "src/app/_vendor/mcp_client/", "--with", "hub, auth")
    assert (code, err) == (0, "")
    assert parts_in(Path("src/app/_vendor/mcp_client")) == ["auth", "config", "snapshots", "hub", "mock"]
    assert f"mcpref {mcpref.__version__}" in out and "config is needed by hub" in out and "auth is needed" not in out
    assert "from app._vendor import mcp_client" in out and f"{Path('src').resolve()} on sys.path" in out
    assert all(package in out for package in PACKAGES)


def test_a_rerun_keeps_the_parts_and_writes_only_what_is_missing(vendor):
    vendor("--with", "config")
    (COPY / "config/__init__.py").unlink()
    report = vendor()
    assert (report["parts"], report["written"], report["removed"]) == (["auth", "config"], ["config/__init__.py"], [])


def test_an_upgrade_gives_what_a_new_copy_has_and_keeps_other_files(vendor):
    vendor()
    (COPY / "wire/notes.txt").write_text("mine")
    new = tree(COPY)
    make_older()
    py_compile.compile(COPY / "version.py", COPY / "__pycache__/version.cpython-39.pyc")
    report = vendor()
    assert tree(COPY) == new and report["previous_version"] == "0.0.1"
    assert (report["written"], report["removed"]) == (["limits.py", "version.py"], ["gone.py", "wire/old/__init__.py"])


def test_a_removed_part_leaves_no_bytecode_and_no_folder(run, vendor):
    vendor()
    core = tree(COPY)
    vendor("--with", "recording")
    source = COPY / "recording/__init__.py"
    for bytecode in ("__init__.pyc", "__pycache__/__init__.cpython-39.pyc", "__pycache__/__init__.pypy39.opt-1.pyc"):
        py_compile.compile(source, source.parent / bytecode)
    code, out, err = run("vendor", COPY, "--with", "core")
    assert (code, err) == (0, "") and re.search(r"removed +recording", out)
    assert tree(COPY) == core


def test_a_removed_part_leaves_the_users_file_and_says_so(run, vendor):
    vendor("--with", "recording")
    (COPY / "recording/mine.py").write_bytes(b"mine")
    code, _, err = run("vendor", COPY, "--with", "core")
    assert code == 0 and "recording stays" in err and tree(COPY / "recording") == {"mine.py": b"mine"}


def test_crlf_line_ends_are_no_edit(vendor):
    vendor("--with", "recording")
    for path in [COPY / MANIFEST, *COPY.rglob("*.py")]:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    before = tree(COPY)
    assert vendor()["written"] == [] and tree(COPY) == before
    assert vendor("--with", "core")["removed_parts"] == ["recording"] and parts_in(COPY) == []


def test_edited_and_foreign_files_are_all_named_and_can_be_deleted(vendor, refused):
    vendor("--with", "recording")
    (COPY / "auth").mkdir()
    in_the_way = ["auth/store.py", "errors.py", "recording/tap.py"]
    for name in in_the_way:
        with open(COPY / name, "a") as file:
            file.write("# mine\n")
    assert [line.strip() for line in refused("--with", "auth").splitlines()[1:]] == [
        "auth/store.py was not written by vendor",
        "errors.py has been edited",
        "recording/tap.py has been edited",
        "Keep what you need from them elsewhere, delete them, and run the command again.",
    ]
    for name in in_the_way:
        (COPY / name).unlink()
    vendor("--with", "auth")
    assert parts_in(COPY) == ["auth"]


def test_a_file_that_only_looks_like_bytecode_or_a_draft_of_ours_stays(vendor, refused):
    COPY.mkdir()
    for name in ("limits.pyc", ".mcpref-vendor-notes.tmp"):
        (COPY / name).write_bytes(b"mine")
    assert "limits.pyc was not written by vendor" in refused()
    (COPY / "limits.pyc").unlink()
    vendor()
    assert (COPY / ".mcpref-vendor-notes.tmp").read_bytes() == b"mine"


def test_a_copy_without_a_manifest_is_foreign(vendor, refused):
    vendor()
    (COPY / MANIFEST).unlink()
    message = refused()
    assert "__init__.py was not written by vendor" in message and re.search(r"and \d+ more\n.*of its own", message)


def test_a_file_for_a_folder_and_a_folder_for_a_file(refused):
    (COPY / "errors.py").mkdir(parents=True)
    (COPY / "wire").touch()
    assert "errors.py is not a file\n  wire is not a folder\n" in refused()


@pytest.mark.parametrize("name", ["errors.py", "wire", "recording", MANIFEST])
def test_a_link_in_the_copy_is_not_followed(vendor, refused, name):
    vendor("--with", "recording")
    link(COPY / name, (COPY / name).rename("outside"))
    assert f"{name} is a link" in refused("--with", "core")


def test_bytecode_behind_a_link_stays_and_dest_may_be_a_link(vendor):
    for folder in ("real", "cache"):
        Path(folder).mkdir()
    link(COPY, Path("real"))
    vendor()
    make_older()
    Path("cache/gone.cpython-39.pyc").touch()
    link(COPY / "__pycache__", Path("cache"))
    assert "gone.py" in vendor()["removed"]
    assert tree("cache") == {"gone.cpython-39.pyc": b""} and COPY.is_symlink()


def test_a_manifest_never_leads_outside(refused):
    Path("outside.py").touch()
    (COPY / "a").mkdir(parents=True)
    names = ["../outside.py", "a/../../outside.py", "..\\outside.py", "C:outside.py", Path("outside.py").resolve(), ""]
    for name in names:
        (COPY / MANIFEST).write_text(json.dumps({"version": 1, "parts": [], "files": [entry(name, b"")]}))
        assert "a path inside the folder" in refused()

    choose = random.Random(1).choices
    for _ in range(20):
        steps = choose(["a", "", ".", ".. ", "a/.."], k=2) + ["..", "outside.py"]
        name = "".join(step + separator for step, separator in zip(steps, [*choose("/\\", k=3), ""]))
        (COPY / MANIFEST).write_text(json.dumps({"version": 1, "parts": [], "files": [entry(name, b"")]}))
        assert "a path inside the folder" in refused()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "not JSON"),
        (b"<<<<<<< HEAD\n", "restore it"),
        (b"\xff\x00\xfe", "not JSON"),
        pytest.param(b"[" * 100_000, "not JSON", id="deep"),
        (b"[]", "lacks its version"),
        (b'{"version": 1, "parts": [], "files": {}}', "lacks its version"),
        (b'{"version": 1, "parts": [], "files": [7]}', "'7' is not a digest"),
        (b'{"version": 2}', "newer mcpref"),
        (b'{"version": 1, "parts": ["future"], "files": []}', "unknown part 'future'; --with takes"),
    ],
)
def test_a_manifest_that_is_not_understood(refused, text, message):
    COPY.mkdir()
    (COPY / MANIFEST).write_bytes(text)
    err = refused()
    assert MANIFEST in err and message in err


# The run below writes the manifest, two files, and the manifest again.
@pytest.mark.parametrize(("steps", "error"), [(0, OSError), (1, KeyboardInterrupt), (2, OSError), (3, OSError)])
def test_an_interrupted_upgrade_can_be_rerun(run, vendor, monkeypatch, steps, error):
    vendor()
    new = tree(COPY)
    make_older()
    allowed = iter([os.replace] * steps)

    def fail(*_):
        raise error("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", lambda *paths: next(allowed, fail)(*paths))
        code, _, err = run("vendor", COPY)
    assert (code, "run the command again" in err) == ((1, True) if error is OSError else (130, False))
    assert json.loads((COPY / MANIFEST).read_bytes())["mcpref"] == (None if steps else "0.0.1")
    (COPY / ".mcpref-vendor-0123456789ab.tmp").write_text("what a kill leaves")
    vendor()
    assert tree(COPY) == new


def test_an_interrupted_first_run_can_be_followed_by_one_with_other_parts(run, vendor, monkeypatch):
    replace = os.replace

    def stop_after_auth(draft, path):
        if Path(path).parent.name == "client":
            raise KeyboardInterrupt
        replace(draft, path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", stop_after_auth)
        assert run("vendor", COPY, "--with", "auth,mock").code == 130
    assert parts_in(COPY) == ["auth"]
    vendor("--with", "core")
    interrupted = tree(COPY)
    shutil.rmtree(COPY)
    vendor()
    assert interrupted == tree(COPY)


@pytest.mark.parametrize(
    ("dest", "message"),
    [
        ("", "DEST is empty"),
        ("file", "file is not a folder"),
        ("file/below", "file is not a folder"),
        ("mcp-client", "cannot import a folder named 'mcp-client'"),
        ("mcp.client", "cannot import"),
        ("3rd", "cannot import"),
        ("lib/class", "cannot import"),
    ],
)
def test_a_dest_that_cannot_be_a_package(refused, dest, message):
    Path("file").touch()
    assert message in refused(dest=dest)


def test_an_unknown_part(refused):
    assert "did you mean 'snapshots'?" in refused("--with", "hub,snapshot")
    assert "--with takes core, auth, " in refused("--with", "")
