# SPDX-License-Identifier: GPL-2.0
"""Pristine source trees of Linux and QEMU in the cache. Nothing ever writes to them."""

import functools
import os
import re
import tarfile
from pathlib import Path

from toolchain import cache, root
from toolchain.host import SetupError
from toolchain.progress import step

SERIES = "7.3"
PACKAGE = f"linux-source-{SERIES}"
INPUT = Path("/build/input")
UNPACK = "tar -x --no-same-owner --strip-components=1"


def linux() -> Path:
    """Debian's Linux 7.3.y, or the tree or tarball that KSRC names."""
    given = check_given()
    if not given:
        script = (
            f"apt-get update; apt-get download {PACKAGE}/{root.BACKPORTS} || "
            f"{{ echo 'The mirror has no {PACKAGE}. Set KSRC to a tree or tarball.'; exit 1; }}; "
            f'dpkg-deb -x {PACKAGE}_*.deb .; {UNPACK} -f usr/src/{PACKAGE}.tar.xz -C "$1"'
        )
        return _fetch(f"linux-{SERIES}", "Linux", script)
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

    return cache.entry(cache.CACHE / "sources" / name, make)


@functools.cache
def check_given() -> Path | None:
    """KSRC, if it is set and will do."""
    if not os.environ.get("KSRC"):
        return None
    source = Path(os.environ["KSRC"]).expanduser().resolve()
    fix = f"Set KSRC to a tree or tarball of Linux {SERIES}.y, or unset it to use Debian's"
    fields = dict(re.findall(r"^(VERSION|PATCHLEVEL) = (\d+)$", _top_makefile(source), re.M))
    if len(fields) != 2:
        raise SetupError(f"{source} is not a Linux source tree or tarball. {fix}")
    if (found := "{VERSION}.{PATCHLEVEL}".format(**fields)) != SERIES:
        raise SetupError(f"{source} is Linux {found}. {fix}")
    return source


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
