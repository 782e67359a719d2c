# SPDX-License-Identifier: GPL-2.0
"""The emulated machine, as QEMU's and the kernel's command lines."""

import re
from argparse import Namespace
from pathlib import Path

from qemu import models
from toolchain import cache, emulator, root
from toolchain.arch import ARCHES, ARM64
from toolchain.host import SetupError

MOST_CPUS = {"arm64": 512, "x86_64": 255}
LEAST_MIB = 256
FIRMWARE = ["-L", "/usr/share/qemu", "-L", "/usr/share/seabios"]


def cpu_arguments(options: Namespace) -> list[str]:
    """Checks the options too, so call it before any long step."""
    possible = options.possible_cpus or options.cpus
    if possible < options.cpus:
        raise SetupError(f"--possible-cpus {possible} is fewer than --cpus {options.cpus}")
    if possible > MOST_CPUS[options.arch]:
        raise SetupError(f"{options.arch} guests have at most {MOST_CPUS[options.arch]} CPUs")
    if options.memory < LEAST_MIB:
        raise SetupError(
            f"the guest's files live in its memory: give --memory at least {LEAST_MIB}"
        )
    try:
        arguments = models.qemu_arguments(
            options.arch,
            options.cpus,
            options.pmu,
            options.rmids,
            options.model or [],
            patched=not options.stock_qemu,
        )
    except models.ModelError as error:
        raise SetupError(str(error)) from error
    if possible == options.cpus or options.arch == ARM64.name:  # See _device_tree().
        return arguments
    if any("sockets=" in argument for argument in arguments):
        raise SetupError("offline CPUs would fill the further L3 domains: drop --possible-cpus")
    return [*arguments, "-smp", f"{options.cpus},maxcpus={possible}"]


def command(options: Namespace) -> list[str]:
    """QEMU, with all but the kernel, the initramfs and the serial ports."""
    arch = ARCHES[options.arch]
    program = f"qemu-system-{arch.gnu}"
    line = [program if options.stock_qemu else str(emulator.build().output / program)]
    line += ["-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"]
    line += ["-m", str(options.memory), *cpu_arguments(options)]
    kernel = [f"console={arch.uart}0", "panic=-1", "oops=panic", "printk.devkmsg=on"]
    if arch is ARM64:
        line += ["-machine", "virt,gic-version=3,its=off,dtb-randomness=off"]
        if (options.possible_cpus or 0) > options.cpus:
            line += ["-dtb", str(_device_tree(line, options.cpus, options.possible_cpus))]
            kernel += [f"maxcpus={options.cpus}"]
    else:
        line += ["-machine", "pc", *FIRMWARE]
        # Checks against the wall clock fail when the host is busy.
        kernel += ["no_timer_check", "tsc=reliable", "reboot=triple"]
        kernel += ["tsc_early_khz=1000000"] if options.icount else []
    line += ["-icount", "shift=0,sleep=off"] if options.icount else ["-accel", "tcg,thread=multi"]
    return [*line, "-append", " ".join([*kernel, *options.append, "--", f"/dev/{arch.uart}1"])]


def _device_tree(machine: list[str], present: int, possible: int) -> Path:
    """The machine's own tree with further CPUs, which would be too slow to emulate."""

    def make(target: Path) -> None:
        with cache.scratch() as folder:
            ports = ["-serial", "null", "-serial", "null"]
            root.output([*machine, *ports, "-machine", "dumpdtb=real.dtb"], folder)
            real = root.output(["dtc", "-q", "-O", "dts", "real.dtb"], folder)
            # Sixteen CPUs make a cluster under GICv3.
            ids = (cpu // 16 << 8 | cpu % 16 for cpu in range(present, possible))
            nodes = "".join(
                f'cpu@{mpidr:x}x {{ device_type = "cpu"; compatible = "arm,armv8"; '
                f'enable-method = "psci"; reg = <{mpidr}>; }};\n'
                for mpidr in ids
            )
            removal = "/delete-node/ cpu-map;" if re.search(r"\bcpu-map\b", real) else ""
            (folder / "new.dts").write_text(f"{real}\n/ {{ cpus {{ {removal}\n{nodes} }}; }};\n")
            root.output(["dtc", "-q", "-O", "dtb", "-o", target, "new.dts"], folder)

    key = cache.digest(str(possible), *machine)
    return cache.entry(cache.CACHE / "guest" / f"{key}.dtb", make)
