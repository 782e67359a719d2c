# SPDX-License-Identifier: GPL-2.0
"""Figures as reST tables, which read as well in a terminal, and their place in the docs."""

import re
from pathlib import Path

from bench.runner.measure import Cell, Figures
from bench.runner.tables import MODES
from toolchain.arch import ARCHES

# The ratio column is the first of these that a table has both modes for.
RATIOS = (("rust", "c"), ("c", "no-hooks"))


def render(figures: Figures) -> str:
    lines = list(dict.fromkeys((cell.label, cell.figure) for cell in figures))
    labels = [label for label, _ in lines]
    lines.sort(key=lambda line: labels.index(line[0]))
    columns = [["Scenario", *(label for label, _ in lines)], ["Figure", *(it for _, it in lines)]]
    for arch in ARCHES:
        present = {cell.mode for cell in figures if cell.arch == arch}
        values = {
            mode: [figures.get(Cell(*line, arch, mode)) for line in lines]
            for mode in MODES
            if mode in present
        }
        for n, (mode, column) in enumerate(values.items()):
            heading = MODES[mode] if n else f"{arch}: {MODES[mode]}"
            columns.append([heading, *map(_number, column)])
        for above, below in [pair for pair in RATIOS if present.issuperset(pair)][:1]:
            ratios = map(_ratio, values[above], values[below])
            columns.append([f"{MODES[above]}/{MODES[below]}", *ratios])
    return _simple_table(columns)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    if abs(value) >= 100 or value == round(value):
        return f"{round(value):,}"
    return f"{round(value, 1) or 0.0:.1f}"


def _ratio(above: float | None, below: float | None) -> str:
    if above is None or below is None or below < 0.05:
        return ""
    ratio = max(above / below, 0)
    return f"{ratio:.3f}" if ratio < 0.1 or abs(ratio - 1) < 0.02 else f"{ratio:.2f}"


def _simple_table(columns: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in columns]
    rule = "  ".join("=" * width for width in widths)
    heading, *body = (
        "  ".join(
            text.ljust(width) if n < 2 else text.rjust(width)
            for n, (text, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in zip(*columns, strict=True)
    )
    return "\n".join([rule, heading, rule, *body, rule])


def publish(pages: Path, name: str, table: str) -> bool:
    """Put `table` between ".. figures NAME" and ".. end of figures", if some page has them."""
    place = re.compile(
        rf"^(\.\. figures {re.escape(name)}\n).*?^(\.\. end of figures)$", re.M | re.S
    )
    for page in sorted(pages.glob("*.rst")):
        text, found = place.subn(lambda old: f"{old[1]}\n{table}\n\n{old[2]}", page.read_text())
        if found:
            page.write_text(text)
            return True
    return False
