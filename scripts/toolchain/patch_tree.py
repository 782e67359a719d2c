# SPDX-License-Identifier: GPL-2.0
"""Turn our patches into a git tree to work in, and write its commits back.

"checkout" makes DIR: the unpatched source, tagged "pristine", and a commit for
each patch. "write" replaces the patches and their series file with the commits
that DIR now has after that tag.
"""

import argparse
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from toolchain import emulator, kernel, series, sources
from toolchain.host import SetupError, say

BASE = "pristine"
# The result must not depend on the user's settings.
FORMAT = """
    --zero-commit --no-signature --no-numbered --no-cover-letter --no-thread --no-base --no-notes
    --subject-prefix=PATCH --suffix=.patch --filename-max-length=100 --abbrev=12 --unified=3
    --src-prefix=a/ --dst-prefix=b/ --diff-algorithm=myers --no-renames
""".split()
# No clean-up may go on in the background of a tree that is renamed or removed.
SETTINGS = """
    -c user.name=patch-tree -c user.email= -c commit.gpgsign=false -c gc.auto=0
""".split()


def _git(tree: Path, *arguments: str | Path) -> str:
    if not shutil.which("git"):
        raise SetupError("missing tool: git. Install it")
    line: list[str | Path] = ["git", "-C", tree, *SETTINGS, *arguments]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SetupError(
            f"git {arguments[0]} failed in {tree}:\n{done.stdout}{done.stderr.rstrip()}"
        )
    return done.stdout


def checkout(pristine: Path, patches: Path, tree: Path) -> None:
    """Nothing is left behind if it fails."""
    if tree.exists() or not tree.parent.is_dir():
        raise SetupError(f"{tree} must be a new name in a folder that exists")
    say(f"copying {pristine.name} into {tree}, which can take minutes")
    with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
        new = Path(scratch, tree.name)
        shutil.copytree(pristine, new, symlinks=True)
        _git(new, "init")
        _git(new, "add", "--all", "--force")
        _git(new, "commit", f"--message={pristine.name}")
        _git(new, "update-ref", f"refs/tags/{BASE}", "HEAD")
        _git(new, "am", *series.patches_in(patches))
        new.rename(tree)


def write(pristine: Path, patches: Path, tree: Path) -> None:
    if not (tree / ".git").exists():
        raise SetupError(f"{tree} is not a git tree. Make one with 'checkout'")
    if _git(tree, "tag", "--list", "--format=%(subject)", BASE).strip() != pristine.name:
        raise SetupError(f"{tree} is not a checkout of {pristine.name}. Is --qemu as it was then?")
    if _git(tree, "status", "--porcelain"):
        raise SetupError(f"{tree} has changes or new files that are not committed. Commit them")
    if not _git(tree, "branch", "--show-current").strip() or (tree / ".git/rebase-apply").exists():
        raise SetupError(f"{tree} is not at rest on a branch. Finish the rebase, or check one out")
    with tempfile.TemporaryDirectory() as scratch:
        made = _git(tree, "format-patch", *FORMAT, "-o", scratch, BASE).splitlines()
        new = {re.sub(r"^\d+-", "", Path(file).name): Path(file).read_bytes() for file in made}
    if not new or len(new) != len(made):
        raise SetupError(f"{tree} must have commits after '{BASE}', each with its own subject")
    for name, content in new.items():
        (patches / name).write_bytes(content)
    order = "".join(f"{name}\n" for name in new)
    (patches / "series").write_text(f"# SPDX-License-Identifier: GPL-2.0\n{order}")
    for old in patches.glob("*.patch"):
        if old.name not in new:
            old.unlink()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("action", choices=("checkout", "write"))
    parser.add_argument("tree", type=Path, metavar="DIR")
    parser.add_argument("--qemu", action="store_true", help="QEMU's patches, not the kernel's")
    options = parser.parse_args()
    tree = options.tree.expanduser().absolute()
    patches = emulator.PATCHES if options.qemu else kernel.PATCHES
    action = checkout if options.action == "checkout" else write
    action(sources.qemu() if options.qemu else sources.linux(), patches, tree)
    say(f"{tree} and {patches} have the same {len(series.patches_in(patches))} patches")
    return 0
