# SPDX-License-Identifier: GPL-2.0
"""make KDIR=... refuses a kernel or toolchain that cannot work, before Kbuild starts."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from toolchain.cache import CHECKOUT

RUSTC = "rustc 1.85.1 (4eb161250 2025-03-15)"
OPTIONS = ("ARM64", "CC_IS_CLANG", "MODULES", "PERF_HOOKS", "RUST")


class CheckKdir(unittest.TestCase):
    def setUp(self):
        self.top = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.kdir = self.top / "linux"
        self.write("linux/Makefile", "modules:\n\t@echo kbuild ran with $(ARCH) LLVM=$(LLVM)\n")
        self.write("linux/include/config/kernel.release", "7.3.8\n")
        self.write("linux/Module.symvers", "")
        self.write("linux/rust/libkernel.rmeta", "")
        self.configure(OPTIONS)
        for tool in ("bindgen", "clang", "ld.lld", "rustc"):
            self.tool(tool, f"echo '{RUSTC}'")
        for tool in ("awk", "cat", "df", "echo", "grep", "make", "paste", "sed", "tr"):
            (self.top / "bin" / tool).symlink_to(shutil.which(tool))

    def write(self, name, text):
        file = self.top / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        file.write_text(text)
        return file

    def tool(self, name, script):
        self.write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def configure(self, options):
        lines = [f"CONFIG_{option}=y\n" for option in options]
        text = "".join(lines) + f"CONFIG_RUSTC_VERSION_TEXT={RUSTC}\n"
        self.write("linux/include/config/auto.conf", text)

    def make(self, *arguments):
        return subprocess.run(
            ["make", "-s", f"KDIR={self.kdir}", *arguments],
            cwd=CHECKOUT,
            env={"PATH": str(self.top / "bin")},
            capture_output=True,
            text=True,
        )

    def assert_refused(self, cause, fix, *arguments):
        done = self.make(*arguments)
        self.assertNotEqual(done.returncode, 0)
        self.assertNotIn("kbuild ran", done.stdout)
        self.assertRegex(done.stderr, f"error: .*{cause}.*\n  Fix: .*{fix}")

    def test_good_tree_is_built_for_its_own_architecture_and_compiler(self):
        self.assertEqual(self.make().stdout, "kbuild ran with arm64 LLVM=1\n")

    def test_gcc_kernel_is_built_with_gcc(self):
        self.configure(["X86_64", "MODULES", "PERF_HOOKS", "RUST"])
        self.assert_refused("missing tool: gcc", "CROSS_COMPILE=")
        self.tool("gcc", "")
        self.assertEqual(self.make().stdout, "kbuild ran with x86_64 LLVM=\n")

    def test_no_tree(self):
        shutil.rmtree(self.kdir)
        self.assert_refused("is not a kernel tree", "set KDIR")

    def test_tree_never_built(self):
        shutil.rmtree(self.kdir / "include")
        self.write("linux/Makefile", "VERSION = 7\nPATCHLEVEL = 3\n")
        self.assert_refused("has not been built", "O=DIR")

    def test_other_series(self):
        for release in ("6.1.8", "6.12.3", "6.180.1", "7.2.9", "7.30.1"):
            self.write("linux/include/config/kernel.release", release)
            self.assert_refused(
                f"is Linux {release}, and this module is for Linux 7.3.y or 6.18.y", "KDIR"
            )

    def test_missing_option(self):
        for option, cause, fix in (
            ("RUST", "without Rust", "CONFIG_RUST=y"),
            ("PERF_HOOKS", "without the perf hooks", "scripts/patch-kernel"),
            ("MODULES", "cannot load modules", "CONFIG_MODULES=y"),
            ("ARM64", "neither arm64 nor x86_64", "one of those"),
        ):
            self.configure(set(OPTIONS) - {option})
            self.assert_refused(cause, fix)

    def test_cleaned_tree(self):
        (self.kdir / "rust/libkernel.rmeta").unlink()
        self.assert_refused("lacks rust/libkernel.rmeta", "finish")

    def test_other_rustc(self):
        self.tool("rustc-1.85", f"echo '{RUSTC}'")
        self.tool("rustc", "echo rustc 1.95.0")
        self.assert_refused("rustc 1.85.1.*rustc 1.95.0", "RUSTC=")
        self.assertEqual(self.make("RUSTC=rustc-1.85").returncode, 0)

    def test_missing_tool(self):
        self.assert_refused("missing tool: clang-19", "LLVM=", "LLVM=-19")
        for tool in ("ld.lld", "clang", "bindgen", "rustc"):
            (self.top / "bin" / tool).unlink()
            self.assert_refused(f"missing tool: {tool}", "install")

    def test_too_little_disk(self):
        self.tool("df", "echo heading; echo disk 9999 0 2048")
        self.assert_refused("too little disk space.* has 2", "free some")
