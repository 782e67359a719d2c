# SPDX-License-Identifier: GPL-2.0
"""The patched test kernel."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from toolchain import builds, cache, host, root, sources
from toolchain.arch import ARCHES, Arch
from toolchain.progress import StepFailed, step

CONFIGS = cache.SCRIPTS / "kernel/configs"
PATCHES = cache.SCRIPTS / "kernel/patches" / sources.SERIES
# Nothing of the machine or the hour enters the image.
IDENTITY = {
    "KBUILD_BUILD_USER": "rust_perf",
    "KBUILD_BUILD_HOST": "toolchain",
    "KBUILD_BUILD_VERSION": "1",
    "KBUILD_BUILD_TIMESTAMP": "1970-01-01",
}
# Looking for warnings takes a tenth of the compiler's time. The module's build still does.
NO_WARNINGS = "CFLAGS_KERNEL=-w"


def add_config_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        choices=sorted({file.stem for file in CONFIGS.glob("*.config")} - {"common", *ARCHES}),
        action="append",
        default=[],
        help="add this file of scripts/kernel/configs to the kernel's configuration",
    )


def chosen_variants(options: argparse.Namespace) -> list[str]:
    """What --config and --debug ask for."""
    return [*options.config, *["debug"] * options.debug]


def make(arch: Arch, *arguments: str) -> list[str]:
    """Kbuild, for a build that is mounted at its usual paths."""
    places = ["-C", str(builds.SOURCE), f"O={builds.OUTPUT}"]
    return ["make", f"-j{host.JOBS}", *places, "LLVM=1", f"ARCH={arch.name}", *arguments]


def build(arch: Arch, variants: Sequence[str] = ()) -> builds.Build:
    """The kernel for `arch`. Each variant names a further file in CONFIGS."""
    wanted: dict[str, str] = {}
    for fragment in ("common", arch.name, *variants):
        wanted |= _options(CONFIGS / f"{fragment}.config")
    config = "".join(f"{option}={value}\n" for option, value in sorted(wanted.items()))
    title = " ".join(("the", arch.name, *variants, "kernel"))

    def compile_kernel(tree: builds.Build) -> None:
        def kbuild(doing: str, *arguments: str) -> None:
            step(doing, root.command(make(arch, *arguments), mounts=tree.mounts, env=IDENTITY))

        (tree.output / "wanted.config").write_text(config)
        kbuild(f"configuring {title}", "KCONFIG_ALLCONFIG=wanted.config", "allnoconfig")
        found = _options(tree.output / ".config")
        if lost := [option for option in wanted if found.get(option, "n") != wanted[option]]:
            raise StepFailed(
                f"{title} cannot have the wanted {', '.join(lost)}. "
                f"Check the dependencies of each against {CONFIGS}"
            )
        kbuild(f"building {title}", NO_WARNINGS, Path(arch.image).name, "modules")

    names = [f"linux-{arch.name}", *variants]
    return builds.obtain(names, sources.linux(), PATCHES, config, compile_kernel)


def _options(config: Path) -> dict[str, str]:
    text = re.sub(r"^# (CONFIG_\w+) is not set$", r"\1=n", config.read_text(), flags=re.M)
    return dict(re.findall(r"^(CONFIG_\w+)=(.*)$", text, re.M))
