# SPDX-License-Identifier: GPL-2.0
"""Runs a guest under plugin.c, and reads what that saw."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolchain import cache, root, sources, vm
from toolchain.host import SetupError
from toolchain.progress import step

SOURCE = cache.SCRIPTS / "bench/plugin.c"
# The system calls with which the bench program brackets what it measures.
MARK_FROM = "sys_getpgid"
MARK_TO = "sys_getsid"


@dataclass
class Section:
    longest_irqs_off: int
    runs: Counter[int] = field(default_factory=Counter)
    """How often the instruction at each address ran."""


def kernel_symbols(guest: vm.Guest) -> list[tuple[int, str]]:
    lines = (guest.kernel.output / "System.map").read_text().splitlines()
    return [
        (int(address, 16), name)
        for address, kind, name in map(str.split, lines)
        if kind in "tTwW" and not name.startswith("__pi_")
    ]


def watch(
    guest: vm.Guest, script: str, starts: Iterable[str], ends: Iterable[str], blocks: bool
) -> tuple[str, list[Section]]:
    """What the script printed, and each section between a call of `starts` and one of `ends`."""
    symbols = kernel_symbols(guest)
    with cache.scratch() as folder:
        words = [str(_build()), f"out={folder}/sections", *["blocks=on"] * blocks]
        for option, names in (("from", starts), ("to", ends)):
            words += [f"{option}={at:x}" for name in names for at in _addresses(symbols, name)]
        option = ",".join(word.replace(",", ",,") for word in words)
        output = replace(guest, qemu=[*guest.qemu, "-plugin", option]).output(script)
        return output, _parse((folder / "sections").read_text())


def _addresses(symbols: list[tuple[int, str]], wanted: str) -> list[int]:
    spellings = (wanted, f"__arm64_{wanted}", f"__x64_{wanted}")
    if found := [address for address, name in symbols if name in spellings]:
        return found
    raise SetupError(f"the kernel has no function {wanted}. It may have been inlined")


def _parse(text: str) -> list[Section]:
    sections: list[Section] = []
    for first, *rest in map(str.split, text.splitlines()):
        if first == "section":
            sections.append(Section(int(rest[0])))
            continue
        for address in rest:
            sections[-1].runs[int(address, 16)] += int(first)
    return sections


def _build() -> Path:
    def link(target: Path) -> None:
        root.install("libglib2.0-dev", "pkgconf")
        script = 'gcc -O2 -Wall -Werror -shared -fPIC $(pkgconf --cflags glib-2.0) "$@"'
        line: root.Command = [f"-I{sources.qemu()}/include/qemu", "-o", target, SOURCE]
        step("compiling the QEMU plugin", root.command(["sh", "-c", script, "sh", *line]))

    return cache.entry(cache.CACHE / "programs" / f"plugin-{cache.digest_files([SOURCE])}.so", link)
