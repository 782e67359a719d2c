# SPDX-License-Identifier: GPL-2.0
"""make systemcheck: follow installing.rst on a Debian machine, with what "make packages" makes.

The machine has the packages and nothing of their build.
"""

import argparse
import os
import re
import subprocess
import sys
import textwrap
import unittest
from pathlib import Path
from typing import ClassVar

from dist import packages
from dist.check import CLONE_OLD
from dist.machine import Machine
from toolchain import cache, distribution, host, kconfig, root, sources
from toolchain.arch import X86_64

MANUAL = cache.CHECKOUT / "Documentation/installing.rst"
KEPT = "DEBUG_INFO_BTF X86_KERNEL_IBT CC_IS_GCC FORTIFY_SOURCE HARDENED_USERCOPY MODULE_SIG".split()
# All but what any boot or any use of apt changes.
LIST_FILES = (
    r"find / -xdev -regextype egrep -regex '/(tmp|var/(tmp|log|cache|backups|lib/systemd/timers))' "
    "-prune -o -print | sort"
)
BEFORE = "/var/backups/files"
STATE = """
uname -r; modinfo -n rust_perf; cd /sys/kernel/rust_perf
grep . state cgroup_events stats /sys/module/rust_perf/{version,taint} /proc/sys/kernel/nmi_watchdog
cd - >/dev/null
"""
# A service whose counts cannot be missed.
BUSY = "systemd-run --unit=busy sh -c 'while :; do :; done'\n"


def manual(*names: str) -> str:
    """The commands that the manual has under these names."""
    blocks = re.findall(r"^   :name: (\S+)\n\n((?:   .*\n)+)", MANUAL.read_text(), re.M)
    return "".join(textwrap.dedent(dict(blocks)[name]) for name in names)


class System(unittest.TestCase):
    linux: ClassVar[str]
    folder: ClassVar[Path]

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = cls.enterClassContext(cache.scratch())
        config = cls.folder / "config"
        config.write_text(kconfig.text(distribution.guest_config(X86_64, cls.linux)))
        flags = f"ARGS=--linux {cls.linux} --config {config} --out {cls.folder}"
        env = os.environ | {"DEB_BUILD_PROFILES": distribution.NO_DEBUG_PACKAGE}
        subprocess.run(["make", "-sC", cache.CHECKOUT, "packages", flags], env=env, check=True)

    def machine(self, extra: list[str], *files: Path) -> Machine:
        made = [*self.folder.glob("*.deb"), *files]
        return Machine.make(self.enterContext(cache.scratch()), extra, made)

    def check_loaded(self, output: str, folder: str, version: str = packages.VERSION) -> None:
        self.assertRegex(output, rf"(?m)^/lib/modules/.*-rust-perf/{folder}/rust_perf\.ko")
        self.assertRegex(output, r"(?m)^stats:sched_ins [1-9]")
        self.assertRegex(output, rf"(?m)/version:{re.escape(version)}$")
        self.assertRegex(output, r"(?m)^state:attached$")

    def check_used(self, output: str) -> None:
        self.assertIn("cgroup_events:instructions,cycles\n", output)
        self.assertIn("/nmi_watchdog:1\n", output)
        self.assertRegex(output, r"(?m)^stats:groups_shared [1-9]")
        self.assertRegex(output, r"(?m)^/system.slice/busy.service +[1-9][\d.]* +[\d.]+ +[1-9]")
        self.assertRegex(output, r"(?m)^/system.slice/systemd-journald.service ")
        for event in ("instructions", "cycles"):
            # With no share after it, since it counted all the time.
            self.assertRegex(
                output, rf"(?m)^ +[1-9][\d,]{{5,}} +{event} +system.slice/busy.service[^%]*$"
            )

    def check_removal(self, machine: Machine, *others: str) -> None:
        """`others` are what the manual's commands leave for other packages."""
        machine.boot(manual("remove"))
        after = machine.boot(f"{LIST_FILES} | comm -13 {BEFORE} -; uname -r; dpkg -l")
        self.assertNotRegex(after, "rust[-_]perf")
        self.assertRegex(after, r"(?m)^ii +systemd ")
        new = re.findall(r"(?m)^/(?!var/lib/apt/lists/).*", after)
        self.assertEqual([name for name in new if not name.startswith(others)], [])

    def install(self, machine: Machine, first: str) -> None:
        machine.first_boot(f"{first}\n{LIST_FILES} >{BEFORE}\n{manual('install', 'configure')}")

    def test_lintian_finds_no_error(self) -> None:
        root.install("lintian")
        ours = sorted(self.folder.glob("rust-perf*.deb"))
        self.assertEqual(len(ours), 3)
        line: root.Command = ["lintian", "--allow-root", "--fail-on=error", *ours]
        self.assertEqual(subprocess.call(root.command(line)), 0)

    def test_an_upgrade_does_not_stop_the_timer(self) -> None:
        control = self.enterContext(cache.scratch())
        root.output(["dpkg-deb", "--control", *self.folder.glob("rust-perf_*.deb"), control])
        self.assertTrue((control / "postinst").exists())
        self.assertFalse((control / "preinst").exists())

    def test_a_server_without_a_compiler(self) -> None:
        machine = self.machine([])
        self.install(machine, "! command -v gcc rustc make || exit 1")

        metrics = "/var/lib/prometheus/node-exporter/rust_perf.prom"
        output = machine.boot(
            f"{BUSY}{manual('use')}{STATE}"
            'cat /boot/config-"$(uname -r)"; man rust-perf-top | cat\n'
            "source /usr/share/bash-completion/completions/rust-perf; complete -p rust-perf\n"
            "systemctl is-enabled rust-perf-metrics.timer || true\n"
            f"{manual('export')}"
            f"timeout 60 sh -c 'until cat {metrics} 2>/dev/null; do sleep 1; done'\n"
        )
        self.check_loaded(output, "updates")
        self.check_used(output)
        for option in KEPT:
            self.assertIn(f"\nCONFIG_{option}=y\n", output)
        # Out of tree, and not unsigned.
        self.assertIn("/taint:O\n", output)
        self.assertIn("--sort=COLUMN", output.replace("--sort ", "--sort=").replace("<", ""))
        self.assertIn("\ndisabled\n", output)
        self.assertRegex(
            output, r'rust_perf_cgroup_events_total\{cgroup="/system.slice/busy.* [1-9]'
        )
        self.check_removal(machine, "/var/lib/prometheus")

    def test_dkms_and_an_upgrade(self) -> None:
        old = self.first_release()
        depends = root.output(["dpkg-deb", "-f", *self.folder.glob("*-dkms_*.deb"), "Depends"])
        machine = self.machine([it.split()[0] for it in depends.split(",")], old)
        self.install(machine, f"mv {old.name} /root")

        # That release serves 7.3 alone, so on another kernel it gets no headers to try.
        script = f"apt install /root/{old.name}\n"
        if self.linux == "7.3":
            script = f"apt install ./linux-headers-*.deb\n{script}modprobe -r rust_perf\n"
            script += "modprobe rust_perf; perf stat -e cycles true\n"
            script += STATE.replace(" cgroup_events ", " ")
        output = machine.boot(f"{script}dkms status")
        self.assertRegex(output, r"(?m)^rust_perf/0\.1\.0")
        if self.linux == "7.3":
            self.check_loaded(output, "updates/dkms", "0.1.0")

        output = machine.boot(f"{manual('dkms')}{BUSY}{manual('use')}{STATE}dkms status")
        self.check_loaded(output, "updates/dkms")
        self.check_used(output)
        self.assertEqual(
            re.findall(r"(?m)^rust_perf/([\d.]+).*: (\w+)$", output),
            [(packages.VERSION, "installed")],
        )
        self.check_removal(machine, "/var/lib/dkms/mok.")

    def first_release(self) -> Path:
        """Its package for DKMS."""
        folder = self.enterContext(cache.scratch())
        root.output(["sh", "-ec", f"{CLONE_OLD}; cd old; make -s dist"], folder)
        return next(folder.glob("old/*.deb"))


def main() -> int:
    parser = argparse.ArgumentParser(prog="make systemcheck", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only tests with NAME in theirs")
    sources.add_linux_argument(parser)
    options = parser.parse_args()
    System.linux = sources.choose(options.linux)
    words = [sys.argv[0], *(f"-k{name}" for name in options.names)]
    return int(not unittest.main(argv=words, exit=False, verbosity=2).result.wasSuccessful())


if __name__ == "__main__":
    host.run_main(main)
