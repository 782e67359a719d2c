# SPDX-License-Identifier: GPL-2.0
"""Changes to the device tree of QEMU's arm64 machine, made on its source."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from toolchain import cache, root

GIC = "/intc@8000000"
PMU_INTERRUPT = "1 7 4"  # PPI 7, level-triggered
# The cells in an entry of each property that ends with an interrupt of the GIC.
ENTRY_CELLS = {"interrupts": 3, "interrupt-map": 10}


def edited(machine: list[str], edit: Callable[[str], str]) -> Path:
    """The tree that the QEMU command `machine` makes, compiled again after `edit`."""

    def dump(target: Path) -> None:
        with cache.scratch() as folder:
            ports = ["-serial", "null", "-serial", "null"]
            root.output([*machine, *ports, "-machine", "dumpdtb=real.dtb"], folder)
            root.output(["dtc", "-q", "-O", "dts", "-o", target, "real.dtb"], folder)

    def compile_source(target: Path) -> None:
        with cache.scratch() as folder:
            (folder / "new.dts").write_text(source)
            root.output(["dtc", "-q", "-O", "dtb", "-o", target, "new.dts"], folder)

    home = cache.CACHE / "guest"
    source = edit(cache.entry(home / f"{cache.digest(*machine)}.dts", dump).read_text())
    return cache.entry(home / f"{cache.digest(source)}.dtb", compile_source)


def with_offline_cpus(source: str, present: int, possible: int) -> str:
    """Add CPUs that would be too slow to emulate."""
    # Sixteen CPUs make a cluster under GICv3.
    ids = (cpu // 16 << 8 | cpu % 16 for cpu in range(present, possible))
    nodes = "".join(
        f'cpu@{mpidr:x}x {{ device_type = "cpu"; compatible = "arm,armv8"; '
        f'enable-method = "psci"; reg = <{mpidr}>; }};\n'
        for mpidr in ids
    )
    removal = "/delete-node/ cpu-map;" if re.search(r"\bcpu-map\b", source) else ""
    return f"{source}\n/ {{ cpus {{ {removal}\n{nodes} }}; }};\n"


def with_pmus(source: str, cores: Sequence[str], cpus: int) -> str:
    """Replace the PMU by one for each of `cores`, which share the CPUs evenly and in order."""
    size = cpus // len(cores)
    partitions = pmus = ""
    for index, core in enumerate(cores):
        members = " ".join(f"&{{/cpus/cpu@{index * size + cpu}}}" for cpu in range(size))
        partitions += f"part{index}: interrupt-partition-{index} {{ affinity = <{members}>; }};\n"
        # Linux gives an event that names no PMU and no CPU to the last node: make that CPU 0's.
        pmus = (
            f'pmu-{index} {{ compatible = "arm,{core}-pmu"; '
            f"interrupts = <{PMU_INTERRUPT} &part{index}>; }};\n{pmus}"
        )
    return (
        f"{_with_partition_cells(source)}\n"
        f"&{{{GIC}}} {{ #interrupt-cells = <4>; ppi-partitions {{\n{partitions} }}; }};\n"
        f"/ {{ /delete-node/ pmu;\n{pmus} }};\n"
    )


def _with_partition_cells(source: str) -> str:
    """Give every interrupt a fourth cell. It names a partition of the CPUs, or 0 for all."""

    def widen(found: re.Match[str]) -> str:
        name, cells = found[1], found[2].split()
        size = ENTRY_CELLS[name]
        entries = (" ".join(cells[at : at + size]) + " 0" for at in range(0, len(cells), size))
        return f"{name} = <{' '.join(entries)}>"

    return re.sub(rf"(?<=\s)({'|'.join(ENTRY_CELLS)}) = <(.*?)>", widen, source)
