"""Pinning an npm or PyPI package, checking the pin against its index, and installing it. All of it blocks."""

import hashlib
import os
import platform
from contextlib import AbstractContextManager
from pathlib import Path

from scanning.jsonvalue import JsonObject
from scanning.packages import npm, npm_tree, pypi, tools
from scanning.packages.archives import Budget
from scanning.packages.cache import Cache
from scanning.packages.indexes import Indexes
from scanning.packages.records import IndexStatus, PackageError, Pin
from scanning.packages.spec import split_package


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


def recheck(pin: Pin, indexes: Indexes) -> IndexStatus:
    """What the index says of the package itself now. Raises IndexUnavailableError in an outage."""
    return (npm.recheck if is_npm(pin.package) else pypi.recheck)(pin, indexes)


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
