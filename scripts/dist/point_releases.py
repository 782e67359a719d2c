# SPDX-License-Identifier: GPL-2.0
"""patch-kernel on the earliest and the latest point release that Debian has of each series.

A new release can fail this with no change of ours, so CI does not run it.
"""

import re
import subprocess
import unittest
from pathlib import Path

from toolchain import cache, series, served, source_index, sources

PATCH_KERNEL = cache.SCRIPTS / "patch-kernel"
# The line that begins a function or a type. git's own rule would take labels too.
HEADING = r"^[A-Za-z_].*[({]"


def _places(pristine: Path, linux: str, folder: Path) -> dict[str, set[str]]:
    """For each file, the functions and types in which the patches change a line."""
    places = {}
    for name, content in series.patched_files(pristine, served.patches(linux)).items():
        if content and (pristine / name).exists():
            (folder / "new").write_bytes(content)
            line: list[str | Path] = ["diff", "-U0", "-F", HEADING, pristine / name, folder / "new"]
            diff = subprocess.run(line, capture_output=True, text=True, check=False).stdout
            # What is added at the outermost level has a heading by chance alone.
            inside = r"^@@ .* @@ .*?(\w+) ?(?:[({].*)?\n[-+]\t"
            places[name] = set(re.findall(inside, diff, re.M))
    return places


class PointReleases(unittest.TestCase):
    def check(self, linux: str, version: str) -> None:
        with cache.scratch() as folder:
            tree = folder / "linux"
            source_index.unpack(version, tree)
            # A hunk that finds its context in another function would apply too.
            expected = _places(sources.linux(linux), linux, folder)
            self.assertEqual(_places(tree, linux, folder), expected)
            for words in (f"which is Linux {linux}.", "already has the patches"):
                done = subprocess.run(
                    [PATCH_KERNEL, tree], capture_output=True, text=True, check=False
                )
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertIn(words, done.stdout)

    def test_the_earliest_and_the_latest(self) -> None:
        for linux in served.SERIES:
            versions = list(source_index.releases(linux).values())
            with self.subTest(linux):
                self.assertTrue(versions, "Debian's source index no longer has this series")
            for version in sorted({*versions[:1], *versions[-1:]}):
                with self.subTest(version):
                    self.check(linux, version)
