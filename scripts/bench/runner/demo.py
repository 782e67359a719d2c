# SPDX-License-Identifier: GPL-2.0
"""make run: demo.sh in an arm64 guest, on the distribution's QEMU."""

import argparse

from bench.runner import program
from toolchain import host, sources, vm


def main() -> int:
    parser = argparse.ArgumentParser(prog="make run", description=__doc__)
    sources.add_linux_argument(parser)
    linux = sources.choose(parser.parse_args().linux)
    guest = vm.prepare(vm.parser().parse_args(["--icount", "--stock-qemu", f"--linux={linux}"]))
    program.add_to(guest)
    host.say("booting")
    return guest.run((program.BENCH / "demo.sh").read_text())


if __name__ == "__main__":
    host.run_main(main)
