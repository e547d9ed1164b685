from dataclasses import astuple, dataclass

_LABELS = ("check {:.2f} ms", "page {:.2f} ms", "memory {:.0f} MB", "start {:.1f} s")


@dataclass(frozen=True)
class Costs:
    check_ms: float
    page_ms: float
    megabytes: float
    start_seconds: float

    def beside(self, peer: "Costs | None") -> str:
        """Each figure, with its ratio to the peer's."""
        ratios = (
            [f" ({a / b:.3f})" for a, b in zip(astuple(self), astuple(peer), strict=True)]
            if peer
            else [""] * 4
        )
        return ", ".join(map(str.__add__, map(str.format, _LABELS, astuple(self)), ratios))


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]
