"""`mcpref skills`: list a server's skills, show one, print one of its files, or save it.

- Listing and showing fetch no file.
- A name stands for a skill only if no other in the list has it. A URI is always exact, and need not be listed.
"""

from __future__ import annotations

import base64
import json

from ..client.client import Client
from ..errors import InvalidArguments
from ..masking import visible
from ..skills import Skill, VerificationError, get_skill, list_skills
from . import output, servers
from .output import Paint
from .parser import Args, Parser


def skills(cli: Parser) -> int:
    cli.add_server("one")
    cli.add_argument("skill", metavar="SKILL", nargs="?", help="show this skill: its name, or the URI of its SKILL.md")
    cli.add_argument("path", metavar="PATH", nargs="?", help="verify and print this file of it, such as SKILL.md")
    cli.add_argument("--save", metavar="DIR", help="verify all its files, and save them in a new directory below DIR")
    cli.add_argument("--allow-dynamic", action="store_true", help="print PATH even if the skill has no digests")
    cli.add_examples("docs", "docs refunds SKILL.md", "docs refunds --save saved", "-- mcpref mock --fixtures")
    args = cli.parse()
    if args.save is not None and (args.skill is None or args.path is not None):
        cli.error("--save takes one whole skill: give SKILL, and no PATH")
    if args.allow_dynamic and args.path is None:
        cli.error("--allow-dynamic goes with PATH")

    server = servers.one(args)
    client = server.connect(args)
    if args.skill is None:
        _list(args, list_skills(client, timeout=server.timeout))
        return 0
    skill = _find(client, args.skill, server.timeout)
    if args.save is not None:
        _save(args, skill, server.timeout)
    elif args.path is not None:
        _print_file(args, skill, server.timeout)
    else:
        _show(args, skill)
    return 0


def _find(client: Client, word: str, timeout: float) -> Skill:
    if "/" in word:
        return get_skill(client, word, timeout=timeout)
    listed = list_skills(client, timeout=timeout)
    uris = [skill.uri for skill in listed if skill.name == word]
    if len(uris) > 1:
        choices = client.secrets.excerpt(", ".join(uris), 1000)
        error = InvalidArguments(f"{len(uris)} skills are named {word!r}; give one of these URIs: {choices}")
        raise error.at(client.name, "find the skill")
    return servers.find(client, "skill", word, listed)


def _list(args: Args, listed: list[Skill]) -> None:
    if args.format == "json":
        return output.say_json([skill.raw for skill in listed])
    if not listed:
        return output.note("No skills are listed. The server may still have some, which you can ask for by URI.")
    rows = [
        (
            Paint(visible(skill.name), "bold"),
            visible(skill.uri),
            "dynamic" if skill.files is None else str(len(skill.files)),
            skill.description,
        )
        for skill in listed
    ]
    output.table(rows, header=("NAME", "URI", "FILES", "DESCRIPTION"), clip=True)


def _show(args: Args, skill: Skill) -> None:
    """All that a user would approve, with nothing that a model could read and a person could not."""
    if args.format == "json":
        return output.say_json(skill.raw)
    output.say(Paint(visible(skill.uri), "bold"), f" from {visible(skill.server)}")
    fields = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in skill.frontmatter.items()
    }
    output.table(((Paint(visible(key), "bold"), visible(text)) for key, text in fields.items()), indent="  ")
    output.say()
    if skill.files is None:
        return output.say("It is dynamic: the server lists no files, and gives no digests.")
    rows = [(visible(file.path), str(file.size), file.digest) for file in skill.files]
    output.table(rows, header=("FILE", "BYTES", "DIGEST"))


def _print_file(args: Args, skill: Skill, timeout: float) -> None:
    try:
        content = skill.read(args.path, allow_dynamic=args.allow_dynamic, timeout=timeout)
    except VerificationError as error:
        error.cause = error.cause.replace("allow_dynamic=True", "--allow-dynamic")
        raise
    try:
        answer = {"text": content.decode()}
    except UnicodeDecodeError:
        answer = {"blob": base64.b64encode(content).decode()}
    if args.format == "json":
        output.say_json(answer)
    elif "text" in answer:
        output.say_content(answer["text"], end="")
    else:
        raise InvalidArguments(f"{args.path!r} is not UTF-8 text; --json gives it in Base64, and --save DIR keeps it")


def _save(args: Args, skill: Skill, timeout: float) -> None:
    directory = skill.save(args.save, timeout=timeout)
    if args.format == "json":
        output.say_json({"directory": str(directory), "skill": skill.raw})
    else:
        output.say(str(directory))
