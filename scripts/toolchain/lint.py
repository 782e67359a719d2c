# SPDX-License-Identifier: GPL-2.0
"""Run the linters, and build the documentation with warnings as errors."""

import argparse
import subprocess
from collections.abc import Callable
from pathlib import Path

from toolchain import (
    cache,
    check,
    cli,
    emulator,
    host,
    kernel,
    module,
    root,
    series,
    served,
    sources,
)
from toolchain.arch import ARCHES, X86_64
from toolchain.progress import StepFailed, step

PACKAGES = "mypy python3-sphinx python3-venv rust-clippy shellcheck".split()
RUFF = "0.12.12"
# Advice about kernel interfaces, which programs in user space do not have.
NOT_FOR_USER_SPACE = (
    "CAMELCASE,EMBEDDED_FUNCTION_NAME,NEW_TYPEDEFS,PREFER_DEFINED_ATTRIBUTE_MACRO,VOLATILE"
)
# The patch that adds storage to perf_event.h follows that file's own style.
HEADER_STYLE = "MACRO_ARG_UNUSED,SPACING"


def _files(pattern: str, under: str = ".") -> list[Path]:
    found = (file.relative_to(cache.CHECKOUT) for file in (cache.CHECKOUT / under).rglob(pattern))
    return sorted(
        file
        for file in found
        if (cache.CHECKOUT / file).is_file()
        and not {".git", "target", "generated.rs"} & set(file.parts)
        and not file.name.endswith(".mod.c")
    )


def _scripts(suffix: str, *interpreters: bytes) -> list[Path]:
    def matches(file: Path) -> bool:
        first = (cache.CHECKOUT / file).read_bytes().partition(b"\n")[0]
        return file.suffix == suffix or (first.startswith(b"#!") and first.endswith(interpreters))

    return list(filter(matches, _files("*", "scripts") + _files("*", ".ci")))


def _passes(*line: str | Path, env: dict[str, str] | None = None) -> bool:
    return not subprocess.call(root.command(line, env=env), stdin=subprocess.DEVNULL)


def _rustfmt(*arguments: str) -> bool:
    return _passes("rustfmt", *arguments, *_files("*.rs"))


def _clippy_policy() -> bool:
    return not subprocess.call(
        check.cargo("clippy", "--quiet", "--all-targets", "--", "-Dwarnings")
    )


def _clippy_command() -> bool:
    everything = ["--all-targets", "--all-features"]
    return not subprocess.call(
        cli.cargo(X86_64, "clippy", "--quiet", *everything, "--", "-Dwarnings")
    )


def _clippy_module() -> bool:
    try:
        for arch in ARCHES.values():
            module.clippy(arch, kernel.build(arch))
    except StepFailed as error:
        host.say(str(error))
        return False
    return True


def _checkpatch_of(linux: str) -> list[str]:
    tree = sources.linux(linux)
    return [f"{tree}/scripts/checkpatch.pl", f"--root={tree}", "--show-types"]


def _checkpatch() -> bool:
    default = sources.choose()
    ours = _checkpatch_of(default)
    qemu = [f"{sources.qemu()}/scripts/checkpatch.pl", "--no-tree"]
    runs = [
        ([*ours, "--file"], _files("*.[ch]", "rust")),
        ([*ours, "--file", f"--ignore={NOT_FOR_USER_SPACE}"], _files("*.[ch]", "scripts")),
        (qemu, series.patches_in(emulator.PATCHES)),
    ]
    # Each series by its own kernel's rules, and only the patches that its folder has a part of.
    for linux in served.SERIES[served.SERIES.index(default) :]:
        own = sorted((served.PATCHES / linux).glob("*.patch"))
        patches = [served.patches(linux) / patch.name for patch in own]
        storage = [patch for patch in patches if "+# define PERF_HOOK_DATA" in patch.read_text()]
        others = [patch for patch in patches if patch not in storage]
        line = [*_checkpatch_of(linux), "--ignore=FILE_PATH_CHANGES"]
        runs += [([*line, f"--ignore={HEADER_STYLE}"], storage), (line, others)]
    common = ["--quiet", "--terse", "--no-signoff"]
    # Seeing our repository, checkpatch would take the kernel's tree for one too.
    env = {"GIT_DIR": "/nonexistent"}
    return all([_passes("perl", *line, *common, *files, env=env) for line, files in runs])


def _shellcheck() -> bool:
    return _passes("shellcheck", "--external-sources", *_scripts(".sh", b"sh"))


def _ruff(*arguments: str) -> bool:
    def install(folder: Path) -> None:
        script = 'python3 -m venv /tmp/pip && /tmp/pip/bin/pip install --target "$@"'
        command = ["sh", "-c", script, "sh", str(folder), f"ruff=={RUFF}"]
        step("installing ruff", root.command(command, env={"PIP_CERT": str(root.CERTIFICATES)}))

    ruff = cache.entry(cache.CACHE / "programs" / f"ruff-{RUFF}", install) / "bin/ruff"
    return _passes(ruff, *arguments, "--quiet", "--no-cache", *_scripts(".py", b"python3"))


def _mypy() -> bool:
    files = [file for file in _files("*.py", "scripts") if not file.name.startswith("test_")]
    return _passes("mypy", f"--cache-dir={cache.checkout_folder('mypy')}", *files)


def _sphinx() -> bool:
    html = cache.checkout_folder("html")
    return _passes("sphinx-build", "-W", "--keep-going", "-q", "-E", "Documentation", html)


LINTERS: dict[str, Callable[[], bool]] = {
    "rustfmt": lambda: _rustfmt("--check"),
    "shellcheck": _shellcheck,
    "ruff": lambda: _ruff("check"),
    "mypy": _mypy,
    "checkpatch": _checkpatch,
    "sphinx": _sphinx,
    "clippy-policy": _clippy_policy,
    "clippy-command": _clippy_command,
    "clippy-module": _clippy_module,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="make lint", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(LINTERS)}")
    parser.add_argument("--format", action="store_true", help="format Rust and Python instead")
    options = parser.parse_args()
    names = options.names or list(LINTERS)
    if unknown := set(names) - LINTERS.keys():
        parser.error(f"no linter '{min(unknown)}': choose from {', '.join(LINTERS)}")
    root.install(*PACKAGES)
    if options.format:
        return int(not all([_rustfmt(), _ruff("format")]))
    failed = []
    for name in names:
        host.say(f"lint: {name}")
        if not LINTERS[name]():
            failed.append(name)
    host.say(f"lint failed: {', '.join(failed)}" if failed else "lint is clean")
    return int(bool(failed))


if __name__ == "__main__":
    host.run_main(main)
