"""From a list of words to the one string that Windows takes as a command line.

A program splits that string again by the C runtime's rules, which `subprocess.list2cmdline` writes for. But a batch
file, such as npx.cmd, is run by cmd.exe, which first reads the string as shell syntax. It does so again where the file
passes its arguments on with `%*`. An escape with `^` would be used up by the first reading, so there is none here.

- Between quotes, `& | < > ^ ( )` are plain text in every reading.
- A quote inside an argument is doubled. cmd.exe sees the quotes close and open again, and the C runtime sees one quote.
- `%` is expanded even between quotes, and no way to write it works in both Microsoft's cmd.exe and Wine's. It is
  refused, as is what ends the line. The error gives an argument's position, never its text, which may be a secret.
"""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Mapping, Sequence
from subprocess import list2cmdline

from ..errors import ConfigError

# cmd.exe takes 8191 UTF-16 code units. A batch file needs room to put two paths of its own before the arguments.
_LONGEST_LINE = 8191 - 2 * 260
_BATCH_FILES = (".bat", ".cmd")
_RUNNABLE = (".com", ".exe", *_BATCH_FILES)

# /d skips the registry's AutoRun commands, which could print among the messages. /e:on gives `%*` its meaning, and
# /v:off leaves `!` without one. With /s, just the first and the last quote after /c are removed.
_SWITCHES = "/d /e:on /v:off /s /c"

_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z0-9_.:/\\@+-]+")
_LINE_ENDS = {"\n": "ends the command", "\r": "is dropped", "\x1a": "ends the command"}
# As in `a=1&b=2`. An operator that starts or ends a word, as in `2>nul`, or that is escaped, is meant as one.
_OPERATOR_INSIDE_WORD = re.compile(r"(?!\d?[&|<>]).*[^&|<>^][&|<>]+[^&|<>]")


def command_line(command: Sequence[str], env: Mapping[str, str], cwd: str | None) -> str:
    """The line that runs `command` for a child with this environment. Raises FileNotFoundError or ConfigError."""
    program, arguments = _find_program(command[0], env, cwd), command[1:]
    if program is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    if program.lower().endswith(_BATCH_FILES):
        if cwd is not None and os.path.abspath(cwd).startswith("\\\\"):
            raise ConfigError(
                f"a batch file cannot run in the network path {cwd!r}: cmd.exe would use the Windows directory in its "
                "place; map the share to a drive letter"
            )
        return _batch_command_line(program, arguments)
    if os.path.basename(program).lower() == "cmd.exe":
        return _shell_command_line(program, arguments, env, cwd)
    return list2cmdline([program, *arguments])


def _batch_command_line(path: str, arguments: Sequence[str]) -> str:
    """The line that has cmd.exe run the batch file with exactly these arguments."""
    if found := re.search(r"[%^]", path):
        raise ConfigError(f"the path of the batch file {path!r} has {found[0]!r}, which is syntax to cmd.exe")
    _refuse(_changed_characters(path), arguments, f"the batch file {os.path.basename(path)!r}")
    words = [word if _NEEDS_NO_QUOTES.fullmatch(word) else _quote(word) for word in arguments]
    script = " ".join([_quote(path), *words])
    return _within_limit(f'"{os.path.join(_system_directory(), "cmd.exe")}" {_SWITCHES} "{script}"')


def _changed_characters(path: str) -> dict[str, str]:
    """What would not get through this batch file, with what becomes of it. Quotes do not protect these."""
    with open(path, "rb") as file:
        text = file.read(65536).lower()
    effects = {**_LINE_ENDS, "%": "starts a variable"}
    if b"enabledelayedexpansion" in text:
        effects["!"] = "starts a variable under this file's delayed expansion"
    if any(b"%*" in line and re.search(rb"\bcall\s", line) for line in text.splitlines()):
        effects["^"] = "is doubled by this file's `call`"
    return effects


def _shell_command_line(shell: str, arguments: Sequence[str], env: Mapping[str, str], cwd: str | None) -> str:
    """`cmd /c PROGRAM ...` asks for the shell, so `%NAME%` and `&&` keep their meaning. But no argument is cut."""
    start = next((index + 1 for index, word in enumerate(arguments) if word.lower() == "/c"), len(arguments))
    script = arguments[start:]
    if len(script) < 2 or _find_program(script[0], env, cwd) is None:
        return list2cmdline([shell, *arguments])  # This is a script in one string, or a built-in command such as `set`.
    _refuse(_LINE_ENDS, arguments, "cmd")
    words = [_quote(word) if _would_be_cut(word) else word for word in script]
    return _within_limit(f'{list2cmdline([shell, *arguments[: start - 1]])} /s /c "{" ".join(words)}"')


def _would_be_cut(word: str) -> bool:
    return not word or bool(re.search(r'[\s"]', word) or _OPERATOR_INSIDE_WORD.match(word))


def _quote(word: str) -> str:
    # The C runtime halves a run of backslashes if a quote follows it, be it the closing one.
    word = re.sub(r'(\\+)("|\Z)?', lambda run: run[0] if run[2] is None else run[1] + run[0], word)
    return '"' + word.replace('"', '""') + '"'


def _refuse(effects: Mapping[str, str], arguments: Sequence[str], receiver: str) -> None:
    for position, argument in enumerate(arguments, 1):
        for character, effect in effects.items():
            if character in argument:
                raise ConfigError(
                    f"argument {position} of {receiver} has {character!r}, which {effect} in cmd.exe; "
                    "give the value in env or in a file, or run the program without cmd.exe"
                )


def _within_limit(line: str) -> str:
    length = len(line.encode("utf-16-le", "surrogatepass")) // 2
    if length > _LONGEST_LINE:
        raise ConfigError(
            f"the quoted command line has {length} characters, and the limit with cmd.exe is {_LONGEST_LINE}; "
            "give long values in a file, or run the program without cmd.exe"
        )
    return line


def _find_program(name: str, env: Mapping[str, str], cwd: str | None) -> str | None:
    """The full path of a program, as the child would see it. Windows itself would use our PATH, and add only `.exe`."""
    variables = {variable.upper(): value for variable, value in env.items()}
    directories = [""]
    if not os.path.dirname(name):
        # The working directory comes last, so that an npx.cmd in some project cannot stand in for the real one.
        on_path = [entry.strip('"') for entry in variables.get("PATH", "").split(";") if entry]
        directories = [*on_path, _system_directory(), ""]
    # PATHEXT also lists scripts, such as `.js`, which only a shell can start.
    extensions = [each for each in variables.get("PATHEXT", "").lower().split(";") if each in _RUNNABLE] or _RUNNABLE
    name = name.rstrip(". ")  # Windows ignores these, so `x.cmd.` is a batch file too.
    names = [name] if name.lower().endswith(_RUNNABLE) else [name + extension for extension in extensions]
    # The bare name is the last resort: beside npx.cmd there is an `npx`, which is for POSIX shells.
    for candidates in (names, [name]):
        for directory in directories:
            for candidate in candidates:
                path = os.path.abspath(os.path.join(cwd or "", directory, candidate))
                if os.path.isfile(path):
                    return path
    return None


def _system_directory() -> str:
    return os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")
