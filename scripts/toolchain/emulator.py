# SPDX-License-Identifier: GPL-2.0
"""QEMU with our PMU and RDT models."""

import shlex

from toolchain import builds, cache, host, root, sources
from toolchain.arch import ARCHES
from toolchain.progress import step

FOLDER = cache.SCRIPTS / "qemu"
PATCHES = FOLDER / "patches"
PACKAGES = "bzip2 dpkg-dev libfdt-dev libglib2.0-dev meson pkgconf python3-venv zlib1g-dev".split()


def build() -> builds.Build:
    root.install(*PACKAGES)
    lines = (FOLDER / "configure.args").read_text().splitlines()
    options = shlex.join(line for line in lines if line and not line.startswith("#"))

    def compile_qemu(tree: builds.Build) -> None:
        def run(title: str, *command: str) -> None:
            step(title, root.command(command, builds.OUTPUT, tree.mounts))

        configured = tree.output / "configured"
        if not configured.exists() or configured.read_text() != options:
            cache.remove(tree.output)
            tree.output.mkdir()
            run("configuring QEMU", f"{builds.SOURCE}/configure", *shlex.split(options))
            configured.write_text(options)
        targets = (f"qemu-system-{arch.gnu}" for arch in ARCHES.values())
        run("building QEMU", "ninja", f"-j{host.JOBS}", *targets)

    return builds.obtain(["qemu"], sources.qemu(), PATCHES, options, compile_qemu)
