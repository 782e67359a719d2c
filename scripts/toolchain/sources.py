# SPDX-License-Identifier: GPL-2.0
"""Pristine source trees of Linux and QEMU in the cache. Nothing ever writes to them."""

import argparse
import functools
import os
import re
import tarfile
from pathlib import Path
from typing import NamedTuple

from toolchain import cache, root, served, source_index
from toolchain.host import SetupError, say
from toolchain.progress import step

INPUT = Path("/build/input")
UNPACK = "tar -x --no-same-owner --strip-components=1"
FOLDER = cache.CACHE / "sources"


def add_linux_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--linux",
        type=_series_named,
        metavar="SERIES",
        help=f"{' or '.join(served.SERIES)}; default: KSRC's, or the first that Debian still has",
    )


def _series_named(text: str) -> str:
    name = re.sub(r"^(linux)?[ -]*v?|\.[xy]$", "", text.strip().lower())
    if name not in served.SERIES:
        raise argparse.ArgumentTypeError(
            f"'{text}' is not {' or '.join(served.SERIES)}. For one point release, set KSRC"
        )
    return name


@functools.cache
def choose(wanted: str | None = None) -> str:
    """The series of Linux to use, if --linux was `wanted`."""
    if given := _given():
        if wanted not in (None, given.series):
            raise SetupError(f"KSRC is Linux {given.series}. Unset it, or drop --linux {wanted}")
        return given.series
    for series in [wanted] if wanted else served.SERIES:
        if (FOLDER / f"linux-{series}").exists() or source_index.releases(series):
            if not wanted and series != served.SERIES[0]:
                say(f"Debian's source index no longer has Linux {served.SERIES[0]}: using {series}")
            return series
    lacking = f"{wanted}.y" if wanted else served.IN_WORDS
    raise SetupError(
        f"Debian's source index has no Linux {lacking}. Set KSRC to a tree or tarball of it"
    )


def debian_version(series: str) -> str:
    """That of the release which the patches were written on, or else of the latest."""
    releases = source_index.releases(series)
    if not releases:
        raise SetupError(f"Debian's source index has no Linux {series}.y")
    return releases.get(served.written_on(series)) or list(releases.values())[-1]


def linux(wanted: str | None = None) -> Path:
    """Debian's source, or the tree or tarball that KSRC names."""
    series = choose(wanted)
    if not (source := _given()):
        return cache.entry(
            FOLDER / f"linux-{series}",
            lambda tree: source_index.unpack(debian_version(series), tree),
        )
    given = source.path
    name = f"linux-{_fingerprint(given)}"
    if given.is_dir():
        script = (
            f'tar -c --exclude=.git -C {INPUT} . | {UNPACK} -C "$1"; '
            'make -C "$1" ARCH=arm64 mrproper; make -C "$1" ARCH=x86_64 mrproper'
        )
        return _fetch(name, "Linux", script, given)
    return _fetch(name, "Linux", f'{UNPACK} -f "{INPUT}/$2" -C "$1"', given.parent, given.name)


def qemu() -> Path:
    """Debian's source package, with Debian's patches applied."""
    root.install("dpkg-dev")
    script = 'apt-get update; apt-get source --download-only qemu; rmdir "$1"; '
    return _fetch("qemu-10.0", "QEMU", script + 'dpkg-source -x qemu_*.dsc "$1"')


def _fetch(name: str, title: str, script: str, given: Path | None = None, *words: str) -> Path:
    """Have `script` fill the folder $1, with `given` mounted at INPUT."""

    def make(tree: Path) -> None:
        tree.mkdir()
        with cache.scratch() as downloads:
            arguments: root.Command = ["sh", "-ec", script, "sh", tree, *words]
            command = root.command(arguments, downloads, {INPUT: given} if given else {})
            with cache.lock(root.ROOT):  # for apt's lists
                step(f"fetching the source of {title}", command)

    return cache.entry(FOLDER / name, make)


class _Given(NamedTuple):
    path: Path
    series: str


@functools.cache
def _given() -> _Given | None:
    """KSRC, if it is set and will do."""
    if not os.environ.get("KSRC"):
        return None
    source = Path(os.environ["KSRC"]).expanduser().resolve()
    fix = f"Set KSRC to a tree or tarball of Linux {served.IN_WORDS}, or unset it to use Debian's"
    if not (release := release_of(source)):
        raise SetupError(f"{source} is not a Linux source tree or tarball. {fix}")
    if (series := release.rpartition(".")[0]) not in served.SERIES:
        raise SetupError(f"{source} is Linux {series}. {fix}")
    return _Given(source, series)


def release_of(source: Path) -> str | None:
    """The three numbers of a tree or tarball of Linux."""
    fields = re.findall(r"^(?:VERSION|PATCHLEVEL|SUBLEVEL) = (\d+)$", _top_makefile(source), re.M)
    return ".".join([*fields, "0"][:3]) if len(fields) >= 2 else None


def _top_makefile(source: Path) -> str:
    try:
        if source.is_dir():
            return (source / "Makefile").read_text(errors="replace")
        with tarfile.open(source) as archive:
            for member in archive:
                if member.name.split("/")[1:] == ["Makefile"]:
                    file = archive.extractfile(member)
                    return file.read().decode(errors="replace") if file else ""
    except (OSError, EOFError, tarfile.TarError):
        pass
    return ""


def _fingerprint(source: Path) -> str:
    files = [str(source)] if source.is_file() else []
    for parent, folders, names in os.walk(source):
        folders[:] = sorted(set(folders) - {".git"})
        files += (os.path.join(parent, name) for name in sorted(names))
    marks = ((file, os.lstat(file)) for file in files)
    return cache.digest(*(f"{file} {mark.st_size} {mark.st_mtime_ns}" for file, mark in marks))
