# SPDX-License-Identifier: GPL-2.0
"""The guest's root file system: Debian's unmodified perf, busybox and our init."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from toolchain import cache, programs, root
from toolchain.arch import Arch
from toolchain.cpio import Archive
from toolchain.progress import step

BIN = "/usr/local/bin"
INIT = Path(__file__).parent / "guest/init.c"
PACKAGES = f"busybox-static,linux-perf/{root.BACKPORTS}"
ACCOUNTS = {
    "/etc/passwd": b"root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n",
    "/etc/group": b"root:x:0:\nnogroup:x:65534:\n",
}


def write(target: Path, arch: Arch, files: Mapping[str, Path], command: str | None) -> None:
    """Write an initramfs that has `files`, by their paths in the guest, and runs `command`."""
    shutil.copyfile(_base(arch), target)
    with target.open("ab") as stream:
        archive = Archive(stream)
        archive.file("/init", programs.build_file(arch, INIT))
        for path, source in files.items():
            archive.file(path, source)
        if command is not None:
            archive.data("/command", command.encode(errors="surrogateescape"))


def unpacked(arch: Arch, packages: str) -> Path:
    """The files of these comma-separated Debian packages and of all that they depend on."""

    def extract(tree: Path) -> None:
        options = ["--variant=extract", f"--arch={arch.debian}", f"--include={packages}"]
        command = root.bootstrap_command(tree, *options, "--skip=check/qemu")
        step(f"fetching {packages} for {arch.name}", command)

    return cache.entry(cache.CACHE / "guest" / f"{arch.name}-{cache.digest(packages)}", extract)


def _base(arch: Arch) -> Path:
    def pack(target: Path) -> None:
        tree = unpacked(arch, PACKAGES)
        with target.open("wb") as stream:
            archive = Archive(stream)
            for folder in ("/dev", "/proc", "/sys", "/root", "/mnt", BIN):
                archive.folder(folder)
            archive.folder("/tmp", 0o1777)
            for link in ("bin", "sbin", "lib", "lib64"):
                archive.symlink(f"/{link}", "usr/bin" if "bin" in link else "usr/lib")
            for path, content in ACCOUNTS.items():
                archive.data(path, content)
            for program in ("perf", "busybox"):
                archive.file(f"/usr/bin/{program}", tree / "usr/bin" / program)
            archive.symlink("/usr/bin/sh", "busybox")
            for library in _libraries(arch, tree):
                archive.data(f"/usr/lib/{library.name}", library.read_bytes(), 0o755)

    key = cache.digest_files([Path(__file__)])
    return cache.entry(cache.CACHE / "guest" / f"{arch.name}-{key}.cpio", pack)


def _libraries(arch: Arch, tree: Path) -> list[Path]:
    """The shared libraries that perf needs, its loader among them."""
    folder = tree / "usr/lib" / f"{arch.gnu}-linux-gnu"
    found: set[Path] = set()
    new = {tree / "usr/bin/perf"}
    while new:
        listing = root.output(["llvm-readelf", "--dynamic", *new])
        new = {folder / name for name in re.findall(r"Shared library: \[(.+)\]", listing)} - found
        found |= new
    return sorted(found)
