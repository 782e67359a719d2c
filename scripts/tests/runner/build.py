# SPDX-License-Identifier: GPL-2.0
"""Builds a suite's guest programs in the toolchain."""

import subprocess
from pathlib import Path

from toolchain import cache, host, kernel, module, root, sources
from toolchain.arch import ARCHES
from toolchain.progress import step

from .suite import TESTS, SuiteError

# The Debian packages whose programs a suite's build.mk takes from the toolchain.
PACKAGES = {"command": ["promtool"]}


def programs(suite: str, arch: str, linux: str) -> list[Path]:
    """The programs to copy into the guest, up to date."""
    root.install(*PACKAGES.get(suite, []))
    out = cache.checkout_folder("tests", arch)
    make = ["make", "-s", f"-j{host.JOBS}", f"SUITE={suite}", f"OUT={out}"]
    make += [f"KSRC={sources.linux(linux)}", f"CC={ARCHES[arch].compiler}"]
    with cache.lock(out):
        step(f"building the {suite} tests for {arch}", root.command(make, TESTS))
    return sorted(path for path in (out / "bin" / suite).iterdir() if not path.suffix)


def mutant(script: Path, arch: str, variants: list[str], linux: str) -> Path:
    """rust_perf.ko, built with the sed `script` applied to each of its Rust files."""

    def edit_file(content: bytes) -> bytes:
        line = ["sed", "-f", script.name]
        sed = subprocess.run(
            line, input=content, cwd=script.parent, capture_output=True, check=False
        )
        if sed.returncode:
            raise SuiteError(sed.stderr.decode().strip())
        return sed.stdout

    def edit(files: module.Sources) -> module.Sources:
        edited = files | {name: edit_file(files[name]) for name in files if name.suffix == ".rs"}
        if edited == files:
            raise SuiteError(f"{script} changes nothing in rust/")
        return edited

    return module.build(ARCHES[arch], kernel.build(ARCHES[arch], variants, linux), edit)
