# SPDX-License-Identifier: GPL-2.0
"""What to measure: the tables that scenarios/*.toml describe."""

import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path

from toolchain import cache
from toolchain.arch import ARCHES
from toolchain.host import SetupError

SCENARIOS = cache.SCRIPTS / "bench/scenarios"
# Each mode is a column. The command sees its name as $MODE.
MODES = {
    "no-hooks": "No hooks",
    "no-perf": "No perf",
    "c": "C",
    "bpf": "BPF",
    "rust": "Rust",
}


@dataclass(frozen=True)
class Row:
    """A table's own keys are the defaults of its rows."""

    label: str
    command: str
    """Runs in the guest, and prints a line "figure VALUE NAME" for each figure."""
    arch: list[str] = field(default_factory=lambda: list(ARCHES))
    flags: list[str] = field(default_factory=list)
    """For scripts/vm. Rows with equal flags share a boot."""
    modes: list[str] = field(default_factory=lambda: ["c", "rust"])
    figures: list[str] = field(default_factory=list)
    """Those to show. The default is all, and "interrupts off" only if it is named."""
    params: str = ""
    """Of the module."""
    proof: str = "sched_ins"
    """The counter in stats that shows that Rust did the work."""
    loads_itself: bool = False
    """In mode "rust", the command loads the module and makes its own proof."""


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    rows: list[Row]


def discover() -> list[Table]:
    return [table for file in sorted(SCENARIOS.glob("*.toml")) for table in read(file)]


def read(file: Path) -> list[Table]:
    tables = []
    try:
        for name, keys in tomllib.loads(file.read_text()).items():
            title, rows = keys.pop("title"), keys.pop("rows")
            tables.append(Table(name, title, [_checked(Row(**keys | row)) for row in rows]))
    except (KeyError, TypeError, ValueError) as error:
        known = ", ".join(key.name for key in fields(Row))
        raise SetupError(
            f"{file}: {error}. A table needs a title and rows; a row's keys are {known}"
        ) from error
    return tables


def _checked(row: Row) -> Row:
    if unknown := (set(row.modes) - MODES.keys()) | (set(row.arch) - ARCHES.keys()):
        raise ValueError(f"'{min(unknown)}' is neither a mode nor an architecture")
    return row
