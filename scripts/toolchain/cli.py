# SPDX-License-Identifier: GPL-2.0
"""rust-perf, the operator's command: a static program, cached by the content of its sources."""

import shutil
from pathlib import Path

from toolchain import cache, image, root
from toolchain.arch import X86_64, Arch
from toolchain.progress import step

NAME = "rust-perf"
CRATE = cache.CHECKOUT / "rust/cli"


def build(arch: Arch) -> Path:
    def compile_program(folder: Path) -> None:
        with cache.lock(_work("build")):
            step(f"building {NAME} for {arch.name}", cargo(arch, "build"), show_warnings=True)
            folder.mkdir()
            shutil.copy(_work("build") / _triple(arch) / "release" / NAME, folder)

    key = cache.digest(cache.digest_files([Path(__file__)]), *_sources())
    entry = cache.CACHE / "programs" / f"{NAME}-{arch.name}-{key}"
    return cache.entry(entry, compile_program) / NAME


def cargo(arch: Arch, subcommand: str, *arguments: str) -> list[str]:
    """Cargo on the crate. The host tests and the x86_64 guest share their compiled crates."""
    flags = ["-Ctarget-feature=+crt-static", f"-Clinker={arch.compiler}"]
    if arch is not X86_64:
        flags.append(f"--sysroot={_standard_library(arch)}")
    env = {
        "CARGO_HOME": str(cache.folder("cargo")),
        "CARGO_TARGET_DIR": str(_work(subcommand)),
        "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags),
    }
    line = ["cargo", subcommand, "--locked", "--release", f"--target={_triple(arch)}", *arguments]
    return root.command(line, CRATE, env=env)


def _work(subcommand: str) -> Path:
    """Cargo locks this folder, and a linter at low priority must not hold up a build."""
    return cache.checkout_folder("command", "lint" if subcommand == "clippy" else "build")


def _triple(arch: Arch) -> str:
    return f"{arch.gnu}-unknown-linux-gnu"


def _standard_library(arch: Arch) -> Path:
    """Debian's for `arch`, which only the very same version of rustc accepts."""
    version = root.output(["dpkg-query", "--show", "--showformat=${Version}", "rustc"])
    return image.unpacked(arch, f"libstd-rust-dev={version}") / "usr"


def _sources() -> list[str]:
    """A digest of each file that goes into the program."""
    names = (file.relative_to(CRATE) for file in sorted(CRATE.rglob("*")) if file.is_file())
    return [
        cache.digest(str(name), (CRATE / name).read_bytes())
        for name in names
        if name.parts[0] not in ("target", "tests")
    ]
