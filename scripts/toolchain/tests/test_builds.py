# SPDX-License-Identifier: GPL-2.0
"""The cache: what is shared, what is rebuilt, and what is never trusted."""

import difflib
import os
import subprocess
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from toolchain import builds, cache
from toolchain.host import SetupError
from toolchain.progress import StepFailed

MAKEFILE = """\
all: $(patsubst ../src/%.c,%.o,$(wildcard ../src/*.c))
%.o: ../src/%.c
\t@cp $< $@ && echo cp > .$@.cmd && echo $@
"""


class CacheCase(unittest.TestCase):
    def setUp(self):
        self.top = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(mock.patch.object(cache, "CACHE", self.top / "cache"))
        self.enterContext(mock.patch.object(cache, "say"))


class Entries(CacheCase):
    def test_interrupted_entry_is_made_again_from_nothing(self):
        def interrupted(path):
            path.mkdir()
            (path / "half").touch()
            raise KeyboardInterrupt

        with self.assertRaises(KeyboardInterrupt):
            cache.entry(cache.CACHE / "thing", interrupted)
        self.assertEqual(list(cache.entry(cache.CACHE / "thing", Path.mkdir).iterdir()), [])

    def test_concurrent_runs_make_an_entry_once(self):
        make = mock.Mock(side_effect=lambda path: (time.sleep(0.1), path.write_text("whole")))
        with ThreadPoolExecutor() as pool:
            paths = pool.map(lambda _: cache.entry(cache.CACHE / "thing", make), range(4))
            self.assertEqual([path.read_text() for path in paths], ["whole"] * 4)
        make.assert_called_once()


class Builds(CacheCase):
    def setUp(self):
        super().setUp()
        self.pristine = self.top / "pristine"
        self.pristine.mkdir()
        (self.pristine / "Makefile").write_text(MAKEFILE)
        for name in "abc":
            (self.pristine / f"{name}.c").write_text("old\n")

    def make(self, build):
        command = ["make", "-s", "-f", "../src/Makefile"]
        environment = {"PATH": os.environ["PATH"]}
        output = subprocess.check_output(command, cwd=build.output, env=environment, text=True)
        self.compiled = sorted(output.split())
        time.sleep(0.02)  # File times are as coarse as the kernel's tick.

    def obtain(self, make=None, before="old\n", message="", names=("toy",), **edits):
        patches = Path(tempfile.mkdtemp(dir=self.top))
        for name, text in edits.items():
            diff = difflib.unified_diff([before], [text + "\n"], f"a/{name}.c", f"b/{name}.c")
            (patches / f"{name}.patch").write_text(message + "".join(diff))
        (patches / "series").write_text("".join(f"{name}.patch\n" for name in edits))
        self.compiled = None
        return builds.obtain(names, self.pristine, patches, "", make or self.make)

    def objects(self, build):
        return [(build.output / f"{name}.o").read_text().strip() for name in "abc"]

    def test_equal_content_shares_a_build(self):
        first = self.obtain(a="one")
        self.assertEqual(self.obtain(a="one", message="Reworded\n\n"), first)
        self.assertIsNone(self.compiled)

    def test_changed_series_compiles_only_what_differs(self):
        first = self.obtain(a="one", b="one")
        second = self.obtain(a="one", b="two")
        self.assertEqual(self.compiled, ["b.o"])
        self.assertEqual(self.objects(second), ["one", "two", "old"])
        self.assertEqual(self.objects(first), ["one", "one", "old"])
        self.assertEqual((first.source / "b.c").read_text(), "one\n")
        self.assertEqual((self.pristine / "b.c").read_text(), "old\n")

    def test_dropped_patch_is_compiled_out(self):
        self.obtain(a="one", b="one")
        self.assertEqual(self.objects(self.obtain(a="one")), ["one", "old", "old"])
        self.assertEqual(self.compiled, ["b.o"])

    def test_nearest_build_is_the_base(self):
        self.obtain(a="one", b="one")
        self.obtain(a="two", b="two")
        self.obtain(a="one", b="one", c="one")
        self.assertEqual(self.compiled, ["c.o"])

    def test_variant_starts_from_the_plain_build_without_waiting_for_its_lock(self):
        plain = self.obtain(a="one")
        with cache.lock(plain.folder.parent):
            self.obtain(names=("toy", "variant"), a="one", b="one")
        self.assertEqual(self.compiled, ["b.o"])

    def test_failed_build_is_carried_on_after_a_fix(self):
        def failing(build):
            self.make(build)
            raise StepFailed

        with self.assertRaises(StepFailed):
            self.obtain(failing, a="broken")
        self.assertEqual(self.objects(self.obtain(a="fixed")), ["fixed", "old", "old"])
        self.assertEqual(self.compiled, ["a.o"])

    def test_torn_output_of_an_interrupted_build_is_redone(self):
        def interrupted(build):
            self.make(build)
            (build.output / "b.o").write_text("torn")
            raise KeyboardInterrupt

        with self.assertRaises(KeyboardInterrupt):
            self.obtain(interrupted)
        self.assertEqual(self.objects(self.obtain()), ["old"] * 3)
        self.assertEqual(self.compiled, ["b.o"])

    def test_patch_that_does_not_apply_is_named_and_nothing_is_built(self):
        with self.assertRaisesRegex(SetupError, "a.patch does not apply"):
            self.obtain(before="other\n", a="one")
        self.assertIsNone(self.compiled)

    def test_eviction_spares_builds_in_use(self):
        self.enterContext(mock.patch.object(builds, "BUILDS_KEPT", 1))
        held = self.obtain(a="held")
        with mock.patch.object(builds.Build, "hold", return_value=False):
            unused = self.obtain(a="unused")
        self.obtain(a="recent")
        self.obtain(a="new")
        self.assertTrue(held.done.exists())
        self.assertFalse(unused.folder.exists())
