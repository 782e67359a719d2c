# SPDX-License-Identifier: GPL-2.0
"""The command line of scripts/tests/run."""

import argparse
import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from fnmatch import fnmatchcase
from pathlib import Path

from toolchain import kernel, sources

from . import build, ktap
from .suite import ARCHITECTURES, TESTS, Guest, SuiteError, discover

VM = TESTS.parent / "vm"
MODES = ("unloaded", "stock", "fair", "manual")


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number above 0")
    return int(text)


def assignment(text: str) -> str:
    name, equals, _ = text.partition("=")
    if not (equals and name.isidentifier()):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Run the guest test suites. Each filter may be given several times."
    )
    add = parser.add_argument
    add("--suite", action="append", default=[], metavar="GLOB", help="only these suites")
    add("--guest", action="append", default=[], metavar="GLOB", help="only these guests")
    add("--arch", action="append", default=[], choices=ARCHITECTURES, help="only this one")
    add("--case", action="append", default=[], metavar="GLOB", help="only these cases")
    add("--mode", action="append", default=[], choices=MODES, help="only this mode")
    add(
        "--env",
        action="append",
        default=[],
        type=assignment,
        metavar="NAME=VALUE",
        help="set a variable in the guest, such as SEED",
    )
    add("--debug", action="store_true", help="boot the debug kernel, and the guests that need it")
    sources.add_linux_argument(parser)
    kernel.add_config_argument(parser)
    add("--timeout", type=positive, metavar="SECONDS", help="replace each guest's time limit")
    add("--list", action="store_true", help="name the guests and run nothing")
    add("-j", "--jobs", type=positive, default=2, help="guests at a time (default: 2)")
    add("-v", "--verbose", action="store_true", help="also show what passed")
    return parser.parse_args()


def matches(name: str, patterns: list[str]) -> bool:
    return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


def choose(guests: list[Guest], options: argparse.Namespace) -> list[Guest]:
    guests = [guest for guest in guests if options.debug or not guest.debug]
    for field, patterns in (("suite", options.suite), ("name", options.guest)):
        names = sorted({getattr(guest, field) for guest in guests})
        for pattern in patterns:
            if not any(fnmatchcase(name, pattern) for name in names):
                raise SuiteError(f"'{pattern}' matches none of {', '.join(names)}")
        guests = [guest for guest in guests if matches(getattr(guest, field), patterns)]
    return [guest for guest in guests if matches(guest.arch, options.arch)]


def guest_command(guest: Guest, options: argparse.Namespace) -> str:
    words = [f"test-{guest.suite}", f"--guest={guest.name}"]
    for flag, values in (("tag", guest.tags), ("case", options.case), ("mode", options.mode)):
        words += [f"--{flag}={value}" for value in values]
    exports = "".join(f"export {shlex.quote(setting)}; " for setting in options.env)
    return exports + (guest.command or shlex.join(words))


def vm_command(guest: Guest, programs: list[Path], options: argparse.Namespace) -> list[str]:
    command = [str(VM), "--arch", guest.arch, "--cpus", str(guest.cpus), *guest.flags]
    command += ["--linux", options.linux, "--timeout", str(options.timeout or guest.timeout)]
    variants = kernel.chosen_variants(options)
    command += ["--icount"] * guest.icount + [f"--config={variant}" for variant in variants]
    if guest.mutant:
        mutant = build.mutant(guest.folder / guest.mutant, guest.arch, variants, options.linux)
        command += ["--copy", str(mutant)]
    for path in programs + [guest.folder / name for name in guest.copy]:
        command += ["--copy", str(path)]
    return [*command, "--", guest_command(guest, options)]


def boot(
    guest: Guest, programs: list[Path], options: argparse.Namespace
) -> tuple[list[ktap.Result], float]:
    """The guest's results, and how many seconds it took."""
    start = time.monotonic()
    vm = subprocess.run(
        vm_command(guest, programs, options),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    output = vm.stdout + (vm.stderr if vm.returncode else "")
    results = ktap.parse(output, vm.returncode, may_be_empty=bool(options.case or options.mode))
    return results, time.monotonic() - start


def tally(results: list[ktap.Result]) -> str:
    passed = sum(result.passed for result in results)
    return f"{passed} passed, {len(results) - passed} failed"


def report(guest: Guest, results: list[ktap.Result], seconds: float, verbose: bool) -> None:
    for result in results:
        if verbose or not result.passed:
            print(f"{'ok  ' if result.passed else 'FAIL'} {guest} {result.name}")
            for line in result.log:
                print(f"     {line}")
    print(f"{guest}: {tally(results)} in {seconds:.0f} s", flush=True)


def run(guests: list[Guest], options: argparse.Namespace) -> list[tuple[Guest, ktap.Result]]:
    options.linux = sources.choose(options.linux)
    needed = sorted({(guest.suite, guest.arch) for guest in guests})
    programs = {key: build.programs(*key, options.linux) for key in needed}
    everything: list[tuple[Guest, ktap.Result]] = []
    pool = ThreadPoolExecutor(options.jobs)
    try:
        boots = {pool.submit(boot, g, programs[g.suite, g.arch], options): g for g in guests}
        for finished in as_completed(boots):
            results, seconds = finished.result()
            report(boots[finished], results, seconds, options.verbose)
            everything += [(boots[finished], result) for result in results]
    finally:
        pool.shutdown(cancel_futures=True)
    return everything


def main() -> int:
    options = parse_arguments()
    guests = choose(discover(), options)
    if options.list:
        print(*guests, sep="\n")
        return 0
    results = run(guests, options)
    if not results:
        raise SuiteError("the filters leave no case to run")
    # A console is long, and hides the failures before it.
    failures = [(guest, result) for guest, result in results if not result.passed]
    for guest, result in failures:
        print(f"failed: {guest} {result.name}", *result.log[-1:])
    print(tally([result for _, result in results]))
    return 1 if failures else 0
