# SPDX-License-Identifier: GPL-2.0
"""rust_perf.ko, built from this checkout against a test kernel."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from toolchain import builds, cache, cli, kernel, root, series
from toolchain.arch import Arch
from toolchain.progress import StepFailed, step

NAME = "rust_perf.ko"
# Fixed paths, so that the result does not depend on where the checkout is.
SOURCE = Path("/build/rust_perf")
OUTPUT = Path("/build/module")

Sources = dict[Path, bytes]


def build(arch: Arch, tree: builds.Build, edit: Callable[[Sources], Sources] | None = None) -> Path:
    """With `edit`, a mutant: tests use one to show that they notice a fault."""
    sources = edit(_read_sources()) if edit else _read_sources()

    def compile_module(folder: Path) -> None:
        with _workspace(tree, "mutant" if edit else "module", sources) as work:
            for linked in ("Module.symvers", NAME):  # The kernel's exports may have changed.
                cache.remove(work.output / linked)
            _kbuild(f"building {NAME} for {arch.name}", arch, tree, work)
            folder.mkdir()
            shutil.copy(work.output / NAME, folder)

    contents = (cache.digest(str(name), content) for name, content in sources.items())
    key = cache.digest(tree.folder.name, *contents)
    return cache.entry(cache.CACHE / "modules" / key, compile_module) / NAME


def install(arch: Arch, tree: builds.Build, top: Path) -> None:
    """Into lib/modules under `top`: stripped, signed and compressed like the kernel's own."""
    with _workspace(tree, "module", _read_sources()) as work:
        _kbuild(f"building {NAME} for {arch.name}", arch, tree, work)
        options = [f"INSTALL_MOD_PATH={top}", "INSTALL_MOD_STRIP=1", "DEPMOD=true"]
        _kbuild(f"installing {NAME}", arch, tree, work, *options, target="modules_install")


def bindings(arch: Arch, tree: builds.Build) -> Path:
    """What bindgen makes of this checkout's headers."""
    with _workspace(tree, "module", _read_sources()) as work:
        _kbuild(f"building {NAME} for {arch.name}", arch, tree, work)
        return work.output / "rust/bindings/generated.rs"


def clippy(arch: Arch, tree: builds.Build) -> None:
    with _workspace(tree, "clippy", _read_sources()) as work:
        title = f"running clippy on {NAME} for {arch.name}"
        _kbuild(title, arch, tree, work, "CLIPPY=1", "KRUSTFLAGS=-Dwarnings", "KCFLAGS=-Werror")


def _kbuild(
    title: str,
    arch: Arch,
    tree: builds.Build,
    work: builds.Build,
    *options: str,
    target: str = "modules",
) -> None:
    mounts = tree.mounts | {SOURCE: work.source, OUTPUT: work.output}
    make = kernel.make(arch, tree, f"M={SOURCE}", f"MO={OUTPUT}", *options, target)
    step(title, root.command(make, mounts=mounts), show_warnings=True)


@contextmanager
def _workspace(tree: builds.Build, purpose: str, sources: Sources) -> Iterator[builds.Build]:
    """This checkout's folder for Kbuild, with a copy of `sources` that no edit can disturb.

    It is emptied when the kernel's headers change: they may have become older.
    """
    state = tree.state
    headers = (f"{name} {mark}" for name, mark in state.files.items() if not name.endswith(".c"))
    interface = cache.digest(state.origin, state.settings, *sorted(headers))
    work = builds.Build(cache.checkout_folder(f"{purpose}-{tree.folder.parent.name}"))
    with cache.lock(work.folder):
        if not work.done.exists() or work.done.read_text() != interface:
            cache.remove(work.output)
            work.output.mkdir()
        work.done.unlink(missing_ok=True)  # Stays absent if the build is interrupted.
        _mirror(sources, work.source)
        try:
            yield work
        except StepFailed:
            work.done.write_text(interface)
            raise
        work.done.write_text(interface)


def _mirror(sources: Sources, folder: Path) -> None:
    for file in list(folder.rglob("*")):
        if file.is_file() and file.relative_to(folder) not in sources:
            file.unlink()
    for name, content in sources.items():
        if series.content(folder / name) != content:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def _read_sources() -> Sources:
    """Kbuild, the scripts that it names and rust/, less the command and what a build left."""
    top = cache.CHECKOUT
    scripts = re.findall(r"\$\(src\)/(scripts/[\w./-]+)", (top / "Kbuild").read_text())
    names = {Path("Kbuild"), *map(Path, scripts)}
    files = (file for file in (top / "rust").rglob("*") if not file.is_relative_to(cli.CRATE))
    names |= {file.relative_to(top) for file in files if file.is_file()}
    ignored = [line.strip("/") for line in (top / ".gitignore").read_text().splitlines()]
    return {
        name: (top / name).read_bytes()
        for name in sorted(names)
        if not any(fnmatch(part, pattern) for part in name.parts for pattern in ignored)
    }
