"""When two endpoints are the same one."""

import json
import re
from contextlib import suppress

from scanning.jsonvalue import JsonObject
from scanning.packages.records import BadPackageError
from scanning.packages.spec import executable, package_key, split_package
from scanning.remote import endpoint_key
from scanning.remote.inputs import PLACEHOLDER

_EXACT = {
    "npm": re.compile(r"[v=]?(\d+\.\d+\.\d+(?:[-+][\w.+-]+)?)"),
    "pypi": re.compile(r"v?(\d+(?:[.!]\d+)*(?![.\d]*[xX]$)(?:[._+-]?[A-Za-z][\w.+-]*|[+-]\w[\w.]*)?)"),
}
_ANY_LABEL = re.compile(r"(?!latest$)(sha256:[0-9a-f]{64}|\w[\w.+-]{0,127})")


def exact_version(registry: str, version: str) -> str | None:
    """None for a range, or for a tag such as `latest` that is meant to move."""
    exact = _EXACT.get(registry, _ANY_LABEL).fullmatch(version.strip()) if len(version) < 200 else None
    return exact[1] if exact else None


def split_image(reference: str) -> tuple[str, str | None]:
    """An image's name, and its digest or else its tag."""
    tagged, _, digest = reference.partition("@")
    name, colon, tag = tagged.rpartition(":")
    if not colon or "/" in tag:
        name, tag = tagged, ""
    return name, exact_version("oci", digest or tag)


def coordinates(package: JsonObject) -> tuple[str, str, str | None]:
    """The registry, name and version."""
    registry, name, version = package["registryType"], package["identifier"], None
    if registry == "oci":
        name, version = split_image(name)
    return registry, name, version or exact_version(registry, package.get("version", ""))


def argument_words(package: JsonObject) -> list[str]:
    """The program, if one is named, and its arguments, with `{}` for each value that a user fills in."""
    words: list[str] = []
    with suppress(BadPackageError):
        package = split_package(package)[0]
        words += filter(None, [executable(package)])
    for argument in package.get("packageArguments", []):
        value = argument.get("value") or argument.get("default")
        if argument.get("type") == "named":
            words.append(argument.get("name", ""))
        if value or argument.get("type") != "named" or argument.get("isSecret"):
            text = PLACEHOLDER.sub("{}", value or "{}")
            words += text.split("=", 1) if text.startswith("-") else [text]
    return words


def version_labels(package: JsonObject) -> list[str]:
    """Its version, then the looser ones that it also answers to: an image's tag, and `*` for none."""
    registry, _, version = coordinates(package)
    looser = None
    if version and registry == "oci":
        looser = split_image(package["identifier"].partition("@")[0])[1]
    elif version and registry == "pypi":
        looser = version.removesuffix(".0")  # ==2.10 installs 2.10.0
    return list(dict.fromkeys(filter(None, (version, looser, "*"))))


def place(endpoint: JsonObject) -> str:
    """A remote's URL or a package's name. What a secret's placeholder is called makes no difference."""
    if "url" in endpoint:
        return PLACEHOLDER.sub("{}", endpoint_key(endpoint["url"]))
    return re.sub(
        r"^oci:(?:(?:index\.|registry-1\.)?docker\.io/)?(?:library/)?", "oci:", package_key(endpoint)
    )


def identities(endpoint: JsonObject) -> list[str]:
    """What makes it this endpoint and no other, then the same for each of its looser versions."""
    if "url" in endpoint:
        return [place(endpoint)]
    name, words = place(endpoint), json.dumps(argument_words(endpoint))
    return [f"{name} {label} {words}" for label in version_labels(endpoint)]
