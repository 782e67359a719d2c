# SPDX-License-Identifier: GPL-2.0
"""rust-perf, the operator's command, cached by the content of its sources."""

import re
import shutil
from pathlib import Path

from toolchain import cache, image, root
from toolchain.arch import X86_64, Arch
from toolchain.host import SetupError
from toolchain.progress import step

NAME = "rust-perf"
CRATE = cache.CHECKOUT / "rust/cli"
MIT = "Permission is hereby granted"


def build(arch: Arch, static: bool = True) -> Path:
    work = _work("build", static)

    def compile_program(folder: Path) -> None:
        with cache.lock(work):
            command = cargo(arch, "build", static=static)
            step(f"building {NAME} for {arch.name}", command, show_warnings=True)
            folder.mkdir()
            shutil.copy(work / _triple(arch) / "release" / NAME, folder)

    key = cache.digest(cache.digest_files([Path(__file__)]), work.name, *_sources())
    entry = cache.CACHE / "programs" / f"{NAME}-{arch.name}-{key}"
    return cache.entry(entry, compile_program) / NAME


def write_manual(folder: Path) -> None:
    """Its manual pages and shell completions."""
    which = [f"--manifest-path={CRATE}/Cargo.toml", "--features=manual", f"--bin={NAME}-manual"]
    step(f"writing the manual of {NAME}", cargo(X86_64, "run", *which, static=False, cwd=folder))


def licences(arch: Arch) -> str:
    """The notice of each crate that is linked into it."""
    line = ["cargo", "tree", "--locked", f"--target={_triple(arch)}", "--prefix=none"]
    home = cache.folder("cargo")
    tree = root.output(["env", f"CARGO_HOME={home}", *line, "--edges=normal,no-proc-macro"], CRATE)
    notices = []
    for name, version in sorted(set(re.findall(r"^(\S+) v(\S+)", tree, re.M)[1:])):
        files = sorted(home.glob(f"registry/src/*/{name}-{version}/LICENSE*"))
        mit = [text for text in map(Path.read_text, files) if MIT in text]
        if not mit:
            raise SetupError(f"the crate {name} has no MIT licence, as its package would claim")
        notices.append(f"{name} {version}\n\n{mit[0].strip()}\n")
    return "\n\n".join(notices)


def cargo(
    arch: Arch, subcommand: str, *arguments: str, static: bool = True, cwd: Path = CRATE
) -> list[str]:
    """Cargo on the crate. The host tests and the x86_64 guest share their compiled crates."""
    flags = [*["-Ctarget-feature=+crt-static"] * static, f"-Clinker={arch.compiler}"]
    if arch is not X86_64:
        flags.append(f"--sysroot={_standard_library(arch)}")
    env = {
        "CARGO_HOME": str(cache.folder("cargo")),
        "CARGO_TARGET_DIR": str(_work(subcommand, static)),
        "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags),
    }
    line = ["cargo", subcommand, "--locked", "--release", f"--target={_triple(arch)}", *arguments]
    return root.command(line, cwd, env=env)


def _work(subcommand: str, static: bool) -> Path:
    """Cargo locks this folder, and a linter at low priority must not hold up a build."""
    purpose = "lint" if subcommand == "clippy" else "build" if static else "package"
    return cache.checkout_folder("command", purpose)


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
