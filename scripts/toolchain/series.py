# SPDX-License-Identifier: GPL-2.0
"""Applies a patch series to copies of just the files that it names."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from toolchain import host


def patches_in(folder: Path) -> list[Path]:
    """In the order of the folder's `series` file, which must name them all."""
    listed = [folder / name for name in remarks(folder)]
    if odd := set(listed) ^ set(folder.glob("*.patch")):
        raise host.SetupError(f"{min(odd).name} must be both in {folder} and in its series file")
    return listed


def remarks(folder: Path) -> dict[str, str]:
    """For each name in the folder's `series` file, the comment that follows it."""
    lines = (line.partition("#") for line in (folder / "series").read_text().splitlines())
    return {name.strip(): remark.strip() for name, _, remark in lines if name.strip()}


def patched_files(pristine: Path, patches: Path) -> dict[str, bytes | None]:
    """The new content of each file that the patches in a folder change; None if deleted."""
    host.require_tools("patch")
    series = patches_in(patches)
    header = re.compile(r"^(?:--- a|\+\+\+ b)/(\S+)", re.M)
    names = {name for patch in series for name in header.findall(patch.read_text())}
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder)
        for name in names:
            if (pristine / name).exists():
                (tree / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(pristine / name, tree / name)
        for patch in series:
            _apply(patch, tree)
        return {name: content(tree / name) for name in sorted(names)}


def content(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None


def _apply(patch: Path, tree: Path) -> None:
    done = subprocess.run(
        ["patch", "-p1", "--fuzz=0", "--forward", "--batch", "-d", tree, "-i", patch],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if done.returncode:
        raise host.SetupError(
            f"{patch.name} does not apply. It needs an unpatched tree of the version that it "
            f"was written for:\n{done.stdout.rstrip()}"
        )
