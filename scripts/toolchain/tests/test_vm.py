# SPDX-License-Identifier: GPL-2.0
"""scripts/vm: bad input is refused before any long step, and a sick kernel fails the run."""

import contextlib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from toolchain import cache, host, vm


class BadInput(unittest.TestCase):
    def setUp(self):
        self.top = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def assert_refused(self, message, *flags, **variables):
        # With no tool on the PATH, no long step can start by mistake.
        env = {"RUST_PERF_CACHE": str(self.top / "cache"), "PATH": str(self.top), **variables}
        command = [sys.executable, cache.SCRIPTS / "vm", *flags, "--", "true"]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stderr, f"error: .*{message}")
        self.assertEqual(done.stdout, "")
        self.assertFalse((self.top / "cache").exists())

    def test_flags(self):
        self.assert_refused("invalid choice: 'mips'", "--arch", "mips")
        self.assert_refused("'6.12' is not 7.3 or 6.18", "--linux", "6.12")
        self.assert_refused("'0' is not a positive", "--cpus", "0")
        self.assert_refused("fewer than --cpus 4", "--cpus", "4", "--possible-cpus", "2")
        self.assert_refused("at most 255 CPUs", "--arch", "x86_64", "--possible-cpus", "272")
        self.assert_refused("no PMU profile 'amd-v2'", "--pmu", "amd-v2")
        self.assert_refused("neither kind", "--pmu=big-little", "--cpus=2", "--possible-cpus=4")
        self.assert_refused("at least 256", "--memory", "32")
        self.assert_refused("'absent' is not a file", "--copy", "absent")
        self.assert_refused("two files would be", "--copy", __file__, "--copy", __file__)
        self.assert_refused("cannot write", "--console", self.top / "absent/console")

    def test_kernel_source(self):
        tree = self.top / "linux"
        self.assert_refused("not a Linux source tree.*Set KSRC", KSRC=str(tree))
        tree.mkdir()
        (tree / "Makefile").write_text("VERSION = 6\nPATCHLEVEL = 12\n")
        self.assert_refused("is Linux 6.12. Set KSRC", KSRC=str(tree))
        self.assert_refused("not a Linux source tree", KSRC=str(tree / "Makefile"))
        with tarfile.open(self.top / "linux.tar.xz", "w:xz") as archive:
            archive.add(tree, "linux-6.12")
        self.assert_refused("is Linux 6.12. Set KSRC", KSRC=str(self.top / "linux.tar.xz"))

    def test_kernel_source_of_another_series_than_asked_for(self):
        (self.top / "Makefile").write_text("VERSION = 6\nPATCHLEVEL = 18\nSUBLEVEL = 9\n")
        self.assert_refused(
            "KSRC is Linux 6.18.*--linux 7.3", "--linux= V7.3.y", KSRC=str(self.top)
        )

    def test_missing_tool(self):
        with (
            mock.patch.dict(os.environ, PATH=str(self.top)),
            self.assertRaisesRegex(host.SetupError, "missing tool: unshare.*install util-linux"),
        ):
            host.require_tools("unshare")

    def test_too_little_disk(self):
        with self.assertRaisesRegex(host.SetupError, "too little disk.*RUST_PERF_CACHE"):
            host.require_space(self.top / "not/yet/made", 1 << 30)


class Verdict(unittest.TestCase):
    def verdict(self, console, expired_after=None):
        with contextlib.redirect_stderr(io.StringIO()) as printed:
            return vm.verdict(console, expired_after), console in printed.getvalue()

    def test_status_is_the_commands(self):
        self.assertEqual(self.verdict("[ 0.1] Booting\ninit: exit status 3\r\n"), (3, False))

    def test_kernel_trouble_fails_and_prints_the_console(self):
        for line in (
            "WARNING: kernel/events/core.c:1 at event_sched_in+0x4/0x8, CPU#0: sh/1",
            "BUG: sleeping function called from invalid context",
            "Internal error: Oops: 0000000096000004 [#1]  SMP",
            "rcu: INFO: rcu_preempt self-detected stall on CPU",
            "Uhhuh. NMI received for unknown reason 21 on CPU 0.",
        ):
            console = f"[    1.000000] {line}\r\ninit: exit status 0\r\n"
            self.assertEqual(self.verdict(console), (vm.FAILED, True))

    def test_advice_about_the_cpu_is_no_trouble(self):
        console = "[ 0.1] RETBleed: WARNING: CPU vulnerable\ninit: exit status 0\n"
        self.assertEqual(self.verdict(console), (0, False))

    def test_each_announced_nmi_is_excused_once(self):
        lines = {
            "a": "[ 1.0] expecting a warning at unknown_nmi_error\n",
            "n": "[ 1.0] Uhhuh. NMI received for unknown reason 21 on CPU 0.\n",
            "w": "[ 1.0] WARNING: at event_sched_in\n",
        }
        cases = ("an", True), ("aann", True), ("ann", False), ("na", False), ("awn", False)
        for order, passes in cases:
            console = "".join(map(lines.get, order)) + "init: exit status 0\n"
            self.assertEqual(self.verdict(console)[0], 0 if passes else vm.FAILED, order)

    def test_only_the_announced_warning_is_excused(self):
        for place in ("a.c:1 at {}", "CPU: 0 PID: 1 at a.c:1 {}", "a.c:1 at {}.cold"):
            console = f"[ 1.0] expecting a warning at f\n[ 1.0] WARNING: {place}+0x4/0x8\n"
            console += "init: exit status 0\n"
            self.assertEqual(self.verdict(console.format("f"))[0], 0)
            self.assertEqual(self.verdict(console.format("ff"))[0], vm.FAILED)

    def test_guest_that_never_reports_fails(self):
        self.assertEqual(self.verdict("[ 0.1] Booting\n"), (vm.FAILED, True))
        self.assertEqual(self.verdict("[ 0.1] Booting\n", 5), (vm.TIMED_OUT, True))
