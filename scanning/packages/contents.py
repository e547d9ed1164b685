"""What changed between two releases: their own files, and their dependencies."""

import hashlib
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace

import orjson
from rapidfuzz.distance import Levenshtein

from scanning.limits import MIB
from scanning.packages import archives, npm, pypi
from scanning.packages.indexes import Indexes
from scanning.packages.pinning import is_npm
from scanning.packages.records import DependencyChange, FileChange, Pin
from scanning.packages.spec import package_key

MAX_TEXT_BYTES = 32 * MIB  # kept of one release; the other files keep only their hashes
MAX_FILE_DIFF = 200_000  # characters
MAX_DIFF = 4_000_000

_LONG_LINE = 300
_CONTEXT = 3
_MAX_EDITS = 20_000
_PIECE = re.compile(r"[^;{},]{1,200}[;{},]?|[;{},]")
_VERSIONED_FOLDER = re.compile(r"^([^/-]+)-[^/]+(\.dist-info|\.data)/")
_NOT_CODE = re.compile(r"(?i)\.(map|d\.[cm]?ts|md|txt|rst|svg|css|html)$|\.dist-info/(RECORD|METADATA)$")


def own_files(pin: Pin, indexes: Indexes) -> bytes:
    """A record of the package's files, for `diff_files`. When room runs out, code is kept first."""
    archive = (npm.own_archive if is_npm(pin.package) else pypi.own_archive)(pin, indexes)
    hashes, sizes = {}, {}
    for path, data, _ in archives.members(pin.artifact_name, archive):
        hashes[path], sizes[path] = hashlib.sha256(data).hexdigest(), len(data) if _is_text(data) else None
    room, kept = MAX_TEXT_BYTES, set()
    for path in sorted(sizes, key=lambda path: (bool(_NOT_CODE.search(path)), sizes[path] or 0)):
        if (size := sizes[path]) is not None and size <= room:
            room -= size
            kept.add(path)
    texts = {
        path: data.decode(errors="backslashreplace")
        for path, data, _ in archives.members(pin.artifact_name, archive)
        if path in kept and len(data) == sizes[path]
    }
    # A wheel's metadata folder is named for the version, which would make every file in it look new.
    names = {path: path if is_npm(pin.package) else _VERSIONED_FOLDER.sub(r"\1\2/", path) for path in hashes}
    if len(set(names.values())) < len(names):
        names = {path: path for path in hashes}
    return zlib.compress(orjson.dumps({names[path]: (hashes[path], texts.get(path)) for path in hashes}), 3)


def _is_text(data: bytes) -> bool:
    """One NUL or stray byte in a comment must not hide a script from review."""
    sample = data[:8192]
    odd = sample.count(0) + sample.decode(errors="replace").count("\ufffd")
    return odd <= max(4, len(sample) // 20)


def diff_files(old: bytes, new: bytes) -> list[FileChange]:
    """Code comes first. The text is the package's own, so show it as any hostile text."""
    before, after = (orjson.loads(zlib.decompress(record)) for record in (old, new))
    changes, absent = [], (None, "")
    for path in sorted(before | after, key=lambda path: (bool(_NOT_CODE.search(path)), path)):
        (old_hash, old_text), (new_hash, new_text) = before.get(path, absent), after.get(path, absent)
        if old_hash != new_hash:
            unified = None if old_text is None or new_text is None else _unified(old_text, new_text)
            changes.append(
                FileChange(
                    path, "changed" if old_hash and new_hash else "added" if new_hash else "removed", unified
                )
            )
    # Small edits to code get room first, so that a large one can't push them out of sight.
    room, shown = MAX_DIFF, set()
    for each in sorted(
        changes, key=lambda each: (bool(_NOT_CODE.search(each.path)), len(each.unified or ""))
    ):
        if len(each.unified or "") <= room:
            room -= len(each.unified or "")
            shown.add(each.path)
    return [each if each.path in shown else replace(each, unified=None) for each in changes]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered lines. A long one is cut at punctuation, so that an edit leaves its other pieces alike."""
    for number, line in enumerate(text.removesuffix("\n").split("\n") if text else [], 1):
        for piece in _PIECE.findall(line) if len(line) > _LONG_LINE else [line]:
            yield number, piece


def _unified(old_text: str, new_text: str) -> str:
    old, new = list(_lines(old_text)), list(_lines(new_text))
    numbers: dict[str, int] = {}
    left, right = ([numbers.setdefault(text, len(numbers)) for _, text in side] for side in (old, new))
    hunks: list[list[tuple[int, int, int, int]]] = []
    for edit in _edits(left, right):
        if not hunks or edit[0] - hunks[-1][-1][1] > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append(edit)
    lines = []
    for hunk in hunks:
        at = max(0, hunk[0][0] - _CONTEXT)
        new_at, end = hunk[0][2] - (hunk[0][0] - at), min(len(old), hunk[-1][1] + _CONTEXT)
        new_end = hunk[-1][3] + end - hunk[-1][1]
        lines.append(f"@@ -{_span(old, at, end)} +{_span(new, new_at, new_end)} @@")
        for old_start, old_end, new_start, new_stop in hunk:
            lines += [f" {text}" for _, text in old[at:old_start]]
            lines += [f"-{text}" for _, text in old[old_start:old_end]]
            lines += [f"+{text}" for _, text in new[new_start:new_stop]]
            at = old_end
        lines += [f" {text}" for _, text in old[at:end]]
    unified = "\n".join(lines)
    if len(unified) > MAX_FILE_DIFF:
        shown = unified[:MAX_FILE_DIFF].rpartition("\n")[0]
        hidden = unified.count("\n", len(shown))
        return f"{shown}\n\\ {hidden:,} more lines are not shown. Read this file in the package itself."
    return unified


def _edits(left: list[int], right: list[int]) -> Iterator[tuple[int, int, int, int]]:
    """The ranges that differ. Past a limit the file counts as rewritten, which keeps the time bounded."""
    distance = Levenshtein.distance(left, right, score_cutoff=_MAX_EDITS, score_hint=64)
    if distance > _MAX_EDITS:
        yield 0, len(left), 0, len(right)
        return
    old_at = new_at = 0
    for block in Levenshtein.editops(left, right, score_hint=distance).as_matching_blocks():
        if (old_at, new_at) != (block.a, block.b):
            yield old_at, block.a, new_at, block.b
        old_at, new_at = block.a + block.size, block.b + block.size


def _span(lines: list[tuple[int, str]], start: int, end: int) -> str:
    return f"{lines[start][0]},{lines[end - 1][0] - lines[start][0] + 1}" if start < end else "0,0"


def diff_dependencies(old: Pin, new: Pin) -> list[DependencyChange]:
    """By name, without the package itself."""
    before, after = _by_name(old), _by_name(new)
    changes = []
    for name in sorted(before | after):
        was, now = before.get(name, {}), after.get(name, {})
        versions = tuple(sorted(was)), tuple(sorted(now))
        if any(not was[version] & now[version] for version in was.keys() & now.keys()):
            changes.append(DependencyChange(name, "replaced", *versions))
        elif was.keys() != now.keys():
            changes.append(
                DependencyChange(name, "changed" if was and now else "added" if now else "removed", *versions)
            )
    return changes


def _by_name(pin: Pin) -> dict[str, dict[str, set[str]]]:
    """The digests of each version of each dependency."""
    own = package_key(pin.package).partition(":")[2], pin.version
    tree: dict[str, dict[str, set[str]]] = {}
    for each in pin.dependencies:
        if (each.name, each.version) != own:
            tree.setdefault(each.name, {}).setdefault(each.version, set()).add(each.digest)
    return tree
