"""Laying out an npm lock as node_modules, and finding the program in it. No code of a package is run."""

import json
import os
import platform
import sys
from pathlib import Path

from scanning.jsonvalue import Json, JsonObject
from scanning.packages import archives, npm, tools
from scanning.packages.indexes import Indexes
from scanning.packages.parallel import in_parallel
from scanning.packages.records import PackageError, Pin
from scanning.packages.spec import executable, no_program

_CPUS = {"x86_64": "x64", "aarch64": "arm64", "ppc64le": "ppc64", "i686": "ia32", "armv7l": "arm"}


def build(pin: Pin, indexes: Indexes, tree: Path, budget: archives.Budget) -> None:
    places = _for_this_machine(json.loads(pin.lock)["packages"])

    def fetch(place: str) -> tuple[str, str, bytes]:
        name, version = npm.identity(place, places[place])
        if not (digest := npm.strong_digest(places[place].get("integrity"))):
            raise PackageError(f"The lock has no SHA-512 for {name}@{version}.")
        return place, npm.archive_name(name, version), npm.archive(indexes, name, version, digest)

    folders: set[str] = set()
    for place, name, archive in in_parallel(fetch, places):  # a package comes before those inside it
        for member in archives.members(name, archive, budget):
            path = f"{tree}/{place}/{member.path}"
            if (folder := path.rpartition("/")[0]) not in folders:
                Path(folder).mkdir(parents=True, exist_ok=True)
                folders.add(folder)
            with Path(path).open("wb") as file:
                file.write(member.data)
                os.fchmod(file.fileno(), 0o755 if member.executable else 0o644)
    links = tree / "node_modules/.bin"
    links.mkdir(parents=True, exist_ok=True)
    for place in places:
        if "/node_modules/" not in place and places[place].get("bin"):
            for name, target in _programs(tree / place).items():
                target.chmod(0o755)
                if not (links / name).exists():
                    (links / name).symlink_to(".." / target.relative_to(links.parent))


def program(pin: Pin, tree: Path, seen_at: Path) -> list[str]:
    """The command that npx would choose, for a tree that the command sees at `seen_at`."""
    programs = _programs(tree / "node_modules" / pin.name)
    name = executable(pin.package)
    if name is None:
        name = next(iter(programs)) if len(set(programs.values())) == 1 else pin.name.rpartition("/")[2]
    if name not in programs:
        raise no_program(pin.package, programs)
    path = str(seen_at / programs[name].relative_to(tree))
    with programs[name].open("rb") as file:
        start = file.readline(200)
    if start.startswith(b"\x7fELF") or (start.startswith(b"#!") and not start.rstrip().endswith(b"node")):
        return [path]
    return [str(node()), path]


def node() -> Path:
    return Path(tools.node_program("node")).resolve()


def _programs(package: Path) -> dict[str, Path]:
    try:
        declared = json.loads((package / "package.json").read_bytes()).get("bin")
        declared = {package.name: declared} if isinstance(declared, str) else dict(declared or {})
        paths = {Path(name).name: Path(os.path.normpath(package / path)) for name, path in declared.items()}
        return {name: path for name, path in paths.items() if path.is_relative_to(package) and path.is_file()}
    except (OSError, ValueError, TypeError, AttributeError, RecursionError):
        return {}


def _for_this_machine(packages: JsonObject) -> JsonObject:
    cpu = _CPUS.get(platform.machine(), platform.machine())
    chosen: JsonObject = {}
    for place, entry in sorted(packages.items()):
        fits = _allows(entry.get("os"), sys.platform) and _allows(entry.get("cpu"), cpu)
        if place and not entry.get("inBundle") and (fits or not entry.get("optional")):
            chosen[place] = entry
    return chosen


def _allows(listed: Json, value: str) -> bool:
    names = [str(each) for each in listed] if isinstance(listed, list) else [str(listed or "any")]
    wanted = [name for name in names if not name.startswith("!") and name != "any"]
    return f"!{value}" not in names and (not wanted or value in wanted)
