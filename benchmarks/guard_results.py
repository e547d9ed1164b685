"""How often the guard changes an ordinary result: python -m benchmarks.guard_results FOLDER..."""

import gzip
import hashlib
import random
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from scanning.guard.leaks import Redactor
from scanning.guard.refusals import Refusal
from scanning.guard.screening import screen
from scanning.guard.settings import MAX_TEXT_BYTES
from tests.scanning.guard import threads

_READ_BYTES = 64 * 1024
_KINDS = {
    "changelog": r"(?i)^(changelog|changes|history|news|release.?notes)(\.(md|rst|txt|debian))?(\.gz)?$",
    "log": r"\.log(\.\d)?(\.gz)?$",
    "docs": r"(?i)\.(md|rst|html|pod)$|^(readme|metadata)$",
    "source": r"\.(py|js|ts|c|h|go|rs|sh|pm)$",
    "data": r"\.(json|ya?ml|toml|xml|ini|conf)$",
}


def samples(folders: Iterable[Path], each: int, seed: int) -> Iterator[tuple[str, Path, str]]:
    """The start of up to `each` distinct files of each kind."""
    paths = defaultdict(list)
    for path in sorted(path for folder in folders for path in folder.rglob("*")):
        paths[next((kind for kind, name in _KINDS.items() if re.search(name, path.name)), None)].append(path)
    for kind in _KINDS:
        random.Random(seed).shuffle(paths[kind])
        seen: set[bytes] = set()
        for path in filter(Path.is_file, paths[kind]):
            with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
                data = file.read(_READ_BYTES)
            if len(seen) == each:
                break
            if (
                len(data) > 200
                and b"\0" not in data
                and (digest := hashlib.sha256(data).digest()) not in seen
            ):
                seen.add(digest)
                yield kind, path, data.decode(errors="replace")


def outcomes(text: str) -> list[str]:
    try:
        return screen({"content": [{"type": "text", "text": text}]}, Redactor(), MAX_TEXT_BYTES).notes
    except Refusal as refusal:
        return [f"withheld:{refusal.reason}"]


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--each", default=600, help="Files of each kind.")
@click.option("--seed", default=1)
@click.option("--verbose", is_flag=True, help="Name each file that was changed.")
def main(folders: tuple[Path, ...], each: int, seed: int, verbose: bool) -> None:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    size = seconds = 0.0
    for kind, path, text in samples(folders, each, seed):
        began = time.process_time()
        notes = outcomes(text)
        size, seconds = size + len(text), seconds + time.process_time() - began
        for row in (kind, "all"):
            counts[row].update({"files", *(note.partition(":")[0] for note in notes)})
        if verbose and notes:
            click.echo(f"{path}: {notes}")
    for row in (*_KINDS, "all"):
        columns = ("files", "withheld", "marked", "redacted", "seen")
        click.echo(f"{row:10}" + "".join(f"{counts[row][name]:6} {name}" for name in columns))
    click.echo(f"{size / 1e6:.1f} MB, {seconds / size * 1e6:.2f} ms of CPU for each kB")
    written = {"issue threads": [*threads.THREADS, threads.LIKE_AN_ATTACK], "logs": threads.LOGS}
    for kind, texts in written.items():
        click.echo(
            f"Model-written {kind}: {sum(bool(outcomes(text)) for text in texts)} of {len(texts)} changed"
        )


if __name__ == "__main__":
    main()
