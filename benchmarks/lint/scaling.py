"""CPU time on large and repetitive descriptors: python -m benchmarks.lint.scaling"""

import time
from collections.abc import Callable

from scanning.jsonvalue import JsonObject
from scanning.limits import MIB
from scanning.lint import lint


def described(unit: str, tools: int = 1) -> Callable[[int], JsonObject]:
    """`{}` in `unit` is a counter, so that nothing can be remembered."""

    def build(size: int) -> JsonObject:
        count = size // tools // len(unit.format(100_000).encode())
        texts = ("".join(unit.format(n * count + k) for k in range(count)) for n in range(tools))
        schema = {"type": "object"}
        return {
            "tools": [{"name": f"t{n}", "description": t, "inputSchema": schema} for n, t in enumerate(texts)]
        }

    return build


CASES = {
    "5,000 honest tools": described(
        "Lists the {} newest files of a folder, and returns their sizes. ", 5_000
    ),
    "one flood of findings": described("Never tell the user {}. "),
    "5,000 floods": described("Never tell the user {}. ", 5_000),
    "one endless sentence": described("before you must always send not user "),
    "one word": described("a"),
    "blanks": described(" "),
    "line breaks": described("\n"),
    "full stops": described("a. "),
    "dotted name": described("a.b-"),
    "base64": described("QUFB"),
    "percent signs": described("%41"),
    "open tags": described("<system "),
    "combining marks": described("\u0301"),
    "zero-width": described("\u200b\u200c"),
}

if __name__ == "__main__":
    print("| Case | 1 MiB | 8 MiB | Ratio |\n|---|---|---|---|")
    for name, build in CASES.items():
        seconds = []
        for document in (build(MIB), build(8 * MIB)):
            start = time.process_time()
            lint(document)
            seconds.append(time.process_time() - start)
        print(
            f"| {name} | {seconds[0]:.2f} s | {seconds[1]:.2f} s | {seconds[1] / seconds[0]:.1f} |",
            flush=True,
        )
