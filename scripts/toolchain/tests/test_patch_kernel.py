# SPDX-License-Identifier: GPL-2.0
import itertools
import re
import shutil
import subprocess
import unittest

from toolchain import cache, series, served, sources


def contents(tree):
    return {
        str(file.relative_to(tree)): None if file.is_dir() else file.read_bytes()
        for file in tree.rglob("*")
    }


class Patching:
    """On the files of the release that the series was written on."""

    def setUp(self):
        self.tree = self.enterContext(cache.scratch())
        self.patches = served.patches(self.linux)
        pristine = sources.linux(self.linux)
        self.patched = series.patched_files(pristine, self.patches)
        for name in ("Makefile", *self.patched):
            (self.tree / name).parent.mkdir(parents=True, exist_ok=True)
            if (pristine / name).exists():
                shutil.copy(pristine / name, self.tree / name)

    def patch(self, status, message):
        command = [cache.SCRIPTS / "patch-kernel", self.tree]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertIn(message, done.stdout + done.stderr)
        self.assertEqual(done.returncode, status)

    def check_unchanged(self, status, message):
        before = contents(self.tree)
        self.patch(status, message)
        self.assertTrue(contents(self.tree) == before)

    def edit(self, name, old, new):
        file = self.tree / name
        self.assertIn(old, file.read_text())
        file.write_text(file.read_text().replace(old, new))

    def test_the_result_is_the_tested_kernel(self):
        self.patch(0, f"which is Linux {self.linux}.")
        files = {name: data for name, data in contents(self.tree).items() if data is not None}
        del files["Makefile"]
        self.assertTrue(files == self.patched)

    def test_the_exported_series_has_only_names(self):
        subprocess.run([served.EXPORT, self.linux, self.tree / "out"], check=True)
        names = [patch.name for patch in series.patches_in(self.patches)]
        self.assertEqual((self.tree / "out/series").read_text().splitlines(), names)

    def test_patching_twice(self):
        self.patch(0, "patched")
        self.check_unchanged(0, "already has the patches")

    def test_a_late_patch_does_not_apply(self):
        self.edit("kernel/events/core.c", "perf_swevent_init_cpu(cpu);", "elsewhere(cpu);")
        self.check_unchanged(1, "does not apply")

    def test_another_version_of_the_patches(self):
        self.patch(0, "patched")
        self.edit("include/linux/perf_hooks.h", "PERF_HOOKS_VERSION\t", "PERF_HOOKS_VERSION\t9")
        self.check_unchanged(1, "another version")

    def test_another_series(self):
        major, minor = self.linux.split(".")
        self.edit("Makefile", f"PATCHLEVEL = {minor}", f"PATCHLEVEL = {minor}0")
        self.check_unchanged(
            1, f"is Linux {major}.{minor}0, and the patches are for Linux 7.3.y or 6.18.y"
        )

    def test_a_tree_that_was_last_built_as_another_series(self):
        (self.tree / "include/config").mkdir()
        (self.tree / "include/config/kernel.release").write_text("6.12.1\n")
        self.patch(0, f"which is Linux {self.linux}.")

    def test_not_a_kernel(self):
        (self.tree / "Makefile").unlink()
        self.check_unchanged(1, "not a Linux source tree")


class Default(Patching, unittest.TestCase):
    @property
    def linux(self):
        return sources.choose()

    def test_each_fix_applies_alone(self):
        patches = series.patches_in(self.patches)
        fixes = list(itertools.takewhile(lambda it: "PERF_HOOKS" not in it.read_text(), patches))
        self.assertGreater(len(fixes), 5)
        for fix in fixes:
            line = ["patch", "-p1", "--fuzz=0", "--dry-run", "-d", self.tree, "-i", fix]
            done = subprocess.run(line, capture_output=True, text=True, check=False)
            with self.subTest(fix.name):
                self.assertEqual(done.returncode, 0, done.stdout)


class LongTerm(Patching, unittest.TestCase):
    linux = served.SERIES[-1]

    def test_the_hooks_own_files_are_shared(self):
        """Only a file that Linux already has may differ between the series."""
        for patch in (served.PATCHES / self.linux).glob("*.patch"):
            for name in re.findall(r"^\+\+\+ b/(\S+)", patch.read_text(), re.M):
                self.assertTrue((self.tree / name).exists(), f"{patch.name} has its own {name}")
