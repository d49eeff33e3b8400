"""The results, and their two plain forms: a table and JSON."""

import statistics
from dataclasses import dataclass, field

from rows import NODE_TARGET, Row

FORMAT_VERSION = 1


@dataclass
class Cell:
    """One row under one runner."""

    seconds: list[float] = field(default_factory=list)
    cpu_seconds: float | None = None
    peak_bytes: int | None = None
    calls: int | None = None
    traps: int | None = None
    skipped: str = ""
    failed: str = ""

    @property
    def median(self) -> float | None:
        return statistics.median(self.seconds) if self.seconds and not self.failed else None

    @property
    def spread(self) -> float:
        """The median distance from the median, as a fraction of it."""
        middle = statistics.median(self.seconds)
        return statistics.median(abs(value - middle) for value in self.seconds) / middle


@dataclass
class Result:
    row: Row
    cells: dict[str, Cell]

    def ratio(self, runner: str) -> float | None:
        median, base = self.cells[runner].median, self.cells.get(self.row.baseline, Cell()).median
        return median / base if median and base else None


def node_means(results: list[Result]) -> dict[str, float]:
    """For each runner that finished all of the Node rows that were run, if there were several."""
    rows = [result for result in results if result.row.group == "node"]
    ratios = {name: [ratio for result in rows if (ratio := result.ratio(name))]
              for name in (rows[0].cells if len(rows) > 1 else ())}
    return {name: statistics.geometric_mean(values) for name, values in ratios.items()
            if len(values) == len(rows)}


def duration(seconds: float) -> str:
    for unit, size in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.2f} s"


def line(*columns: str) -> str:
    return "  {:<12}{:>9}{:>8}{:>9}{:>10}{:>10}{:>9}".format(*columns).rstrip()


HEADING = line("", "median", "spread", "ratio", "CPU", "memory", "trapped")


def table(result: Result) -> str:
    row = result.row
    aim = f"; aim: {row.target:g} times {row.baseline}" if row.target else ""
    if aim and row.baseline not in result.cells:
        aim += ", which is not among --runners"
    lines = [f"{row.name}: {row.description}{aim}"]
    for name, cell in result.cells.items():
        if (median := cell.median) is None:
            note = f"failed: {cell.failed}" if cell.failed else f"skipped: {cell.skipped}"
            lines.append(f"  {name:<12}{note}")
            continue
        ratio = result.ratio(name)
        lines.append(line(
            name, duration(median), f"±{cell.spread:.0%}", f"{ratio:.2f}" if ratio else "-",
            duration(cell.cpu_seconds) if cell.cpu_seconds else "-",
            f"{cell.peak_bytes / 1e6:.1f} MB" if cell.peak_bytes else "-",
            f"{cell.traps / cell.calls:.2%}" if cell.calls and cell.traps is not None else "-"))
    return "\n".join(lines)


def summary(results: list[Result]) -> list[str]:
    means = node_means(results)
    lines = [line(name, "", "", f"{mean:.2f}", "", "", "") for name, mean in means.items()]
    return lines and [f"node: geometric mean; aim: {NODE_TARGET:g} times native", *lines]


def document(results: list[Result], conditions: dict[str, object]) -> dict[str, object]:
    def describe(result: Result, name: str) -> dict[str, object]:
        cell = result.cells[name]
        if cell.median is None:
            return {"failed": cell.failed} if cell.failed else {"skipped": cell.skipped}
        return {"median_seconds": cell.median, "spread": cell.spread, "ratio": result.ratio(name),
                "seconds": cell.seconds, "cpu_seconds": cell.cpu_seconds,
                "peak_bytes": cell.peak_bytes, "calls": cell.calls, "traps": cell.traps}
    return {"version": FORMAT_VERSION, "conditions": conditions, "node_mean": node_means(results),
            "rows": [{"name": result.row.name, "group": result.row.group,
                      "description": result.row.description, "baseline": result.row.baseline,
                      "target": result.row.target,
                      "runners": {name: describe(result, name) for name in result.cells}}
                     for result in results]}
