# SPDX-License-Identifier: GPL-2.0
"""Boots the guests of a table and collects its figures."""

import re
import shlex
from collections import defaultdict
from dataclasses import dataclass

from bench.runner import peer, plugin, program
from bench.runner.tables import SCENARIOS, Row, Table
from toolchain import image, module, vm
from toolchain.host import SetupError

IRQS_OFF = "interrupts off"
NEXT_RUN = "--- next run ---"
SYSFS = "/sys/kernel/rust_perf"
SECONDS_PER_BOOT = 1800


@dataclass(frozen=True)
class Cell:
    label: str
    figure: str
    arch: str
    mode: str


Figures = dict[Cell, float]


@dataclass
class Boot:
    guest: vm.Guest
    runs: list[tuple[Row, str]]
    """Each with its mode."""

    def outputs(self) -> list[str]:
        """What each run printed, with the figure that only the emulator knows added."""
        script = "set -e\n" + "".join(_script(row, mode) for row, mode in self.runs)
        if not any(IRQS_OFF in row.figures for row, _ in self.runs):
            return self.guest.output(script).split(NEXT_RUN)[1:]
        marks = [plugin.MARK_FROM], [plugin.MARK_TO]
        text, sections = plugin.watch(self.guest, script, *marks, blocks=False)
        outputs = []
        for output in text.split(NEXT_RUN)[1:]:
            own = [sections.pop(0) for line in output.splitlines() if line == "section"]
            if own:
                output += f"figure {max(it.longest_irqs_off for it in own)} {IRQS_OFF}\n"
            outputs.append(output)
        return outputs

    def figures(self) -> Figures:
        figures = {}
        for (row, mode), output in zip(self.runs, self.outputs(), strict=True):
            lines = re.findall(r"^figure (\S+) (.+)$", output, re.M)
            found = {name: float(value) for value, name in lines}
            wanted = row.figures or [name for name in found if name != IRQS_OFF]
            if not wanted or set(wanted) - found.keys():
                raise SetupError(f"'{row.command}' did not print its figures, but:\n{output}")
            for name in wanted:
                figures[Cell(row.label, name, self.guest.options.arch, mode)] = found[name]
        return figures


def _script(row: Row, mode: str) -> str:
    lines = [f"MODE={mode} sh -ec {shlex.quote(row.command)}"]
    if mode == "rust" and not row.loads_itself:
        lines = [
            f"insmod /{module.NAME} {row.params}",
            *lines,
            f"grep -qx attached {SYSFS}/state && grep -q '^{row.proof} [1-9]' {SYSFS}/stats || "
            f"{{ echo 'Rust did not do the work:'; cat {SYSFS}/state {SYSFS}/stats; exit 1; }}",
            "rmmod rust_perf",
        ]
    return "\n".join([f"echo '{NEXT_RUN}'", *lines, ""])


def prepare(table: Table, arches: list[str], kernel: list[str]) -> list[Boot]:
    """Build all that the table needs. `kernel` are the flags of scripts/vm that pick it."""
    boots: dict[tuple[str, ...], list[tuple[Row, str]]] = defaultdict(list)
    for row in table.rows:
        for arch in (arch for arch in row.arch if arch in arches):
            for mode in row.modes:
                other_kernel = ["--config=no-hooks", "--no-module"] if mode == "no-hooks" else []
                flags = (f"--arch={arch}", *kernel, *_pmu(arch, row), *row.flags, *other_kernel)
                boots[flags].append((row, mode))
    return [Boot(_guest(flags, runs), runs) for flags, runs in boots.items()]


def _pmu(arch: str, row: Row) -> list[str]:
    """Six general counters on both architectures, unless the row picks its PMU."""
    picks = any(flag.startswith("--pmu") for flag in row.flags)
    return ["--model=counters=6"] if arch == "x86_64" and not picks else []


def _guest(flags: tuple[str, ...], runs: list[tuple[Row, str]]) -> vm.Guest:
    common = ["--icount", f"--timeout={SECONDS_PER_BOOT}", f"--append={program.REPEATABLE}"]
    guest = vm.prepare(vm.parser().parse_args([*common, *flags]))
    program.add_to(guest)
    guest.files |= {f"{image.BIN}/{file.name}": file for file in SCENARIOS.glob("*.sh")}
    if any(mode == "bpf" for _, mode in runs):
        peer.add_to(guest)
    return guest
