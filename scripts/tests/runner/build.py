# SPDX-License-Identifier: GPL-2.0
"""Builds a suite's guest programs in the toolchain."""

from pathlib import Path

from toolchain import cache, host, root, sources
from toolchain.arch import ARCHES
from toolchain.progress import step

from .suite import TESTS


def programs(suite: str, arch: str) -> list[Path]:
    """The programs to copy into the guest, up to date."""
    out = cache.checkout_folder("tests", arch)
    make = ["make", "-s", f"-j{host.JOBS}", f"SUITE={suite}", f"OUT={out}"]
    make += [f"KSRC={sources.linux()}", f"CC={ARCHES[arch].compiler}"]
    with cache.lock(out):
        step(f"building the {suite} tests for {arch}", root.command(make, TESTS))
    return sorted(path for path in (out / "bin" / suite).iterdir() if not path.suffix)
