"""Pinning an npm or PyPI package, checking the pin against its index, and installing it. All of it blocks."""

import hashlib
import os
import platform
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import takewhile
from math import floor
from pathlib import Path

from scanning.jsonvalue import JsonObject
from scanning.packages import npm, npm_tree, pypi, tools
from scanning.packages.archives import Budget
from scanning.packages.cache import Cache
from scanning.packages.indexes import Indexes
from scanning.packages.parallel import in_parallel
from scanning.packages.records import Dependency, IndexStatus, IndexUnavailableError, PackageError, Pin
from scanning.packages.spec import split_package

_MOST_WITNESSES = 5
_MOST_OUTAGES = 8


def is_npm(package: JsonObject) -> bool:
    """Or else it is from PyPI."""
    if package["registryType"] not in ("npm", "pypi"):
        raise PackageError("Only npm and PyPI packages are installed. Upload an image's descriptor.")
    return bool(package["registryType"] == "npm")


def resolve(package: JsonObject, indexes: Indexes, cache_dir: Path) -> Pin:
    """Pin a package that `split_package` returned. None of its code is run."""
    split_package(package)
    with Cache(cache_dir).workspace() as folder:
        return (npm.resolve if is_npm(package) else pypi.resolve)(package, indexes, folder)


def recheck(
    pin: Pin, indexes: Indexes, *, whole_lock: bool = False, rounds: tuple[float, float] = (0, 0)
) -> IndexStatus:
    """What the index says now of the package and some of its dependencies. Raises IndexUnavailableError.

    The dependencies are spread evenly over a round, and those between the two `rounds` are asked about:
    (7.0, 7.5) is one half, and (7.5, 8.0) the other. `whole_lock` asks about all.
    """
    kind = npm if is_npm(pin.package) else pypi
    status: IndexStatus = kind.recheck(pin, indexes)
    if status.state == "withdrawn":
        _rule_out_outage(pin, pin.name, indexes)
    if status.state != "same":
        return status
    outages: list[IndexUnavailableError] = []

    def ask(dependency: Dependency) -> IndexStatus:
        try:
            found: IndexStatus = kind.recheck_dependency(pin, dependency, indexes)
            if found.state == "withdrawn":
                _rule_out_outage(pin, dependency.name, indexes)
        except IndexUnavailableError as error:  # it must not hide another's change
            outages.append(error)
            return status
        return found

    others = [each for each in kind.downloaded(pin) if each.digest != pin.artifact_digest]
    due = [
        each
        for place, each in enumerate(others)
        if whole_lock or len({floor(moment + place / len(others)) for moment in rounds}) > 1
    ]
    for found in in_parallel(ask, takewhile(lambda _: len(outages) < _MOST_OUTAGES, due)):
        if found.state != "same":
            return replace(found, newer_version=status.newer_version)
    if outages:
        raise outages[0]
    return status


def _rule_out_outage(pin: Pin, name: str, indexes: Indexes) -> None:
    """A proxy that has lost its index answers 404 for every name, so the tree's other names are asked for."""
    kind = npm if is_npm(pin.package) else pypi
    urls = kind.index_urls(indexes, name)

    def answers(each: str) -> set[str]:
        return {indexes.presence(url + kind.listing_path(each)) for url in urls}

    if "there" in (own := answers(name)):
        return
    names = dict.fromkeys([pin.name, *(each.name for each in kind.downloaded(pin))])
    witnesses = [
        each
        for each in names
        if kind.listing_path(each) != kind.listing_path(name) and kind.index_urls(indexes, each) == urls
    ]
    is_up = any("there" in answers(each) for each in witnesses[:_MOST_WITNESSES])
    if witnesses and not is_up:
        raise IndexUnavailableError(
            f"The index answers 404 for {name} and for other packages. Check its URL."
        )
    # Among several indexes, the one that is up may not be the one that had it.
    if "error page" in own and not (is_up and len(urls) == 1):
        raise IndexUnavailableError(
            f"The index answers for {name} with a web server's 404 page. Check its URL."
        )


def installed(pin: Pin, indexes: Indexes, cache_dir: Path) -> AbstractContextManager[Path]:
    """The tree that the lock describes, which stays in the cache until the block ends."""

    def build(tree: Path) -> int:
        budget = Budget()
        (npm_tree.build if is_npm(pin.package) else pypi.build)(pin, indexes, tree, budget)
        for folder, _, _ in os.walk(tree):  # the sandbox's user reads it, whatever the umask
            Path(folder).chmod(0o755)
        return budget.size

    return Cache(cache_dir).entry(_key(pin), build)


def install(pin: Pin, indexes: Indexes, cache_dir: Path) -> Path:
    """As `installed`, but later installs may push the tree out of a full cache."""
    with installed(pin, indexes, cache_dir) as tree:
        return tree


def uninstall(pin: Pin, cache_dir: Path) -> None:
    """Remove the tree, unless it is in use."""
    Cache(cache_dir).discard(_key(pin))


def _key(pin: Pin) -> str:
    machine = f"{platform.machine()} {tools.PYTHON} {platform.python_version()}"
    return hashlib.sha256(machine.encode() + pin.lock).hexdigest()[:32]
