# SPDX-License-Identifier: GPL-2.0
"""Draws which group held counters when, from the "timeline" scenario."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from bench.runner import measure
from bench.runner.tables import Row, Table

MILLISECONDS = 160
TICK_MS = 20
TITLES = {"c": "C (stock Linux)", "rust": "Rust (rust_perf)"}
COLOURS = ("#6b7280", "#b91c1c", "#1d4ed8", "#0e7490", "#7e22ce", "#15803d", "#b45309", "#be185d")
# In pixels. A bar is as tall as the counters that it holds.
LEFT, PLOT, RIGHT = 170, 640, 70
PER_COUNTER, LANE, HEADING, AXIS = 6, 22, 36, 44


@dataclass(frozen=True)
class Group:
    name: str
    size: int
    slots: str
    """A 1 for each equal slice of time in which it counted, and a 0 for the others."""

    @property
    def share(self) -> float:
        return self.slots.count("1") / len(self.slots)


def prepare(arch: str, kernel: list[str]) -> measure.Boot:
    row = Row("timeline", f"bench timeline {MILLISECONDS}", modes=list(TITLES))
    return measure.prepare(Table("picture", "", [row]), [arch], kernel)[0]


def draw(outputs: list[str]) -> str:
    shapes: list[str] = []
    top = 0
    for title, output in zip(TITLES.values(), outputs, strict=True):
        lines = re.findall(r"^group (\d+) ([01]+) (.+)$", output, re.M)
        groups = [Group(name, int(size), slots) for size, slots, name in lines]
        shapes += _panel(title, groups, top)
        top += HEADING + LANE * len(groups)
    for ms in range(0, MILLISECONDS + 1, TICK_MS):
        shapes.append(_text(LEFT + PLOT * ms / MILLISECONDS, top + 16, str(ms), "middle"))
    caption = "milliseconds, under emulation; a bar is as thick as the counters it holds"
    shapes.append(_text(LEFT + PLOT / 2, top + 34, caption, "middle"))
    size = f'width="{LEFT + PLOT + RIGHT}" height="{top + AXIS}"'
    return "\n".join(
        [
            "<!-- SPDX-License-Identifier: GPL-2.0 -->",
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" '
            'font-size="12">',
            "<title>Which group of events holds counters when, under C and under Rust</title>",
            f'<rect {size} fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _panel(title: str, groups: list[Group], top: int) -> Iterator[str]:
    busy = sum(group.size * group.share for group in groups)
    heading = f"{title}: {busy:.1f} counters busy"
    yield f'<g font-weight="bold" font-size="14">{_text(LEFT, top + 26, heading)}</g>'
    yield _text(LEFT + PLOT + RIGHT - 10, top + 26, "counting", "end")
    for n, group in enumerate(groups):
        middle = top + HEADING + LANE * (n + 0.5)
        yield _text(LEFT - 10, middle + 4, group.name, "end")
        yield _text(LEFT + PLOT + RIGHT - 10, middle + 4, f"{group.share:.0%}", "end")
        yield f'<path d="M{LEFT} {middle:g}h{PLOT}" stroke="#d1d5db"/>'
        slot = PLOT / len(group.slots)
        if bars := "".join(
            f"M{LEFT + run.start() * slot:g} {middle:g}h{len(run[0]) * slot:g}"
            for run in re.finditer("1+", group.slots)
        ):
            colour = COLOURS[n % len(COLOURS)]
            yield f'<path d="{bars}" stroke="{colour}" stroke-width="{PER_COUNTER * group.size}"/>'


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(text)}</text>'
