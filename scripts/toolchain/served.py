# SPDX-License-Identifier: GPL-2.0
"""The series of Linux that we have patches for."""

import re
import subprocess
from pathlib import Path

from toolchain import cache, host

PATCHES = cache.SCRIPTS / "kernel/patches"
EXPORT = cache.SCRIPTS / "kernel/export-series"
SERIES: list[str] = re.findall(
    r"^served='(.*)'$", (cache.SCRIPTS / "kernel/common.sh").read_text(), re.M
)[0].split()
"""The first is the default, and its folder has what the others share with it."""
IN_WORDS = " or ".join(f"{series}.y" for series in SERIES)
RELEASE_LINE = "# Written on Linux "


def patches(series: str) -> Path:
    """A folder with each patch of `series` whole, and a series file."""

    def export(folder: Path) -> None:
        done = subprocess.run([EXPORT, series, folder], capture_output=True, text=True, check=False)
        if done.returncode:
            raise host.SetupError(f"the patches for Linux {series} are broken:\n{done.stderr}")

    if series == SERIES[0]:
        return PATCHES / series
    inputs = (cache.digest_files((PATCHES / it).iterdir()) for it in (SERIES[0], series))
    key = cache.digest(EXPORT.read_bytes(), *inputs)
    return cache.entry(cache.CACHE / "patches" / f"{series}-{key}", export)


def written_on(series: str) -> str:
    """The point release that the patches were written and measured on."""
    lines = (PATCHES / series / "series").read_text().splitlines()
    return next(it.removeprefix(RELEASE_LINE) for it in lines if it.startswith(RELEASE_LINE))
