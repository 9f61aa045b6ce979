"""The Skills extension against the official Python SDK, which reads the frontmatter with a parser of its own."""

from contextlib import contextmanager

import pytest

import mcpref
from conformance.interop import peers, toolchain
from mcpref.check import run
from mcpref.skills import get_skill, list_skills

PACKAGES = ["mcp[skills]==2.4.1"]
TYPED = """\ufeff---
name: refunds
description: >-
  Refund an order.
  Use when: asked.
released: 2026-01-05
reviewed: no
limits: [010, 0o17, 1e3, 1.10, 1:30, ~, TRUE]
on: {1: été}  # a comment
---
See [the policy](references/the%20policy.md).
"""
FILES = {
    "acme/refunds/SKILL.md": TYPED.replace("\n", "\r\n").encode(),
    "acme/refunds/references/the policy.md": "Always, up to 100 €.\n".encode(),
    "acme/refunds/assets/50%+é#1.bin": bytes(range(256)),
    "acme/refunds/empty.txt": b"",
    "acme/refunds/appeals/SKILL.md": b"---\nname: appeals\ndescription: Hear an appeal.\n---\n",
    "old/refunds/SKILL.md": b"---\nname: refunds\ndescription: Refund as we used to.\n---\n",
}

pytestmark = [pytest.mark.timeout(600), pytest.mark.parametrize("transport", ["stdio", "streamable_http"])]


@contextmanager
def sdk_server(transport, folder):
    for path, content in FILES.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    python = toolchain.environment("mcp-skills-2.4.1", PACKAGES)
    command = [python, str(peers.HERE / "sdk_skills_server.py"), transport, str(folder)]
    if transport == "stdio":
        yield command
    else:
        with peers.listening(command) as port:
            yield f"http://127.0.0.1:{port}/mcp"


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_saved_skill_is_the_folder_that_was_served(transport, tmp_path):
    with sdk_server(transport, tmp_path / "served") as target, mcpref.connect(target) as client:
        skills = list_skills(client)
        assert sorted(skill.name for skill in skills) == ["appeals", "refunds", "refunds"]
        for skill in skills:
            assert get_skill(client, skill.uri) == skill
            served = tmp_path / "served" / skill.uri.removeprefix("skill://")
            assert files_in(skill.save(tmp_path / "saved")) == files_in(served.parent)
        refunds = get_skill(client, "skill://acme/refunds/SKILL.md")
        assert refunds.frontmatter["limits"] == [10, 15, 1000, 1.1, "1:30", None, True]
        assert refunds.read("references/the%20policy.md") == FILES["acme/refunds/references/the policy.md"]
        with pytest.raises(mcpref.RemoteError) as caught:
            get_skill(client, "skill://acme/missing/SKILL.md")
        assert caught.value.code == -32602


def test_the_checker_finds_no_fault_in_its_skills(transport, tmp_path):
    with sdk_server(transport, tmp_path) as target:
        report = run(target)
    assert not [each.id for each in report.findings if each.status in ("fail", "error")], report.render()
    assert [each for each in report.findings if each.id.startswith("skills.") and each.status == "pass"]
