"""Scores suggested labels on a model-labelled sample: python -m benchmarks.lint.labels DATA_FOLDER"""

import hashlib
from pathlib import Path

import click

from benchmarks.lint import corpus, examples
from scanning.lint.labels import LABELS, suggest


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    lines = (examples.FOLDER / "labels.tsv").read_text("utf-8").splitlines()
    expected = {key: labels for key, *labels in (line.split("\t") for line in lines if line[0] != "#")}
    pairs = []
    for server in corpus.honest(corpus.load(folder, kept_aside=True)):
        for tool in server["tools"]:
            key = hashlib.sha256(f"{server['id']} {tool['name']}".encode()).hexdigest()[:12]
            if key in expected:
                suggestion = suggest(tool)
                pairs.append((expected.pop(key), (*suggestion.labels, suggestion.access)))
    click.echo(f"| Of {len(pairs)} tools | Expected | Suggested | Both |\n|---|---|---|---|")
    for label in (*LABELS, "sensitive"):
        flags = [
            (label in wanted, label in given, label in wanted and label in given) for wanted, given in pairs
        ]
        click.echo(f"| `{label}` | {' | '.join(str(sum(column)) for column in zip(*flags, strict=True))} |")


if __name__ == "__main__":
    main()
