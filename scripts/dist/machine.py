# SPDX-License-Identifier: GPL-2.0
"""A Debian 13 machine in QEMU: a disk with systemd, GRUB and Debian's own kernel."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from qemu import models
from toolchain import cache, emulator, machine, root, vm
from toolchain.host import SetupError
from toolchain.progress import step

OVERLAY = Path(__file__).parent / "overlay"
SERVER = f"""
    grub-pc initramfs-tools kmod linux-image-amd64 linux-perf/{root.BACKPORTS} man-db
    systemd-sysv udev
""".split()
DISK_GIB = 6
SECONDS_PER_BOOT = 3600
FIRST_BOOT = ("vmlinuz", "initrd.img")
INSTALL_GRUB = "grub-install /dev/disk/by-id/ata-*_root; update-grub"


@dataclass(frozen=True)
class Machine:
    folder: Path

    @classmethod
    def make(cls, folder: Path, extra: Sequence[str], files: Sequence[Path]) -> "Machine":
        """With the `extra` Debian packages, and with `files` in /root/packages."""
        root.install("e2fsprogs", "fdisk")
        tree = folder / "root"
        subprocess.run(["cp", "-al", _root([*SERVER, *extra]), tree], check=True)
        shutil.copytree(OVERLAY, tree, dirs_exist_ok=True, copy_function=_replace)
        (tree / "root/packages").mkdir()
        for file in files:
            shutil.copy(file, tree / "root/packages")
        wanted = tree / "etc/systemd/system/multi-user.target.wants/steps.service"
        wanted.symlink_to("../steps.service")
        script = (
            f"truncate -s {DISK_GIB}G disk; echo 'start=2048, bootable' | sfdisk disk; "
            f"mkfs.ext4 -F -L root -E offset={2048 * 512} -d root disk {DISK_GIB * 1024 - 1}M"
        )
        step("making a disk", root.command(["sh", "-ec", script], folder))
        for name in FIRST_BOOT:
            shutil.copy(tree / name, folder)
        cache.remove(tree)
        return cls(folder)

    def first_boot(self, script: str) -> str:
        """The disk has no boot loader until this has run."""
        kernel, initrd = FIRST_BOOT
        usual = re.findall(
            r'CMDLINE.*="(.*)"', (OVERLAY / "etc/default/grub.d/test.cfg").read_text()
        )
        options = ["-kernel", kernel, "-initrd", initrd, "-append", f"root=LABEL=root {usual[0]}"]
        return self.boot(f"{INSTALL_GRUB}\n{script}", *options)

    def boot(self, script: str, *options: str) -> str:
        """Runs `script` once systemd is up, and shuts down. Returns what it printed."""
        (self.folder / "steps").write_bytes(script.encode().ljust(1 << 16, b"\n"))
        line = [str(emulator.build().output / "qemu-system-x86_64"), *options]
        line += [*machine.BARE, *machine.PC, *machine.PARALLEL, "-m", "4096"]
        line += models.qemu_arguments("x86_64", 2, None, None, [], patched=True)
        for number, name in enumerate(("disk", "steps")):
            line += ["-drive", f"file={name},format=raw,if=none,id={name},cache=unsafe"]
            serial = "root" if name == "disk" else name
            line += ["-device", f"ide-hd,drive={name},bus=ide.{number},serial={serial}"]
        line += ["-serial", "file:console", "-serial", "file:output"]
        command = root.command(
            ["timeout", "--signal=KILL", str(SECONDS_PER_BOOT), *line], self.folder
        )
        ended = subprocess.call(command, stdin=subprocess.DEVNULL) == 0
        console, output = (
            (self.folder / name).read_text(errors="replace") for name in ("console", "output")
        )
        if status := vm.verdict(console, None if ended else SECONDS_PER_BOOT):
            raise SetupError(f"the machine ended with status {status}, after printing:\n{output}")
        return output


def _root(packages: Sequence[str]) -> Path:
    def bootstrap(tree: Path) -> None:
        options = ["--variant=apt", f"--include={','.join(packages)}", "--dpkgopt=force-unsafe-io"]
        step("installing Debian", root.bootstrap_command(tree, *options))

    return cache.entry(cache.CACHE / "guest" / f"debian-{cache.digest(*packages)}", bootstrap)


def _replace(source: str, target: str) -> None:
    """The target may be a hard link into the cache."""
    Path(target).unlink(missing_ok=True)
    shutil.copy(source, target)
