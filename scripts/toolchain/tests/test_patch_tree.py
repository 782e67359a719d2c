# SPDX-License-Identifier: GPL-2.0
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from toolchain import patch_tree, series
from toolchain.host import SetupError


class PatchTree(unittest.TestCase):
    def setUp(self):
        self.enterContext(mock.patch.object(patch_tree, "say"))
        self.top = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.pristine, self.patches, self.tree = (self.top / n for n in ("src", "patches", "tree"))
        for folder in (self.pristine, self.patches):
            folder.mkdir()
        (self.pristine / "a.c").write_text("one\n")
        self.git("clone", "--quiet", self.seed(), self.tree, cwd=self.top)
        self.commit("Zap one", "two\n")
        self.commit("Add three", "two\nthree\n")
        patch_tree.write(self.pristine, self.patches, self.tree)

    def git(self, *arguments, cwd=None):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        line = ["git", *identity, *arguments]
        subprocess.run(line, cwd=cwd or self.tree, check=True, capture_output=True)

    def seed(self):
        seed = self.top / "seed"
        seed.mkdir()
        (seed / "a.c").write_text("one\n")
        for line in ("init", "add .", "commit -m src", "tag pristine"):
            self.git(*line.split(), cwd=seed)
        return seed

    def commit(self, subject, text):
        (self.tree / "a.c").write_text(text)
        self.git("commit", "-am", subject)

    def contents(self):
        return {file.name: file.read_bytes() for file in self.patches.iterdir()}

    def check_refused(self, cause, pristine=None):
        with self.assertRaisesRegex(SetupError, cause):
            patch_tree.write(pristine or self.pristine, self.patches, self.tree)

    def test_a_tree_of_other_sources_is_not_written(self):
        self.check_refused("not a checkout of qemu", self.top / "qemu")

    def test_a_new_file_is_not_left_out(self):
        (self.tree / "b.c").touch()
        self.check_refused("new files")

    def test_the_series_file_gives_the_order(self):
        names = [patch.name for patch in series.patches_in(self.patches)]
        self.assertEqual(names, ["Zap-one.patch", "Add-three.patch"])
        self.assertEqual(
            series.patched_files(self.pristine, self.patches), {"a.c": b"two\nthree\n"}
        )

    def test_a_round_trip_changes_nothing(self):
        before = self.contents()
        patch_tree.checkout(self.pristine, self.patches, self.top / "again")
        self.assertEqual((self.top / "again/a.c").read_text(), "two\nthree\n")
        patch_tree.write(self.pristine, self.patches, self.top / "again")
        self.assertEqual(self.contents(), before)

    def test_a_dropped_commit_drops_its_patch(self):
        self.git("reset", "--hard", "HEAD~")
        patch_tree.write(self.pristine, self.patches, self.tree)
        self.assertEqual(sorted(self.contents()), ["Zap-one.patch", "series"])

    def test_unfinished_work_is_not_written(self):
        before = self.contents()
        (self.tree / "a.c").write_text("four\n")
        self.check_refused("not committed")
        self.commit("Zap one", "four\n")
        self.check_refused("own subject")
        self.git("checkout", "HEAD~2")
        self.check_refused("on a branch")
        self.assertEqual(self.contents(), before)

    def test_a_failed_checkout_leaves_nothing(self):
        before = set(self.top.iterdir())
        (self.pristine / "a.c").write_text("other\n")
        with self.assertRaisesRegex(SetupError, "git am failed"):
            patch_tree.checkout(self.pristine, self.patches, self.top / "again")
        self.assertEqual(set(self.top.iterdir()), before)

    def test_a_patch_must_be_listed(self):
        (self.patches / "forgotten.patch").touch()
        self.assertRaisesRegex(SetupError, "forgotten.patch", series.patches_in, self.patches)

    def test_another_series_keeps_only_what_differs(self):
        (self.tree / "b.c").write_text("shared\n")
        self.git("add", "b.c")
        self.commit("Add b", "two\nthree\nfour\n")
        patch_tree.write(self.pristine, self.patches, self.tree)
        self.git("reset", "HEAD~")
        self.git("add", "b.c")
        self.commit("Add b", "two\nthree\nfive\n")

        other = self.top / "other"
        other.mkdir()
        patch_tree.write(self.pristine, other, self.tree, self.patches)
        self.assertEqual(sorted(file.name for file in other.iterdir()), ["Add-b.patch", "series"])
        self.assertIn("+five", (other / "Add-b.patch").read_text())
        self.assertNotIn("b.c", (other / "Add-b.patch").read_text())

    def test_a_remark_narrows_the_context_and_is_kept(self):
        listing = self.patches / "series"
        listing.write_text(listing.read_text() + "Add-five.patch # -U1: why\n")
        self.commit("Add four", "two\nthree\nfour\n")
        self.commit("Add five", "two\nthree\nfour\nfive\n")
        patch_tree.write(self.pristine, self.patches, self.tree)
        self.assertIn("Add-five.patch # -U1: why\n", listing.read_text())
        self.assertIn("\n two\n three\n+four", (self.patches / "Add-four.patch").read_text())
        self.assertNotIn("\n three\n", (self.patches / "Add-five.patch").read_text())
