# SPDX-License-Identifier: GPL-2.0
"""Linux in the source index of Debian's backports, which keeps versions that it has replaced."""

import functools
import re
from pathlib import Path

from toolchain import cache, host, root
from toolchain.progress import step

LISTS = cache.CACHE / "source-index"
ENTRY = "deb-src {mirror} {suite} main\n"


def releases(series: str) -> dict[str, str]:
    """Debian's latest version of each point release of `series`, the oldest first."""
    found = (version for version in _versions() if re.match(rf"{re.escape(series)}[.-]", version))
    return {version.partition("-")[0]: version for version in sorted(found, key=_numbers)}


def unpack(version: str, tree: Path) -> None:
    """The source with Debian's patches, as its linux-source package has it."""
    script = 'dpkg-source --no-copy -x ./*.dsc "$1"; rm -rf "$1/debian" "$1/.pc"'
    _download(version, "--download-only", script, tree)


def unpack_packaging(version: str, folder: Path) -> None:
    """The contents of the folder "debian"."""
    script = 'mkdir "$1"; tar -xf ./*.debian.tar.* --no-same-owner --strip-components=1 -C "$1"'
    _download(version, "--diff-only", script, folder)


def _download(version: str, which: str, script: str, target: Path) -> None:
    root.install("dpkg-dev")
    script = f"apt-get source --only-source {which} linux={version}; {script}"
    with cache.scratch() as downloads, cache.lock(LISTS):
        command = _with_apt(["sh", "-ec", script, "sh", target], downloads)
        step(f"fetching the source of Linux {version}", command)


@functools.cache
def _versions() -> list[str]:
    with cache.lock(LISTS):
        (LISTS / "lists/partial").mkdir(parents=True, exist_ok=True)
        entry = ENTRY.format(mirror=host.debian_mirror(), suite=root.BACKPORTS)
        (LISTS / "sources.list").write_text(entry)
        (LISTS / "apt.conf").write_text(
            f'Dir::Etc::SourceList "{LISTS}/sources.list"; Dir::Etc::SourceParts "/nonexistent";\n'
            f'Dir::State::Lists "{LISTS}/lists"; Dir::Cache "/tmp"; APT::Sandbox::User "root";\n'
        )
        script = "apt-get update; apt-cache showsrc --only-source linux >linux"
        step("reading Debian's source index", _with_apt(["sh", "-ec", script], LISTS))
        return re.findall(r"^Version: (\S+)$", (LISTS / "linux").read_text(), re.M)


def _with_apt(arguments: root.Command, cwd: Path) -> list[str]:
    return root.command(arguments, cwd, env={"APT_CONFIG": str(LISTS / "apt.conf")})


def _numbers(version: str) -> list[list[int]]:
    return [list(map(int, re.findall(r"\d+", part))) for part in version.split("-")]
