# SPDX-License-Identifier: GPL-2.0
"""The emulated machine, as QEMU's and the kernel's command lines."""

import struct
from argparse import Namespace
from functools import partial
from pathlib import Path

from qemu import models
from toolchain import cache, device_tree, emulator
from toolchain.arch import ARCHES, ARM64
from toolchain.host import SetupError

MOST_CPUS = {"arm64": 512, "x86_64": 255}
LEAST_MIB = 256
BARE = ["-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"]
PC = ["-machine", "pc", "-L", "/usr/share/qemu", "-L", "/usr/share/seabios"]
PARALLEL = ["-accel", "tcg,thread=multi"]
# Neither the host's clock nor its entropy reaches such a guest, so a run repeats exactly.
COUNTED = ["-icount", "shift=0,sleep=off", "-rtc", "base=2000-01-01,clock=vm", "-seed", "1"]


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
    if possible > options.cpus and any("sockets=" in argument for argument in arguments):
        raise SetupError("offline CPUs would fill the further L3 domains: drop --possible-cpus")
    if possible > options.cpus and models.cores(options.arch, options.pmu):
        raise SetupError("offline CPUs would be of neither kind of core: drop --possible-cpus")
    return arguments


def command(options: Namespace) -> list[str]:
    """QEMU, with all but the kernel, the initramfs and the serial ports."""
    arch = ARCHES[options.arch]
    program = f"qemu-system-{arch.gnu}"
    line = [program if options.stock_qemu else str(emulator.build().output / program)]
    line += [*BARE, "-m", str(options.memory), *cpu_arguments(options)]
    kernel = [f"console={arch.uart}0", "panic=-1", "oops=panic", "printk.devkmsg=on"]
    has_offline_cpus = (options.possible_cpus or 0) > options.cpus
    kernel += [f"maxcpus={options.cpus}"] * has_offline_cpus
    if arch is ARM64:
        line += ["-machine", "virt,gic-version=3,its=off,dtb-randomness=off"]
        if has_offline_cpus:
            edit = partial(
                device_tree.with_offline_cpus, present=options.cpus, possible=options.possible_cpus
            )
            line += ["-dtb", str(device_tree.edited(line, edit))]
        elif cores := models.cores(options.arch, options.pmu):
            edit = partial(device_tree.with_pmus, cores=cores, cpus=options.cpus)
            line += ["-dtb", str(device_tree.edited(line, edit))]
    else:
        line += PC
        if has_offline_cpus:
            line += ["-acpitable", f"sig=APIC,rev=3,data={_madt(options.possible_cpus)}"]
            kernel += ["acpi_apic_instance=2"]
        # Checks against the wall clock fail when the host is busy.
        kernel += ["no_timer_check", "tsc=reliable", "reboot=triple"]
        kernel += ["tsc_early_khz=1000000"] if options.icount else []
    line += COUNTED if options.icount else PARALLEL
    return [*line, "-append", " ".join([*kernel, *options.append, "--", f"/dev/{arch.uart}1"])]


def _madt(possible: int) -> Path:
    """A second ACPI table of CPUs. Under TCG, Linux ignores those that QEMU lists as unplugged."""
    table = struct.pack("<II", 0xFEE00000, 1)
    for cpu in range(possible):
        table += struct.pack("<BBBBI", 0, 8, cpu, cpu, 1)
    table += struct.pack("<BBBBII", 1, 12, 0, 0, 0xFEC00000, 0)  # The I/O APIC
    table += struct.pack("<BBBBIH", 2, 10, 0, 0, 2, 0)  # The timer is on its pin 2
    path = cache.CACHE / "guest" / f"{cache.digest(table)}.madt"
    return cache.entry(path, lambda target: target.write_bytes(table))
