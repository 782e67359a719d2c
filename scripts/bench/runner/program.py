# SPDX-License-Identifier: GPL-2.0
"""The guest's "bench" program: every scenario, on the tests' C library."""

from toolchain import cache, image, programs, vm
from toolchain.arch import ARCHES

BENCH = cache.SCRIPTS / "bench"
LIBRARY = cache.SCRIPTS / "tests/lib"
# A random layout changes how many pages a fork copies, and so its cost by several percent.
REPEATABLE = "norandmaps"


def add_to(guest: vm.Guest) -> None:
    sources = [*BENCH.glob("guest/*.c"), *BENCH.glob("scenarios/*.c")]
    sources += [file for file in LIBRARY.glob("*.c") if file.name != "harness.c"]
    program = programs.build(ARCHES[guest.options.arch], "bench", sorted(sources))
    guest.files[f"{image.BIN}/bench"] = program
