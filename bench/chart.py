"""The results as an SVG chart: for each row, every runner's ratio on a logarithmic axis."""

import math
from xml.sax.saxutils import escape

from results import Result

WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 860, 190, 60, 76, 11, 10
# Okabe and Ito's colours, which stay apart for the colour-blind.
COLOURS = {"interpose": "#0072b2", "strict": "#56b4e9", "no-patching": "#009e73",
           "gvisor": "#d55e00", "bubblewrap": "#999999"}
TICKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)


def text(x: float, y: float, content: str, anchor: str = "start", size: int = 12) -> str:
    return (f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}">'
            f"{escape(content)}</text>")


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return (f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" '
            f'fill="{colour}"/>')


def two_digits(ratio: float) -> str:
    """Runs differ by too much for a third."""
    rounded = float(f"{ratio:.2g}")
    return f"{rounded:g}"


def bars_of(result: Result) -> dict[str, float]:
    return {name: ratio for name in result.cells
            if name in COLOURS and name != result.row.baseline and (ratio := result.ratio(name))}


def draw(results: list[Result]) -> str:
    groups = [(result.row, bars) for result in results if (bars := bars_of(result))]
    ratios = [ratio for _, bars in groups for ratio in bars.values()]
    low, high = min([0.8, *ratios]) / 1.1, max([2, *ratios]) * 1.1
    height = TOP + sum(len(bars) * BAR + GAP for _, bars in groups) + GAP

    def position(ratio: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * math.log(ratio / low) / math.log(high / low)

    parts = [box(0, 0, WIDTH, height, "white"),
             text(LEFT, 20, "Time over native: less is better", size=15)]
    shown = [name for name in COLOURS if any(name in bars for _, bars in groups)]
    for index, name in enumerate(shown):
        parts += [box(LEFT + 115 * index, 32, 10, 10, COLOURS[name]),
                  text(LEFT + 115 * index + 14, 41, name)]
    for tick in (tick for tick in TICKS if low <= tick <= high):
        parts += [box(position(tick), TOP - 6, 1, height - TOP, "black" if tick == 1 else "#ddd"),
                  text(position(tick), TOP - 10, f"{tick:g}×", "middle")]
    y = TOP
    for row, bars in groups:
        label = row.name if row.baseline == "native" else f"{row.name}, over {row.baseline}"
        parts.append(text(LEFT - 10, y + len(bars) * BAR / 2 + 4, label, "end"))
        for name, ratio in bars.items():
            start, end = sorted((position(1), position(ratio)))
            parts += [box(start, y, max(end - start, 1), BAR - 1, COLOURS[name]),
                      text(end + 4, y + BAR - 2, two_digits(ratio), size=10)]
            y += BAR
        y += GAP
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif">', *parts, "</svg>", ""])
