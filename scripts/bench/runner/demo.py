# SPDX-License-Identifier: GPL-2.0
"""make run: demo.sh in an arm64 guest, on the distribution's QEMU."""

from bench.runner import program
from toolchain import host, vm


def main() -> int:
    guest = vm.prepare(vm.parser().parse_args(["--icount", "--stock-qemu"]))
    program.add_to(guest)
    host.say("booting")
    return guest.run((program.BENCH / "demo.sh").read_text())


if __name__ == "__main__":
    host.run_main(main)
