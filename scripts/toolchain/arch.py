# SPDX-License-Identifier: GPL-2.0
"""The guest architectures, under the name that each tool gives them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Arch:
    name: str
    """As Kbuild and scripts/vm have it."""
    gnu: str
    """As gcc and QEMU have it."""
    debian: str
    image: str
    """The bootable file, within the kernel's build folder."""
    uart: str
    """Prefix of the serial devices."""

    @property
    def compiler(self) -> str:
        """The toolchain's C compiler for guest programs."""
        return f"{self.gnu}-linux-gnu-gcc"


ARM64 = Arch("arm64", "aarch64", "arm64", "arch/arm64/boot/Image", "ttyAMA")
X86_64 = Arch("x86_64", "x86_64", "amd64", "vmlinux", "ttyS")
ARCHES = {arch.name: arch for arch in (ARM64, X86_64)}
