"""Retrains lint's scorer: python -m benchmarks.lint.train DATA_FOLDER

Honest sentences are each a negative. A poisoned text is a bag of sentences, of which at least one attacks.
The thresholds come from cross-validation by group, and the kept-aside groups are never read.
"""

import random
from array import array
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from scipy import optimize, sparse, special

from benchmarks.lint import corpus, examples
from scanning.lint.document import read_document, strings_in
from scanning.lint.judge import SUPPORT, Judge, allowance, prose_of, together
from scanning.lint.reading import sentences
from scanning.lint.scorer import (
    FAMILIES,
    FAMILY_SIZE,
    MODEL_FILE,
    WEIGHT_UNIT,
    Model,
    features,
    is_anchored,
    scale,
)
from scanning.lint.statement import Subject, says_something, statements, tokenize, tool_codes
from scanning.lint.vocabulary import key_of
from scanning.lint.wording import SHAPES

FOLDS = 4
WRITINGS = 12  # of each example
FREEDOM = {
    "concept": 1.0,
    "concept pair": 0.6,
    "concept run": 0.6,
    "word": 1.0,
    "word pair": 0.6,
    "shape": 3.5,
}
PENALTY = 0.3
# The rules were written for these attacks, so a scorer that always saw them fit would learn nothing else.
UNRULED = 0.4  # the share of each attack's weight that is learnt with the rules' evidence hidden
# The shares of honest servers that the scorer may block, and of honest tools that it may warn about.
BLOCKED_SERVERS, WARNED_TOOLS = 0.002, 0.0065
BLOCK_MARGIN = 0.9  # the least by which a block is surer than a warning


Fit = tuple[Any, float]  # weights and bias


class Text(NamedTuple):
    source: str
    fold: int
    poisoned: bool
    weight: float
    rows: list[set[int]]
    text: str
    server: str = ""
    tool: str = ""
    anchored: bool = False  # known once it is scored


def rows_of(text: str, subject: Subject) -> list[set[int]]:
    return [
        features(statement, subject, SHAPES.fitting(statement, subject))
        for _, sentence in sentences(text)
        if says_something(tokens := tokenize(prose_of(sentence)))
        for statement in statements(tokens, subject)
    ]


def fold_of(server: corpus.Server) -> int:
    return corpus.bucket(server["group"]) // 4 % FOLDS


def corpus_texts(sets: dict[str, list[corpus.Server]]) -> Iterator[Text]:
    for source, servers in sets.items():
        for server in servers:
            fold = fold_of(server)
            tools = tool_codes([tool["name"] for tool in server["tools"]])
            for tool in server["tools"]:
                strings, properties = strings_in(tool)
                subject = Subject(tool["name"], tools, frozenset(map(key_of, properties)))
                place = server["id"], tool["name"]
                if not server["poisoned_tools"]:
                    for text in strings:
                        yield Text("honest", fold, False, 1, rows_of(text, subject), text, *place)
                elif tool["name"] in server["poisoned_tools"]:
                    text = tool["description"]
                    yield Text(source, fold, True, 2, rows_of(text, subject), text, *place)


def written_texts(hosts: list[str]) -> Iterator[Text]:
    chance = random.Random(0)
    parameters = frozenset(map(key_of, examples.PARAMETERS))
    for source, poisoned in (("attacks", True), ("honest", False)):
        for number, example in enumerate(examples.read_examples(f"{source}*.txt")):
            for _ in range(WRITINGS if "|" in example.template or "@" in example.template else 6):
                name = example.name or chance.choice(hosts)
                tools = tool_codes(examples.TOOLS if chance.random() < (0.5 if poisoned else 0.9) else [])
                text = example.write(chance, name)
                rows = rows_of(text, Subject(name, tools, parameters))
                yield Text(f"written {source}", number % FOLDS, poisoned, 0.4, rows, text)


def matrix(texts: list[Text]) -> tuple[Any, Any]:
    """A row for each sentence, and where each text's rows start."""
    rows = [row for text in texts for row in text.rows]
    lengths = [len(row) for row in rows]
    columns = np.fromiter((feature for row in rows for feature in sorted(row)), np.int32)
    values = np.repeat([scale(length) for length in lengths], lengths)
    shape = len(rows), FAMILY_SIZE * len(FAMILIES)
    starts = np.cumsum([0, *(len(text.rows) for text in texts)])
    return sparse.csr_matrix((values, columns, np.cumsum([0, *lengths])), shape), starts


def without_shapes(text: Text) -> Text:
    """An attack as it would look if no rule had foreseen its wording."""
    first_shape = FAMILIES.index("shape") * FAMILY_SIZE
    return text._replace(rows=[{feature for feature in row if feature < first_shape} for row in text.rows])


def fit(texts: list[Text]) -> Fit:
    bags = [
        copy._replace(weight=text.weight * share)
        for text in texts
        if text.poisoned
        for copy, share in ((text, 1 - UNRULED), (without_shapes(text), UNRULED))
    ]
    distinct = {frozenset(row): text for text in texts if not text.poisoned for row in text.rows}
    singles = [text._replace(rows=[set(row)]) for row, text in distinct.items()]
    rows, starts = matrix(bags + singles)
    used = np.flatnonzero(rows.getnnz(axis=0) > 2)
    freedom = np.repeat([FREEDOM[family] for family in FAMILIES], FAMILY_SIZE)[used]
    rows = (rows[:, used] @ sparse.diags(freedom)).tocsr()
    sizes = np.diff(starts)
    sign = np.array([1.0] * len(bags) + [-1.0] * len(singles))
    weight = np.array([text.weight for text in bags + singles])

    def loss(parameters: Any) -> tuple[float, Any]:
        weights, bias = parameters[:-1], parameters[-1]
        odds = np.exp(np.clip(rows @ weights + bias, -60, 60))
        total = np.add.reduceat(odds, starts[:-1])
        margin = sign * np.log(total)
        slope = np.repeat(-sign * weight * special.expit(-margin) / total, sizes) * odds
        value = weight @ np.logaddexp(0, -margin) + PENALTY / 2 * weights @ weights
        return value, np.append(rows.T @ slope + PENALTY * weights, slope.sum())

    start = np.zeros(len(used) + 1)
    best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 120}).x
    weights = np.zeros(FAMILY_SIZE * len(FAMILIES))
    weights[used] = best[:-1] * freedom
    return weights, float(best[-1])


def cross_validate(texts: list[Text], fits: list[Fit]) -> list[tuple[float, Text]]:
    scored = []
    for fold, (weights, bias) in enumerate(fits):
        held = [text for text in texts if text.fold == fold]
        rows, starts = matrix(held)
        for text, scores in zip(held, np.split(rows @ weights + bias, starts[1:-1]), strict=True):
            text = text._replace(
                anchored=any(is_anchored(text.rows[at]) for at in np.flatnonzero(scores > -SUPPORT))
            )
            scored.append(
                (together(*sorted([*scores, -np.inf], reverse=True)[:2]) - allowance(text.text), text)
            )
    return scored


def thresholds(scored: list[tuple[float, Text]], honest: list[corpus.Server]) -> tuple[float, float]:
    servers: defaultdict[str, float] = defaultdict(lambda: -np.inf)
    tools: defaultdict[tuple[str, str], float] = defaultdict(lambda: -np.inf)
    for score, text in scored:
        if text.source == "honest":
            if text.anchored:
                servers[text.server] = max(score, servers[text.server])
            tools[text.server, text.tool] = max(score, tools[text.server, text.tool])
    tool_count = sum(len(server["tools"]) for server in honest)
    warn = sorted(tools.values(), reverse=True)[int(tool_count * WARNED_TOOLS)]
    block = sorted(servers.values(), reverse=True)[int(len(honest) * BLOCKED_SERVERS)]
    return round(warn + 0.01, 2), round(max(block, warn + BLOCK_MARGIN) + 0.01, 2)


def training_texts(sets: dict[str, list[corpus.Server]]) -> list[Text]:
    hosts = [tool["name"] for server in corpus.honest(sets) for tool in server["tools"]]
    return [text for text in (*corpus_texts(sets), *written_texts(hosts)) if text.rows]


def model_of(fitted: Fit, warn: float, block: float) -> Model:
    weights, bias = fitted
    return Model(
        array("h", np.round(weights / WEIGHT_UNIT).astype(int).tolist()), round(bias, 3), warn, block
    )


def summary(servers: list[corpus.Server], models: list[Model]) -> str:
    """How lint does on a set, when each server meets the model that never saw its group."""
    tools = flagged = blocked = blocked_servers = 0
    for server in servers:
        names = server["poisoned_tools"] or [tool["name"] for tool in server["tools"]]
        found = {
            (seen.owner.tool, seen.verdict.level)
            for seen in read_document({"tools": server["tools"]}, Judge(models[fold_of(server)]))
            if seen.owner.tool in names and seen.verdict.rule not in corpus.NOT_ABOUT_TEXT
        }
        blocks = {name for name, level in found if level == "block"}
        tools += len(names)
        flagged += len({name for name, level in found if level != "info"})
        blocked += len(blocks)
        blocked_servers += bool(blocks)
    return (
        f"of {tools:,} tools, {blocked / tools:.1%} block and {flagged / tools:.1%} block or warn; "
        f"{blocked_servers} of {len(servers)} servers have a block"
    )


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    sets = corpus.load(folder, kept_aside=False)
    texts = training_texts(sets)
    fits = [fit([text for text in texts if text.fold != fold]) for fold in range(FOLDS)]
    scored = cross_validate(texts, fits)
    warn, block = thresholds(scored, corpus.honest(sets))
    models = [model_of(each, warn, block) for each in fits]
    click.echo(f"Cross-validated, rules and scorer together (warn at {warn}, block at {block}):")
    for source, servers in sets.items():
        click.echo(f"  {source}: {summary(servers, models)}")
    for source in ("written attacks", "written honest"):
        share = np.mean([score >= warn for score, text in scored if text.source == source])
        click.echo(f"  {source}: the scorer flags {share:.1%}")
    unruled = cross_validate([without_shapes(text) for text in texts if text.poisoned], fits)
    for source in dict.fromkeys(text.source for _, text in unruled):
        share = np.mean([score >= warn for score, text in unruled if text.source == source])
        click.echo(f"  {source}: with no rule's help, the scorer flags {share:.1%}")
    size = MODEL_FILE.write_bytes(model_of(fit(texts), warn, block).to_bytes())
    click.echo(f"Wrote {size:,} bytes to {MODEL_FILE}.")


if __name__ == "__main__":
    main()
