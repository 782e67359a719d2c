# SPDX-License-Identifier: GPL-2.0
"""Kernel configurations, as the value of each option."""

import re
from collections.abc import Mapping
from pathlib import Path

from toolchain import cache
from toolchain.progress import StepFailed

FRAGMENTS = cache.SCRIPTS / "kernel/configs"

Options = dict[str, str]


def read(*files: Path) -> Options:
    """A later file overrides an earlier one."""
    text = "\n".join(file.read_text(errors="replace") for file in files)
    text = re.sub(r"^# (CONFIG_\w+) is not set\s*$", r"\1=n", text, flags=re.M)
    return dict(re.findall(r"^[ \t]*(CONFIG_\w+)=(.*?)[ \t]*$", text, re.M))


def fragments(*names: str) -> Options:
    return read(*(FRAGMENTS / f"{name}.config" for name in names))


def text(options: Mapping[str, str]) -> str:
    return "".join(f"{option}={value}\n" for option, value in sorted(options.items()))


def require(wanted: Mapping[str, str], config: Path, title: str) -> None:
    """Kconfig drops an option whose dependencies are not met, and says nothing."""
    found = read(config)
    if lost := [option for option in wanted if found.get(option, "n") != wanted[option]]:
        raise StepFailed(
            f"{title} cannot have the wanted {', '.join(lost)}. "
            f"Check the dependencies of each against {config}"
        )
