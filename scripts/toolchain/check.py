# SPDX-License-Identifier: GPL-2.0
"""Run the host tests: those of the policy crate, of rust-perf and of the scripts."""

import argparse
import subprocess
import sys
from collections.abc import Mapping

from toolchain import cache, cli, host, root
from toolchain.arch import X86_64

CRATE = cache.CHECKOUT / "rust/policy"


def cargo(subcommand: str, *arguments: str, env: Mapping[str, str] | None = None) -> list[str]:
    """Cargo on the policy crate, with the kernel's compiler and no file left in the checkout."""
    places = {
        "CARGO_HOME": str(cache.folder("cargo")),
        "CARGO_TARGET_DIR": str(cache.checkout_folder("target")),
    }
    line = ["cargo", subcommand, "--locked", *arguments]
    return root.command(line, CRATE, env={**places, **(env or {})})


def _memcheck(names: list[str]) -> int:
    root.install("valgrind")
    runner = 'target."cfg(all())".runner="valgrind --quiet --error-exitcode=1"'
    return subprocess.call(cargo("test", "--quiet", f"--config={runner}", "--", *names))


def _coverage(names: list[str]) -> int:
    with cache.scratch() as folder:
        env = {
            "CARGO_TARGET_DIR": str(folder),
            "RUSTFLAGS": "-Cinstrument-coverage",
            "LLVM_PROFILE_FILE": f"{folder}/%p.profraw",
        }
        if status := subprocess.call(cargo("test", "--quiet", "--", *names, env=env)):
            return status
        tests = [file for file in (folder / "debug/deps").iterdir() if not file.suffix]
        root.output(["llvm-profdata", "merge", "-o", "all", *folder.glob("*.profraw")], folder)
        report = ["llvm-cov", "report", "--instr-profile=all", *(f"--object={it}" for it in tests)]
        report += ["--show-region-summary=false", "--show-branch-summary=false"]
        report += ["--ignore-filename-regex=/tests/|/registry/|/rustc"]
        print(root.output(report, folder), end="")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="make check", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only tests with NAME in theirs")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--memcheck", action="store_true", help="run the policy's tests under Valgrind")
    add("--coverage", action="store_true", help="run the policy's tests and report line coverage")
    options = parser.parse_args()
    names = options.names
    if options.memcheck or options.coverage:
        return _memcheck(names) if options.memcheck else _coverage(names)
    files = sorted(file.relative_to(cache.SCRIPTS) for file in cache.SCRIPTS.rglob("test_*.py"))
    modules = [".".join(file.with_suffix("").parts) for file in files]
    unittest = [sys.executable, "-m", "unittest", *(f"-k{name}" for name in names), *modules]
    root.install("promtool")
    test = ("test", "--quiet", "--", *names)
    commands = [unittest, cargo(*test), cli.cargo(X86_64, *test)]
    statuses = [subprocess.call(command, cwd=cache.SCRIPTS) for command in commands]
    return int(any(statuses))


if __name__ == "__main__":
    host.run_main(main)
