# SPDX-License-Identifier: GPL-2.0
"""Run the host tests: those of the policy crate, and those of the scripts."""

import argparse
import subprocess
import sys

from toolchain import cache, host, root

CRATE = cache.CHECKOUT / "rust/policy"


def cargo(subcommand: str, *arguments: str) -> list[str]:
    """Cargo on the policy crate, with the kernel's compiler and no file left in the checkout."""
    root.install("cargo", "rust-clippy")
    places = {
        "CARGO_HOME": str(cache.folder("cargo")),
        "CARGO_TARGET_DIR": str(cache.checkout_folder("target")),
    }
    return root.command(["cargo", subcommand, "--locked", *arguments], CRATE, env=places)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make check", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only tests with NAME in theirs")
    names = parser.parse_args().names
    files = sorted(file.relative_to(cache.SCRIPTS) for file in cache.SCRIPTS.rglob("test_*.py"))
    modules = [".".join(file.with_suffix("").parts) for file in files]
    unittest = [sys.executable, "-m", "unittest", *(f"-k{name}" for name in names), *modules]
    commands = [unittest]
    if (CRATE / "Cargo.toml").exists():
        commands.append(cargo("test", "--quiet", "--", *names))
    statuses = [subprocess.call(command, cwd=cache.SCRIPTS) for command in commands]
    return int(any(statuses))


if __name__ == "__main__":
    host.run_main(main)
