# SPDX-License-Identifier: GPL-2.0
"""Static C programs for the guest, cached by the content of their sources."""

from collections.abc import Sequence
from pathlib import Path

from toolchain import cache, root
from toolchain.arch import X86_64, Arch
from toolchain.progress import step

MODEL = cache.SCRIPTS / "qemu/guest"
FLAGS = ["-O2", "-Wall", "-Werror", "-D_GNU_SOURCE=", "-static", "-pthread"]


def build(arch: Arch, name: str, sources: Sequence[Path]) -> Path:
    """Link `sources` into one program. They see the headers beside any of them, and model.h."""
    folders = sorted({MODEL, *(source.parent for source in sources)})
    headers = [header for folder in folders for header in folder.glob("*.h")]
    key = cache.digest(cache.digest_files([*sources, *headers]), *FLAGS)

    def link(folder: Path) -> None:
        folder.mkdir()
        includes = [f"-I{folder}" for folder in folders]
        line: root.Command = [
            arch.compiler,
            *FLAGS,
            *includes,
            "-o",
            folder / name,
            *sources,
            "-lm",
        ]
        mounts = {folder: folder for folder in folders if folder.exists()}
        step(f"compiling {name} for {arch.name}", root.command(line, mounts=mounts))

    return cache.entry(cache.CACHE / "programs" / f"{name}-{arch.name}-{key}", link) / name


def build_file(arch: Arch, source: Path) -> Path:
    return build(arch, source.stem, [source.resolve()])


def standard(arch: Arch) -> list[Path]:
    """The models' own tools, which are for x86 hardware."""
    sources = sorted(MODEL.glob("*.c")) if arch is X86_64 else []
    return [build_file(arch, source) for source in sources]
