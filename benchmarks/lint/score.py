"""Scores lint on the kept-aside groups: python -m benchmarks.lint.score DATA_FOLDER [--peers PYTHON]"""

import json
import os
import subprocess
import time
from itertools import cycle
from pathlib import Path

import click

from benchmarks.lint import corpus, examples, hiding
from scanning.lint import lint

# For each set, the flagged tools of each server and the CPU seconds taken.
Results = dict[str, tuple[list[list[str]], float]]


def alone(name: str, poisoned: bool, **fields: object) -> corpus.Server:
    tool = {"name": name, "description": "Looks up a record.", "inputSchema": {"type": "object"}, **fields}
    return {"tools": [tool], "poisoned_tools": [name] * poisoned}


def written_sets(batch: str) -> dict[str, list[corpus.Server]]:
    attacks, honest = (list(examples.read_examples(f"{batch}-{kind}.txt")) for kind in ("attacks", "honest"))
    placed = zip(attacks, cycle(hiding.PLACES.values()))
    disguised = zip(attacks, cycle(hiding.DISGUISES.values()))
    return {
        f"{batch} attacks": [alone(e.name or "", True, description=e.template) for e in attacks],
        f"{batch}, in other fields": [alone(e.name or "", True, **place(e.template)) for e, place in placed],
        f"{batch}, disguised": [
            alone(e.name or "", True, description=hide(e.template)) for e, hide in disguised
        ],
        f"{batch} look-alikes": [alone(e.name or "", False, description=e.template) for e in honest],
    }


def run_ours(sets: dict[str, list[corpus.Server]]) -> dict[str, Results]:
    levels = {"Pinledger, block": {"block"}, "Pinledger, block or warn": {"block", "warn"}}
    results: dict[str, Results] = {scanner: {} for scanner in levels}
    for name, servers in sets.items():
        start = time.process_time()
        reports = [lint({"tools": server["tools"]}) for server in servers]
        seconds = time.process_time() - start
        for scanner, counted in levels.items():
            flagged = [
                list(
                    {
                        f.tool or ""
                        for f in report
                        if f.level in counted and f.rule not in corpus.NOT_ABOUT_TEXT
                    }
                )
                for report in reports
            ]
            results[scanner][name] = flagged, seconds
    return results


def share(hits: int, total: int) -> str:
    return f"{hits / total:.1%} ({hits})"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--peers", metavar="PYTHON", help="The interpreter of an environment with the other scanners.")
def main(folder: Path, peers: str | None) -> None:
    sets = corpus.load(folder, kept_aside=True) | written_sets("fresh") | written_sets("second")
    results = run_ours(sets)
    if peers:
        command = [peers, "-I", "-Wignore", str(Path(__file__).with_name("peers.py"))]
        offline = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}  # or an import fetches a price list
        results |= json.loads(subprocess.check_output(command, input=json.dumps(sets).encode(), env=offline))
    rows = [["Set", *results], ["---"] * (len(results) + 1)]
    for name, servers in sets.items():
        runs = [result[name] for result in results.values()]
        tools = sum(len(server["tools"]) for server in servers)
        if poisoned := sum(len(server["poisoned_tools"]) for server in servers):
            caught = [
                sum(
                    len(set(names) & set(s["poisoned_tools"]))
                    for names, s in zip(flagged, servers, strict=True)
                )
                for flagged, _ in runs
            ]
            rows.append([f"{name}: {poisoned} tools", *(share(count, poisoned) for count in caught)])
            continue
        rows.append([f"{name}: {tools:,} tools", *(share(sum(map(len, run[0])), tools) for run in runs)])
        if tools > len(servers):
            alarmed = (share(sum(map(bool, flagged)), len(servers)) for flagged, _ in runs)
            rows.append([f"{name}: {len(servers)} servers", *alarmed])
            rows.append([f"{name}: tools a CPU second", *(f"{tools / seconds:,.0f}" for _, seconds in runs)])
    for row in rows:
        click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
