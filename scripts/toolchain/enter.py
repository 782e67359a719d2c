# SPDX-License-Identifier: GPL-2.0
"""Run COMMAND in the toolchain, setting that up first if need be.

The checkout, the cache and the current folder keep their paths. $WORK is a
folder in the cache that belongs to this checkout. $ARCH and $CROSS_COMPILE are
for the guest. With --kernel, $KERNEL_SOURCE is the patched tree and $KDIR its
build; other checkouts share both, so do not write to them.
"""

import argparse
import os
from pathlib import Path

from toolchain import builds, cache, kernel, root, sources
from toolchain.arch import ARCHES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--arch", choices=ARCHES, default="arm64", help="default: arm64")
    sources.add_linux_argument(parser)
    parser.add_argument("--kernel", action="store_true", help="build and mount the test kernel")
    parser.add_argument(
        "--install", action="append", default=[], metavar="PACKAGE", help="add a Debian package"
    )
    parser.add_argument("command", nargs="+", metavar="COMMAND")
    options = parser.parse_args()
    arch = ARCHES[options.arch]
    root.install(*options.install)
    env = {
        "WORK": str(cache.checkout_folder()),
        "ARCH": arch.name,
        "CROSS_COMPILE": arch.compiler.removesuffix("gcc"),
    }
    here = Path.cwd()
    mounts = {} if len(here.parts) < 3 else {here: here}
    if options.kernel:
        mounts |= kernel.build(arch, linux=options.linux).mounts
        env |= {"KERNEL_SOURCE": str(builds.SOURCE), "KDIR": str(builds.OUTPUT)}
    command = root.command(options.command, here if here in mounts else cache.CHECKOUT, mounts, env)
    return os.spawnvp(os.P_WAIT, command[0], command)
