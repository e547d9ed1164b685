"""A package's arguments and variables: secrets are taken out, and values are put back in."""

import re
from collections.abc import Mapping

from scanning.jsonvalue import Json, JsonObject
from scanning.packages.records import BadPackageError
from scanning.remote.inputs import MAX_VALUE_LENGTH, PLACEHOLDER, checked_variables, declaration, substitute
from scanning.secrets import Secrets, is_password_option, is_secret, is_secret_name

MAX_INPUTS = 100

_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")
_FLAG = re.compile(r"-{0,2}[A-Za-z0-9][\w.:-]{0,99}")
# These make a runtime or an installer load code that is not in the lock.
_LOADS_CODE = re.compile(
    r"(?i)(LD|DYLD|NPM_CONFIG|UV|PIP)_.*|PATH|BASH_ENV|GCONV_PATH|NODE_(OPTIONS|PATH)"
    r"|PYTHON(PATH|HOME|STARTUP|USERBASE|PLATLIBDIR|PYCACHEPREFIX)"
)
_TEMPLATE = re.compile(r"\$\{(?:env:|input:)?([A-Za-z_][\w.-]{0,63})\}|^\{([A-Za-z_]{1,64})\}$")
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s:@]*:(?P<value>[^/\s]+)(?=@)")
_ASSIGNMENT = re.compile(r"(?:^|[?&;])(?P<name>[\w.-]{1,100})=(?P<value>[^&;]+)")
_HEADER = re.compile(r"(?P<name>[\w-]{1,100}):(?!//) ?(?P<value>.+)")
_URL = re.compile(r"[a-z][a-z0-9+.-]{0,30}://")
_PLAIN = re.compile(r"(?i)true|false|yes|no|on|off|[01]|(?:~|\.{1,2})?(?:/[\w. @-]+)+/?")
_STAND_INS = {"filepath": "/tmp", "number": "1", "boolean": "false"}


def listed(inputs: Json, key: str) -> list[JsonObject]:
    """An array of inputs, in which bare text counts as a positional argument."""
    inputs = [] if inputs is None else inputs
    if not isinstance(inputs, list) or not all(isinstance(each, dict | str) for each in inputs):
        raise BadPackageError(f'"{key}" must be an array of objects.')
    if len(inputs) > MAX_INPUTS:
        raise BadPackageError(f'"{key}" can have at most {MAX_INPUTS} entries.')
    return [{"value": each} if isinstance(each, str) else each for each in inputs]


def given(spec: JsonObject) -> str | None:
    value = spec.get("default") if spec.get("value") is None else spec["value"]
    if isinstance(value, bool | int | float):
        return str(value).lower()
    if value is not None and not (
        isinstance(value, str)
        and len(value) <= MAX_VALUE_LENGTH
        and not re.search("[\0\ud800-\udfff]", value)
    ):
        raise BadPackageError(
            f"An argument's or variable's value is text of at most {MAX_VALUE_LENGTH:,} characters, "
            "with no NUL."
        )
    return value


def split_variables(inputs: Json, secrets: Secrets) -> list[JsonObject]:
    public: dict[str, JsonObject] = {}
    for spec in listed(inputs, "environmentVariables"):
        name = spec.get("name")
        if not isinstance(name, str) or not _VARIABLE_NAME.fullmatch(name := name.strip()):
            raise BadPackageError('Each environment variable needs a "name" of letters, digits and _.')
        if _LOADS_CODE.fullmatch(name):
            raise BadPackageError(f"{name} can load code from outside the pinned tree. Remove it.")
        if name in public:
            raise BadPackageError(f"The variable {name} is given twice.")
        entry = _split(spec, name, secrets)
        if entry.get("value") == f"{{{name}}}" and "variables" in entry:  # the variable is its own input
            entry = entry["variables"][name]
        public[name] = {"name": name, **entry}
    return list(public.values())


def split_arguments(inputs: list[JsonObject], secrets: Secrets) -> list[JsonObject]:
    public, flag = [], ""
    for position, spec in enumerate(inputs, 1):
        entry: JsonObject = {"type": "positional"}
        if spec.get("type") == "named" or (spec.get("type") is None and "name" in spec):
            name = spec.get("name")
            if not isinstance(name, str) or not _FLAG.fullmatch(name):
                raise BadPackageError('A named argument needs a "name" such as --port, without its value.')
            entry, flag = {"type": "named", "name": name}, name
        hint = spec.get("valueHint") if isinstance(spec.get("valueHint"), str) else ""
        label = re.sub(r"[^\w.-]+", "_", flag.lstrip("-") or str(hint))[:64] or f"argument{position}"
        value = given(spec)
        if value is None and (entry["type"] == "positional" or _takes_value(spec)):
            spec = {"value": f"{{{label}}}", "variables": {label: {"isRequired": False} | spec}}
        elif value and value.startswith("--") and entry["type"] == "positional":
            label = f"argument{position}"  # an option, not the value of the one before
        if "value" in spec or value is not None:
            entry |= _split(spec, label, secrets)
        elif spec.get("isRequired") is False:
            continue  # a switch that is offered, and not chosen
        public.append(entry)
        word = str(entry.get("value", entry.get("name", "")))
        flag = word if word.startswith("-") and _FLAG.fullmatch(word) else ""
    return public


def _takes_value(spec: JsonObject) -> bool:
    has_hints = any(spec.get(key) for key in ("valueHint", "isSecret", "choices", "placeholder"))
    return has_hints or spec.get("format") in ("string", "number", "filepath")


def _declared(spec: JsonObject, name: str, *, required: bool) -> JsonObject:
    secret = spec.get("isSecret") is not False and is_secret_name(name)
    public = declaration({"isRequired": required} | spec, is_secret=secret)
    return public | ({"format": spec["format"]} if spec.get("format") in tuple(_STAND_INS) else {})


def _split(spec: JsonObject, label: str, secrets: Secrets) -> JsonObject:
    """One input, with its plain variables filled in and a placeholder for each secret."""
    text = given(spec)
    if text is None:
        return _declared(spec, label, required=False)
    declared = dict(checked_variables(spec.get("variables")))
    for match in _TEMPLATE.finditer(text):
        declared.setdefault(match[1] or match[2], {"isSecret": spec.get("isSecret") or is_secret_name(label)})
    text = _TEMPLATE.sub(lambda match: f"{{{match[1] or match[2]}}}", text)
    variables: JsonObject = {}

    def hide(name: str, value: str, about: JsonObject) -> str:
        while secrets.variables.setdefault(name, value) != value:
            name += "_"
        variables[name] = declaration(about | {"isRequired": True}, is_secret=True)
        return f"{{{name}}}"

    def fill(match: re.Match[str]) -> str:
        name = match[1]
        if name not in declared:
            return match[0]
        if (value := given(declared[name])) is None:
            variables[name] = _declared(declared[name], name, required=True)
            return match[0]
        return hide(name, value, declared[name]) if _is_secret(declared[name], name, value) else value

    def is_open(value: str) -> bool:
        return any(name in variables for name in PLACEHOLDER.findall(value))

    def hide_part(match: re.Match[str]) -> str:
        name, value = match.groupdict().get("name", "password").lstrip("-"), match["value"]
        if is_open(value) or not ("name" not in match.groupdict() or _is_secret({}, name, value)):
            return match[0]
        return match[0].removesuffix(value) + hide(name or label, value, {})

    text = PLACEHOLDER.sub(fill, text)
    if text and not variables and spec.get("isSecret") is True:
        text = hide(label, text, spec)
    text = _URL_PASSWORD.sub(hide_part, text)
    if text and not variables and spec.get("isSecret") is None and _is_secret({}, label, text, shape=False):
        text = hide(label, text, spec)
    if spec.get("isSecret") is not False:
        text = _ASSIGNMENT.sub(hide_part, text)
        if header := _HEADER.fullmatch(text):
            text = hide_part(header)
        if _is_secret({}, "", substitute(text, dict.fromkeys(variables, " "))) or _holds_json_secret(text):
            if any(name not in secrets.variables for name in variables):
                raise BadPackageError("A value holds both a placeholder and a secret. Make each a variable.")
            whole = substitute(text, {name: secrets.variables[name] for name in variables})
            secrets.parts.extend(secrets.variables[name] for name in variables)
            variables.clear()
            text = hide(label, whole, spec)
    if variables:
        return {"value": text, "variables": variables}
    return {"value": text} | ({"isSecret": False} if spec.get("isSecret") is False else {})


def _holds_json_secret(text: str) -> bool:
    return any(_is_secret({}, *pair) for pair in re.findall(r'"([\w-]{1,100})"\s*:\s*"([^"]+)"', text))


def _is_secret(spec: JsonObject, name: str, value: str, *, shape: bool = True) -> bool:
    if isinstance(spec.get("isSecret"), bool):
        return bool(spec["isSecret"])
    if _PLAIN.fullmatch(value) and not (is_secret_name(name) and is_secret("", value)):
        return False
    if is_password_option(name, value):
        return True
    if shape:
        return is_secret(name, value)
    return is_secret_name(name) or (not _URL.match(value) and is_secret(name, "x" * len(value)))


def filled(spec: JsonObject, values: Mapping[str, str] | None) -> str | None:
    """An input's text, or None if it is optional and has no value."""
    variables = spec.get("variables", {}) if "value" in spec else {spec["name"]: spec}
    known = {}
    for name, variable in variables.items():
        if values is not None and name in values:
            known[name] = values[name]
        elif not variable.get("isRequired"):
            return None
        elif values is None:
            known[name] = _stand_in(name, variable)
        else:
            raise BadPackageError(f"The server needs a value for {name}.")
    return substitute(spec["value"], known) if "value" in spec else known[spec["name"]]


def _stand_in(name: str, variable: JsonObject) -> str:
    if variable.get("format") in _STAND_INS:
        return _STAND_INS[variable["format"]]
    if re.search(r"(?i)(dir|directory|folder|path)s?$", name):
        return _STAND_INS["filepath"]
    return "https://placeholder.invalid" if re.search(r"(?i)(url|uri|endpoint)$", name) else "placeholder"
