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
from collections.abc import Mapping
from pathlib import Path

from toolchain import emulator, series, served, sources
from toolchain.host import SetupError, say

BASE = "pristine"
LICENCE = "# SPDX-License-Identifier: GPL-2.0"
# The result must not depend on the user's settings.
FORMAT = """
    --zero-commit --no-signature --no-numbered --no-cover-letter --no-thread --no-base --no-notes
    --subject-prefix=PATCH --abbrev=12 --unified=3
    --src-prefix=a/ --dst-prefix=b/ --diff-algorithm=myers --no-renames
""".split()
# Hunks that are close become one, since a line of context may be a lone brace.
NARROW = ["-U1", "--inter-hunk-context=8"]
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


def write(pristine: Path, patches: Path, tree: Path, base: Path | None = None) -> None:
    """With `base`, a folder of another series' patches, only what differs from those."""
    if not (tree / ".git").exists():
        raise SetupError(f"{tree} is not a git tree. Make one with 'checkout'")
    if _git(tree, "tag", "--list", "--format=%(subject)", BASE).strip() != pristine.name:
        raise SetupError(f"{tree} is not a checkout of {pristine.name}. Check --qemu and --linux")
    if _git(tree, "status", "--porcelain"):
        raise SetupError(f"{tree} has changes or new files that are not committed. Commit them")
    if not _git(tree, "branch", "--show-current").strip() or (tree / ".git/rebase-apply").exists():
        raise SetupError(f"{tree} is not at rest on a branch. Finish the rebase, or check one out")
    remarks = series.remarks(patches) if (patches / "series").exists() else {}
    commits = _git(tree, "rev-list", "--reverse", f"{BASE}..").split()
    new = dict(_patch_of(tree, commit, remarks) for commit in commits)
    if not new or len(new) != len(commits):
        raise SetupError(f"{tree} must have commits after '{BASE}', each with its own subject")
    lines = [LICENCE]
    if release := sources.release_of(pristine):
        lines.append(served.RELEASE_LINE + release)
    lines += (name + f" # {remarks.get(name)}" * bool(remarks.get(name)) for name in new)
    if base:
        new = {name: _less(text, base / name) for name, text in new.items()}

    for old in patches.glob("*.patch"):
        old.unlink()
    for name, text in new.items():
        if text:
            (patches / name).write_text(text)
    (patches / "series").write_text("".join(f"{line}\n" for line in lines))


def _patch_of(tree: Path, commit: str, remarks: Mapping[str, str]) -> tuple[str, str]:
    """Its name and text. The remark "-U1" narrows the context, to suit more point releases."""
    name = _git(tree, "log", "-1", "--format=%f.patch", commit).strip()
    context = NARROW if remarks.get(name, "").startswith(NARROW[0]) else []
    return name, _git(tree, "format-patch", *FORMAT, *context, "--stdout", "-1", commit)


def _less(patch: str, shared: Path) -> str:
    """The diffs of those files that `shared` changes in another way. See export-series."""
    if not shared.exists():
        return patch
    ours, theirs = _diffs(patch), _diffs(shared.read_text())
    if lacking := theirs.keys() - ours.keys():
        raise SetupError(f"{shared} changes {min(lacking)} too. Give the commit another subject")
    positions = re.compile(r"^(index |@@ -\S+ \+\S+ @@).*", re.M)
    return "".join(
        diff
        for file, diff in ours.items()
        if positions.sub("", diff) != positions.sub("", theirs.get(file, ""))
    )


def _diffs(patch: str) -> dict[str, str]:
    parts = re.split(r"^(?=diff --git )", patch, flags=re.M)[1:]
    return {part.split()[2].removeprefix("a/"): part for part in parts}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("action", choices=("checkout", "write"))
    parser.add_argument("tree", type=Path, metavar="DIR")
    parser.add_argument("--qemu", action="store_true", help="QEMU's patches, not the kernel's")
    sources.add_linux_argument(parser)
    options = parser.parse_args()
    tree = options.tree.expanduser().absolute()
    if options.qemu:
        action = checkout if options.action == "checkout" else write
        action(sources.qemu(), patches := emulator.PATCHES, tree)
    else:
        linux = sources.choose(options.linux)
        patches, first = served.PATCHES / linux, served.PATCHES / served.SERIES[0]
        if options.action == "checkout":
            checkout(sources.linux(linux), served.patches(linux), tree)
        else:
            write(sources.linux(linux), patches, tree, None if patches == first else first)
    say(f"{tree} and {patches} have the same {len(series.remarks(patches))} patches")
    return 0
