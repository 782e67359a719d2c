# SPDX-License-Identifier: GPL-2.0
"""make distcheck: patch each point release, and build and run the module as its users do."""

import re
import shutil
import subprocess
import unittest
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from dist.point_releases import PointReleases
from toolchain import builds, cache, host, kernel, root, vm
from toolchain.arch import X86_64

__all__ = ["Packages", "PointReleases"]

# DKMS builds for the machine that it runs on.
ARCH = X86_64
MODULES = Path("/usr/lib/modules")
USE_THE_MODULE = """set -e
modprobe rust_perf policy=stock
perf stat -x, -e instructions true
cd /sys/kernel/rust_perf
grep . state policy stats /sys/module/rust_perf/version
"""
# The hooks only grow, so the module of this commit must keep working.
FIRST_RELEASE = "aec3718"
CLONE = f"git config --global safe.directory '*'; git clone -q file://{cache.CHECKOUT}"
CLONE_OLD = f"{CLONE} old; git -C old checkout -q {FIRST_RELEASE}"
MULTIPLEX_CGROUPS = """set -e
modprobe rust_perf check=1
mkdir /sys/fs/cgroup/a /sys/fs/cgroup/b
perf stat -x, -a -e r2c0,r3c0,r4c0,r5c0,r6c0,r7c0,r8c0,r9c0 --for-each-cgroup a,b \\
    perf bench sched pipe -G a,b -l 5000
cat /sys/kernel/rust_perf/state /sys/kernel/rust_perf/stats
"""


class Packages(unittest.TestCase):
    tree: ClassVar[builds.Build]
    release: ClassVar[str]
    tarball: ClassVar[Path]
    deb: ClassVar[Path]
    version: ClassVar[str]

    @classmethod
    def setUpClass(cls) -> None:
        root.install("dkms", "git", "kmod")
        cls.tree = kernel.build(ARCH)
        cls.release = (cls.tree.output / "include/config/kernel.release").read_text().strip()
        folder = cls.enterClassContext(cache.scratch())
        packed = root.output([cache.SCRIPTS / "dist/pack", folder])
        cls.tarball, cls.deb = map(Path, packed.splitlines())
        cls.version = cls.tarball.name.removeprefix("rust_perf-").removesuffix(".tar.gz")

    def setUp(self) -> None:
        self.work = self.enterContext(cache.scratch())
        self.modules = self.work / "modules"
        (self.modules / self.release).mkdir(parents=True)
        (self.modules / self.release / "build").symlink_to(builds.OUTPUT)
        (self.modules / self.release / "modules.dep").touch()

    def shell(self, script: str, mounts: Mapping[Path, Path] | None = None) -> str:
        """Runs on what looks like a machine that has the test kernel installed."""
        mounts = {**self.tree.mounts, MODULES: self.modules, **(mounts or {})}
        command = root.command(["sh", "-ec", f"exec 2>&1; {script}"], self.work, mounts)
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stdout)
        return done.stdout

    def install_from(self, folder: str) -> None:
        self.shell(f"make -j{host.JOBS} -C {folder} KDIR={builds.OUTPUT} modules_install")
        self.check_installed()

    def guest(self) -> vm.Guest:
        """With whatever has been installed."""
        flags = [f"--arch={ARCH.name}", "--icount", "--no-module", "--timeout=300"]
        guest = vm.prepare(vm.parser().parse_args(flags))
        for file in (*self.modules.rglob("*.ko"), *self.modules.rglob("modules.dep")):
            guest.files[str(MODULES / file.relative_to(self.modules))] = file
        return guest

    def check_installed(self) -> None:
        info = self.shell(f"modinfo -k {self.release} rust_perf")
        self.assertRegex(info, rf"(?m)^version: +{self.version}$")
        for parameter in ("policy", "rotation", "task_share", "sharing", "check"):
            self.assertRegex(info, rf"(?m)^parm: +{parameter}:\w")

        output = self.guest().output(USE_THE_MODULE)
        self.assertRegex(output, r"(?m)^[1-9]\d*,,instructions,")
        self.assertRegex(output, r"stats:groups_placed [1-9]")
        for line in ("state:attached", "policy:stock", f"version:{self.version}"):
            self.assertIn(line, output)

    def test_tarball(self) -> None:
        self.shell(f"tar -xf {self.tarball}")
        self.install_from(f"rust_perf-{self.version}")

    def test_clone(self) -> None:
        self.shell(f"{CLONE} new")
        self.install_from("new")
        self.assertEqual(self.shell("cd new; make -s dist >/dev/null; git status --porcelain"), "")

    def test_the_first_release_runs_on_these_hooks(self) -> None:
        self.shell(CLONE_OLD)
        self.shell(f"make -j{host.JOBS} -C old KDIR={builds.OUTPUT} modules_install")
        output = self.guest().output(MULTIPLEX_CGROUPS)
        for counter in ("groups_placed", "rotations", "groups_handed_over"):
            self.assertRegex(output, rf"(?m)^{counter} [1-9]")
        self.assertRegex(output, r"(?m)^attached$")
        self.assertEqual(len(re.findall(r"(?m)^[1-9]\d*,,r[0-9a-f]+,[ab],", output)), 2 * 8)

    def test_dkms(self) -> None:
        mounts = {}
        for index, name in enumerate(("usr/src", "var/lib/dkms", "var/lib/dpkg", "var/log")):
            mounts[Path("/", name)] = self.work / str(index)
            shutil.copytree(root.ROOT / name, self.work / str(index), symlinks=True)
        unpatched = self.modules / "7.3.0-unpatched/build"
        (unpatched / "include").mkdir(parents=True)
        (unpatched / ".config").write_text("CONFIG_RUST=y\n# CONFIG_PERF_HOOKS is not set\n")

        # The test kernel is built with clang. "make systemcheck" tries the dependencies.
        self.shell(f"dpkg -i --force-depends {self.deb}", mounts)
        self.check_installed()
        build = f"dkms build rust_perf/{self.version} -k {unpatched.parent.name} || echo status $?"
        self.assertIn("status 77", self.shell(build, mounts))
        self.shell("dpkg -r rust-perf-dkms", mounts)
        self.assertEqual(list(self.modules.rglob("*.ko")), [])


def main() -> int:
    return int(not unittest.main(exit=False, verbosity=2).result.wasSuccessful())


if __name__ == "__main__":
    host.run_main(main)
