"""Seeing through shells and wrappers to the program that a command line starts. Nothing is executed."""

import re
import shlex
from collections.abc import Sequence

from scanning.importers.entries import UnusableError
from scanning.importers.options import split_options
from scanning.importers.redaction import with_defaults
from scanning.secrets import looks_like_secret

MAX_COMMAND_LENGTH = 32_768

_ASSIGNMENT = re.compile(r"(?:\$env:)?([A-Za-z_]\w*)=(.*)", re.DOTALL)
_SEPARATOR = re.compile(r"[;&|\n]+")
_SYNTAX = re.compile(
    r"""(?P<quoted>"[^"]*"|'[^']*')|(?P<output>\$\((?:[^()]|\([^()]*\))*\)|`[^`\n]*`)"""
    r"""|(?<![^\s;&|])\#.*|[ \t][\d&]?>>?[ \t]?&?[^\s;&|"']+(?=[\s;&|]|$)|\\\n"""
)
_PATH_START = re.compile(r"(?:[A-Za-z]:|~|\.{1,2}|%[\w()]+%|\$\{[\w:]+\}|\$\w+)?[\\/]")
_SHELLS = {"sh", "bash", "zsh", "dash", "fish", "ash"}
_POWERSHELL_OPTIONS = r"(?i)-(ex\w*|ep|w|windowstyle|wd|workingdirectory|(in|out)putformat|version)"
# Each runs what follows its own options. The pattern matches those that take a value.
_PREFIXES = {
    **dict.fromkeys(("cross-env", "exec", "call", "nohup", "then", "else", "asdf exec", "direnv exec"), ""),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), "-[np]|--(name|prefix|cwd)"),
    **dict.fromkeys(("timeout", "gtimeout"), "-[sk]|--(signal|kill-after)"),
    "env": "-[uC]|--(unset|chdir)",
    "nvm exec": "",
    "volta run": "--(node|npm|pnpm|yarn|env)",
    "sudo": "-[ug]|--user",
    "wsl": "-[du]|--(distribution|user|cd|shell-type)",
}
# The operand that comes before the command, if one does.
_OWN_OPERAND = {
    **dict.fromkeys(("timeout", "gtimeout", "direnv exec"), ".*"),
    "nvm exec": r"v?\d[\d.]*|lts/.*|node|default|stable|system",
}
# Each runs what follows `--`, with secrets or a toolchain in its environment.
_RUNNERS = {"op", "doppler", "infisical", "dotenv", "dotenv-cli", "dotenvx", "aws-vault", "mise", "fnm"}
_LAUNCHER = re.compile(r"p?np[xm]|bunx?|yarn|deno|uvx?|pipx|docker|podman|nerdctl|finch|mcp-(remote|proxy)")
_INTERPRETER = re.compile(r"node|py|python[\d.]*|java|cmd|pwsh|powershell")
# What a script does around its server.
_HOUSEKEEPING = re.compile(
    r"echo|printf|exit|return|true|false|wait|sleep|pause|rem|cd|popd|rm|del|kill|trap|export|set|unset|source"
    r"|tee|cat|grep|sed|logger|deactivate|fi|done|[:.}]|write-(host|output|error)"
)


def program(executable: str) -> str:
    return re.sub(r"\.(exe|cmd|bat|ps1)$", "", re.split(r"[\\/]", executable)[-1].lower())


def is_known_program(executable: str) -> bool:
    name = program(executable)
    is_wrapper = name in _SHELLS | _RUNNERS or any(name == prefix.split()[0] for prefix in _PREFIXES)
    return is_wrapper or bool(_LAUNCHER.fullmatch(name) or _INTERPRETER.fullmatch(name))


def command_words(command: str, arguments: Sequence[str], environment: dict[str, str]) -> list[str]:
    """`command` is a program's path, which may hold spaces, or a whole command line."""
    if len(command) + sum(map(len, arguments)) + len(arguments) > MAX_COMMAND_LENGTH:
        raise UnusableError(f"Its command is longer than the limit of {MAX_COMMAND_LENGTH:,} characters.")
    if " " in (path := _leading_path(command)):
        return [path, *_words(command[len(path) :]), *arguments]
    if len(command.split()) == 1:
        return [command.strip("\"'"), *arguments]
    return [*script_words(command, environment), *arguments]


def script_words(script: str, environment: dict[str, str]) -> list[str]:
    """The command of a script that is the server. The variables that it sets go into `environment`."""
    return _server_command(_words(script), environment)


def unwrap(words: list[str], environment: dict[str, str]) -> list[str] | None:
    """What one wrapper runs, or None if the command is not a wrapper."""
    name, rest = program(with_defaults(words[0])), words[1:]
    if assignment := _ASSIGNMENT.fullmatch(words[0]):
        environment[assignment[1]] = assignment[2]
        return rest
    if rest and f"{name} {rest[0]}" in _PREFIXES:
        name, rest = f"{name} {rest[0]}", rest[1:]
    if name in _PREFIXES:
        return _after_prefix(name, rest, environment)
    if name in _RUNNERS and "--" in rest:
        return rest[rest.index("--") + 1 :]
    if name in _SHELLS:
        script = _after(r"-[a-z]*c", rest)
        return script_words(script[0], environment) if script else None
    if re.fullmatch(r"py|python[\d.]*", name):
        options, operands = split_options(rest, "-[XW]")
        return operands if ("-m", "") in options and operands[:1] in (["uv"], ["pipx"]) else None
    if name == "node" and rest and program(rest[0]) == "npx-cli.js":
        return ["npx", *rest[1:]]
    if re.fullmatch(r"cmd|%comspec%|\$\{?(env:)?comspec\}?", name):
        script = _after("/[ck]", rest)
    elif name in ("powershell", "pwsh"):
        script = _after("-c(ommand)?", rest)
        if not script and name == "powershell" and not _after(r"-(f|file|e|ec|enc\w*)", rest):
            script = split_options(rest, _POWERSHELL_OPTIONS)[1]
    else:
        return None
    return _script_or_words(script, environment) if script else None


def _after_prefix(name: str, words: list[str], environment: dict[str, str]) -> list[str]:
    options, rest = split_options(words[words[:1] == ["~"] :], _PREFIXES[name])
    for option, value in options:
        if option == "--env" and (assignment := _ASSIGNMENT.fullmatch(value)):
            environment[assignment[1]] = assignment[2]
    if rest and name in _OWN_OPERAND and re.fullmatch(_OWN_OPERAND[name], rest[0]):
        rest = rest[1:]
    return _script_or_words(rest, environment) if name == "wsl" or len(rest) == 1 else rest


def _leading_path(command: str) -> str:
    """The path that a command starts with. It runs on over a space if more of a path follows."""
    if not _PATH_START.match(command):
        return ""
    words, end = command.split(" ", 20)[:20], 0
    for at, word in enumerate(words):
        is_argument = re.match(r"""-\S|[/\\~.@$%"'#]|.*[=:;|\n]|&&""", word) or any(
            map(looks_like_secret, re.split(r"[\\/]", word)[:1])
        )
        if at and (is_argument or at - end > 3):
            break
        is_program = re.search(r"(?i)\.(exe|cmd|bat|ps1|sh)$", word)
        if is_program or re.search(r"[\\/]", word):
            end = at + 1
            if is_program or is_known_program(word):
                break
    return " ".join(words[:end])


def _after(marker: str, words: list[str]) -> list[str]:
    starts = (at + 1 for at, word in enumerate(words) if re.fullmatch(marker, word, re.IGNORECASE))
    return words[next(starts, len(words)) :]


def _script_or_words(words: list[str], environment: dict[str, str]) -> list[str]:
    if words and not _ASSIGNMENT.match(words[0]):
        words = command_words(words[0], words[1:], environment)
    elif len(words) == 1:
        return script_words(words[0], environment)
    return _server_command(words, environment)


def _plain(syntax: re.Match[str]) -> str:
    """Comments and redirections go, and a command's output is some variable's value."""
    if syntax["output"]:
        found = re.fullmatch(r"\W+(?:which|command -v) ([\w.-]+)\W", syntax["output"])
        return found[1] if found else "${OUTPUT}"
    return syntax["quoted"] or " "


def _words(text: str) -> list[str]:
    text = re.sub(r"(\$env:\w+) *= *", r"\1=", _SYNTAX.sub(_plain, text))
    lexer = shlex.shlex(text, posix=True, punctuation_chars=";&|\n")
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""  # a backslash is a Windows path's
    lexer.whitespace = " \t\r\u00a0"
    try:
        # An ampersand inside an unquoted URL joins its parameters.
        words: list[str] = []
        for word in lexer:
            if len(words) > 1 and words[-1] == "&" and re.match(r"https?://\S*\?", words[-2]):
                words[-2:] = [f"{words[-2]}&{word}"]
            else:
                words.append(word)
    except ValueError:
        raise UnusableError("Its command has a quote that is never closed.") from None
    return words


def _server_command(words: list[str], environment: dict[str, str]) -> list[str]:
    """The last statement that isn't housekeeping and, of a pipe or a fallback, the part with a launcher."""
    statements: list[list[list[str]]] = [[[]]]
    for word in words:
        if not _SEPARATOR.fullmatch(word):
            statements[-1][-1].append(word)
        elif "|" in word:
            statements[-1].append([])
        else:
            statements.append([[]])
    for at in reversed(range(len(statements))):
        commands = list(filter(_may_be_server, statements[at]))
        launchers = [each for each in commands if any(_LAUNCHER.fullmatch(program(word)) for word in each)]
        if len(launchers) > 1:
            raise UnusableError("Its script joins several launchers with | or ||. Keep only the server's.")
        if commands:
            earlier = (word for statement in statements[:at] for command in statement for word in command)
            environment.update((each[1], each[2]) for each in map(_ASSIGNMENT.fullmatch, earlier) if each)
            return (launchers or commands)[0]
    return next((statement[0] for statement in reversed(statements) if statement[0]), [])


def _may_be_server(command: list[str]) -> bool:
    first = next((word for word in command if not _ASSIGNMENT.fullmatch(word)), None)
    return first is not None and not _HOUSEKEEPING.fullmatch(program(first))
