"""Taking the secrets out of what a client's config holds.

People put keys anywhere, under any name. So a header's, argument's or variable's value is kept only if it is
plainly a setting, and everything else becomes an input for the owner to fill in.
"""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import pairwise

from scanning.importers.entries import UnusableError
from scanning.jsonvalue import JsonObject
from scanning.packages.inputs import MAX_INPUTS
from scanning.remote import BadRemoteError, split_remote
from scanning.remote.headers import header_name
from scanning.secrets import (
    MASK,
    is_doubtful_option,
    is_issued_token,
    is_password_option,
    is_secret,
    is_secret_name,
    looks_like_secret,
)

MAX_NAME_LENGTH = 200
_LONGEST_SETTING = 1_000

# ${VAR}, ${env:VAR}, ${input:id}, ${VAR:-default}, {env:VAR}, $VAR and %VAR%
_REFERENCE = re.compile(
    r"(?:\$\{(?:\w+:(?!-))?|\{env:)(?P<braced>[\w.-]{1,100})(?::-(?P<default>[^{}]{0,2000}))?\}"
    r"|\$(?P<bare>[A-Z_][A-Z0-9_]{2,99})|%(?P<windows>(?![0-9A-F]{2})[A-Z_]\w{2,99})%"
)
_STAND_IN = "secret_00000000"  # for a secret that the file only refers to; it gets a real one's placeholder
_SETTING_HEADER = re.compile(
    r"(?i)(toolsets?|tools|read-?only|region|version|locale|language|environment|features?|mode|user-agent)$"
)
_SWITCH = re.compile(r"(?i)true|false|yes|no|on|off|[01]|debug|info|warn(ing)?|error|stdio|production")
_OF_THE_MACHINE = re.compile(
    r"(?i)PATH|HOME|SYSTEMROOT|APPDATA|PROGRAMFILES|TE?MP|(HTTPS?|NO)_PROXY|PYTHON(PATH|HOME)"
    r"|NODE_(PATH|OPTIONS|EXTRA_CA_CERTS)|(UV|PIP|NPM_CONFIG)_.*"
)
_FLAG = re.compile(r"--[A-Za-z][\w.-]{0,60}|-[A-Za-z]{1,3}|-[A-Z][A-Za-z]{1,20}|--")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{1,20}\d?|[A-Z]{1,4}|v?\d{1,5}|")
_LOCAL_PATH = re.compile(r"~|\.{1,2}$|\.{0,2}/|\.{1,2}\\|[A-Za-z]:[\\/]|\\\\|\$\{?(workspace|HOME|userHome)")
_SMALL_OR_PORT = re.compile(r"\d{1,3}|[3-9]0\d\d")


def public_name(name: str) -> str:
    """An entry's name or a program's. People name servers after their URL, key included."""
    name = name[: 10 * MAX_NAME_LENGTH]
    name = re.sub(r"\w{1,20}://\S+", lambda url: public_link(url[0]) or MASK, name)
    return name[:MAX_NAME_LENGTH]


def public_title(name: str) -> str:
    """What somebody called an entry, which may be a key that was pasted in the wrong place."""
    return re.sub(r"\S+", lambda word: MASK if is_issued_token(word[0]) else word[0], public_name(name))


def with_defaults(word: str) -> str:
    """`${VAR:-default}` as its default."""
    return _REFERENCE.sub(lambda reference: reference["default"] or reference[0], word)


def is_reference(word: str) -> bool:
    return _REFERENCE.match(word) is not None


def public_link(url: str) -> str | None:
    try:
        return str(split_remote({"url": url})[0]["url"])
    except BadRemoteError:
        return None


def public_remote(
    url: str, transport: str | None, headers: Iterable[JsonObject], **more: object
) -> JsonObject:
    """A server.json remote without its secrets. Raises UnusableError."""
    named = {header["name"].lower(): header for header in headers if _can_be_sent(header["name"])}
    if re.match(r"[^/]*//[^/?#]*@", url):  # a password in the URL becomes this header
        named.pop("authorization", None)
    try:
        remote, _ = split_remote({"type": transport, "url": url, "headers": list(named.values()), **more})
    except BadRemoteError as error:
        raise UnusableError(str(error)) from None
    return remote


def client_remote(
    url: str, transport: str | None, headers: Mapping[str, str], environment: Mapping[str, str]
) -> JsonObject:
    url = _resolve_url(url.strip(), environment)
    if url.startswith("{"):
        raise UnusableError("Its address comes from a variable. Put the URL itself in, and import it again.")
    return public_remote(url, transport, (_header(name.strip(), text) for name, text in headers.items()))


def public_environment(environment: Mapping[str, str]) -> list[JsonObject]:
    return [
        {"name": name, "value": value}
        if _SWITCH.fullmatch(value) and not is_secret_name(name)
        else {"name": name, "isRequired": True, "isSecret": True}
        for name, value in environment.items()
        if re.fullmatch(r"[A-Za-z_]\w{0,99}", name, re.ASCII) and not _OF_THE_MACHINE.fullmatch(name)
    ]


def secret_values(environment: Mapping[str, str]) -> set[str]:
    """What an entry itself calls a secret is one wherever it turns up, however ordinary a word it is."""
    return {
        value
        for name, value in environment.items()
        if is_secret_name(name) and value and not _SWITCH.fullmatch(value)
    }


def public_arguments(
    words: Sequence[str], *, keep_paths: bool = False, secrets: Container[str] = ()
) -> list[JsonObject]:
    """One positional argument a word, so that the command line stays as it was written."""
    if len(words) > MAX_INPUTS:
        raise UnusableError(f"It has more than the limit of {MAX_INPUTS} arguments.")
    arguments = []
    for index, (before, word) in enumerate(pairwise(["", *words]), 1):
        flag, equals, value = word.partition("=")
        is_password = is_secret_name(before) and re.fullmatch(r"-\w{4,}", word)
        if _FLAG.fullmatch(word) and not is_password and not looks_like_secret(word.lstrip("-")):
            arguments.append({"type": "positional", "value": word})
        elif (
            equals
            and (_FLAG.fullmatch(flag) or re.fullmatch(r"[A-Z_]{2,60}|[a-z_.-]{2,30}", flag))
            and value.strip("=")
            and not is_secret_name(before)
        ):
            arguments.append(_argument(f"{flag}=", flag, value, index, keep_paths, secrets))
        else:
            arguments.append(
                _argument("", before if _FLAG.fullmatch(before) else "", word, index, keep_paths, secrets)
            )
    return arguments


def may_be_secret(name: str, value: str) -> bool:
    """For a value that a publisher wrote down for others to read."""
    if len(value) > _LONGEST_SETTING:
        return True
    links = re.findall(r"\b\w{1,20}://\S+", value)
    pairs = re.findall(r"(?<![\w-])([\w-]{1,100})[\"']?\s?[=:]\s?[\"']?([^\s\"',;&{}]+)", value)
    return (
        is_secret(name, value)
        or is_password_option(name, value)
        or any(re.match(r"[^/]*//[^/?#]*@", link) for link in links)
        or any(link.startswith("http") and public_link(link) != link for link in links)
        or any(is_secret(*pair) for pair in pairs)
    )


def _argument(
    prefix: str, flag: str, value: str, index: int, keep_paths: bool, secrets: Container[str]
) -> JsonObject:
    is_announced = (
        is_secret_name(flag)
        or value in secrets
        or (is_doubtful_option(flag) and not _SWITCH.fullmatch(value) and not _SMALL_OR_PORT.fullmatch(value))
    )
    is_path = bool(_LOCAL_PATH.match(value))
    is_kept = keep_paths if is_path else _is_setting(value)
    if is_kept and not is_announced and not may_be_secret(flag, value):
        return {"type": "positional", "value": prefix + value}
    # A path is one developer's own, and would keep the same server on two machines from merging.
    name = f"{flag.lstrip('-') or ('path' if is_path else 'argument')}-{index}"
    spec = {"format": "filepath"} if is_path and not is_announced else {"isSecret": True}
    return {
        "type": "positional",
        "value": f"{prefix}{{{name}}}",
        "variables": {name: {"isRequired": True, **spec}},
    }


def _is_setting(value: str) -> bool:
    if len(value) > 200:
        return False
    return (value.startswith(("http://", "https://")) and "$" not in value) or all(
        map(_PLAIN_WORD.fullmatch, re.split(r"[-_/.,*]", value))
    )


def _header(name: str, value: str) -> JsonObject:
    is_plain = (
        len(value) <= _LONGEST_SETTING
        and value.isascii()
        and value.isprintable()
        and not re.search(r"[${%]", value)
    )
    if value and is_plain and _SETTING_HEADER.search(name) and not is_secret(name, value):
        return {"name": name, "value": value}
    return {"name": name, "isSecret": True}


def _can_be_sent(name: str) -> bool:
    """Configs also set Accept and Content-Type, which the transport does by itself."""
    try:
        header_name(name)
    except BadRemoteError:
        return False
    return not looks_like_secret(name) or name.lower().startswith("x-")


def _resolve_url(url: str, environment: Mapping[str, str]) -> str:
    def resolve(reference: re.Match[str]) -> str:
        name = reference["braced"] or reference["bare"] or reference["windows"]
        before = url[: reference.start()]
        parameter = re.search(r"[?&]([^?&=]+)=$", before)
        in_path = before.count("/") > 2 or "?" in before
        is_userinfo = not in_path and re.match(r"[^/]*@", url[reference.end() :])
        if is_userinfo or (
            in_path and (is_secret_name(name) or is_secret_name(parameter[1] if parameter else ""))
        ):
            return _STAND_IN
        return reference["default"] or (not in_path and environment.get(name)) or f"{{{name}}}"

    return _REFERENCE.sub(resolve, url) if len(url) < 10_000 else url
