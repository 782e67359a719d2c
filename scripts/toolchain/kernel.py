# SPDX-License-Identifier: GPL-2.0
"""The patched test kernel."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from toolchain import builds, distribution, kconfig, root, served, sources
from toolchain.arch import ARCHES, Arch
from toolchain.progress import step

DEBIAN = "debian"
ALWAYS = {"needed", "common", *ARCHES, *served.SERIES}
# Nothing of the machine or the hour enters the image.
IDENTITY = distribution.IDENTITY | {"KBUILD_BUILD_TIMESTAMP": "1970-01-01"}
# Whether the toolchain happens to have pahole must not show in the configuration.
TOOLS = ("LLVM=1", "PAHOLE=none")
# Looking for warnings takes a tenth of the compiler's time. The module's build still does.
NO_WARNINGS = "CFLAGS_KERNEL=-w"


def add_config_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        choices=sorted({file.stem for file in kconfig.FRAGMENTS.glob("*.config")} - ALWAYS),
        action="append",
        default=[],
        help="add this file of scripts/kernel/configs to the kernel's configuration",
    )


def chosen_variants(options: argparse.Namespace) -> list[str]:
    """What --config and --debug ask for."""
    return [*options.config, *["debug"] * options.debug]


def make(arch: Arch, tree: builds.Build, *arguments: str) -> list[str]:
    """Kbuild, with the compiler that `tree` was built with."""
    if "CONFIG_CC_IS_GCC" in kconfig.read(tree.output / ".config"):
        return distribution.make(arch, *arguments)
    return builds.kbuild(arch, *TOOLS, *arguments)


def image(arch: Arch, tree: builds.Build) -> Path:
    """QEMU boots an x86 vmlinux only with CONFIG_PVH, which a distribution's may lack."""
    packed = tree.output / "arch/x86/boot/bzImage"
    return packed if packed.exists() else tree.output / arch.image


def build(arch: Arch, variants: Sequence[str] = (), linux: str | None = None) -> builds.Build:
    """The kernel for `arch`. Each variant names a further fragment of configuration."""
    series = sources.choose(linux)
    if DEBIAN in variants:
        config = distribution.guest_config(arch, series) | kconfig.fragments(*variants)
        return distribution.build(arch, series, config)
    wanted = kconfig.fragments("needed", "common", series, arch.name, *variants)
    settings = kconfig.text(wanted)
    title = " ".join(("the", series, arch.name, *variants, "kernel"))

    def compile_kernel(tree: builds.Build) -> None:
        def kbuild(doing: str, *arguments: str) -> None:
            line = builds.kbuild(arch, *TOOLS, *arguments)
            step(doing, root.command(line, mounts=tree.mounts, env=IDENTITY))

        (tree.output / "wanted.config").write_text(settings)
        kbuild(f"configuring {title}", "KCONFIG_ALLCONFIG=wanted.config", "allnoconfig")
        kconfig.require(wanted, tree.output / ".config", title)
        kbuild(f"building {title}", NO_WARNINGS, Path(arch.image).name, "modules")

    family = f"linux-{arch.name}" + f"-{series}" * (series != served.SERIES[0])
    pristine, patches = sources.linux(series), served.patches(series)
    return builds.obtain([family, *variants], pristine, patches, settings, compile_kernel)
