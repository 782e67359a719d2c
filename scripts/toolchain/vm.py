# SPDX-License-Identifier: GPL-2.0
"""Build what is stale, boot a guest, run COMMAND in it as root and exit with its status.

Only the command's output (both streams) goes to standard output. Without a
command you get a shell. A kernel warning, an oops or a failed set-up exits
with 125 and a time-out with 124; both print the kernel's console.
"""

import argparse
import re
import shlex
import shutil
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from qemu import models
from toolchain import builds, cache, cli, image, kernel, machine, module, programs, root, sources
from toolchain.arch import ARCHES
from toolchain.host import SetupError, say

TIMED_OUT = 124
FAILED = 125
DEFAULT_TIMEOUT = 900
# A "WARNING:" after a subsystem's name is advice, such as that about a CPU's vulnerabilities.
TROUBLE = re.compile(
    r"^\[[ \d.]+\] (.*(?:(?<!: )WARNING:|BUG:|kernel BUG|Oops|Kernel panic|Internal error|UBSAN:"
    r"|(?:self-)?detected stalls? on CPU|NMI received for unknown reason|nobody cared"
    r"|unchecked MSR access|rust_kernel: panicked).*)",
    re.M,
)
ANNOUNCED = re.compile(r"expecting a warning at (\w+)")
# The one complaint that a test may provoke and that does not name its function.
UNKNOWN_NMI = "NMI received for unknown reason"


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def _file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"'{text}' is not a file")
    return Path(text)


def parser(description: str | None = __doc__) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(
        usage="%(prog)s [OPTION]... [-- COMMAND]", description=description, allow_abbrev=False
    )
    add = flags.add_argument
    add("--arch", choices=ARCHES, default="arm64", help="default: arm64")
    add("--cpus", type=_positive, default=1, metavar="N", help="default: 1")
    add("--possible-cpus", type=_positive, metavar="N", help="add offline CPUs up to N")
    add("--memory", type=_positive, default=1024, metavar="MIB", help="default: 1024")
    add("--icount", action="store_true", help="one instruction takes one nanosecond")
    add("--debug", action="store_true", help="KASAN, lockdep, list and atomic-sleep checks")
    sources.add_linux_argument(flags)
    kernel.add_config_argument(flags)
    add(
        "--copy",
        type=_file,
        action="append",
        default=[],
        metavar="FILE",
        help=f"put FILE in {image.BIN}",
    )
    add(
        "--program",
        type=_file,
        action="append",
        default=[],
        metavar="FILE.c",
        help=f"compile FILE.c into {image.BIN}",
    )
    add("--append", action="append", default=[], metavar="TEXT", help="kernel parameters")
    add(
        "--timeout",
        type=_positive,
        metavar="SECONDS",
        help=f"for the guest alone; default: {DEFAULT_TIMEOUT}, and none for a shell",
    )
    add("--console", type=Path, metavar="FILE", help="save the kernel's console")
    add("--no-module", action="store_true", help=f"do not build /{module.NAME}")
    add("--stock-qemu", action="store_true", help="the distribution's QEMU, without our models")
    models.add_arguments(flags)
    add("command", nargs="*", help="one word is a script for sh -c; several are a program's")
    return flags


@dataclass
class Guest:
    """A guest with everything built."""

    options: argparse.Namespace
    kernel: builds.Build
    files: dict[str, Path]
    qemu: list[str]

    def run(self, script: str | None, sink: Callable[[bytes], object] | None = None) -> int:
        """Boot and return the exit status. Output goes to `sink`, or else standard output."""
        arch = ARCHES[self.options.arch]
        timeout = self.options.timeout or (None if script is None else DEFAULT_TIMEOUT)
        with cache.scratch() as folder:
            image.write(folder / "initramfs", arch, self.files, script)
            (folder / "console").touch()
            line = [*self.qemu, "-kernel", str(kernel.image(arch, self.kernel))]
            line += ["-initrd", "initramfs", "-serial", "file:console"]
            if script is None:
                line += ["-chardev", "stdio,id=shell,signal=off", "-serial", "chardev:shell"]
            else:
                line += ["-serial", "file:/dev/stdout"]
            ended = _emulate(root.command(line, folder), script is None, timeout, sink or _print)
            if self.options.console:
                shutil.copyfile(folder / "console", self.options.console)
            console = (folder / "console").read_text(errors="replace")
        return verdict(console, None if ended else timeout)

    def output(self, script: str) -> str:
        """What a script that must succeed prints."""
        chunks: list[bytes] = []
        status = self.run(script, chunks.append)
        text = b"".join(chunks).decode(errors="replace")
        if status:
            raise SetupError(f"the guest ended with status {status}, after printing:\n{text}")
        return text


def prepare(options: argparse.Namespace) -> Guest:
    arch = ARCHES[options.arch]
    machine.cpu_arguments(options)
    _check_files(options)
    options.linux = sources.choose(options.linux)
    root.install()
    tools = programs.standard(arch) + [programs.build_file(arch, file) for file in options.program]
    files = {f"{image.BIN}/{file.name}": file for file in (cli.build(arch), *tools, *options.copy)}
    tree = kernel.build(arch, kernel.chosen_variants(options), options.linux)
    if not options.no_module:
        files[f"/{module.NAME}"] = module.build(arch, tree)
    return Guest(options, tree, files, machine.command(options))


def _check_files(options: argparse.Namespace) -> None:
    names = [file.name for file in options.copy] + [file.stem for file in options.program]
    if twice := {name for name in names if names.count(name) > 1}:
        raise SetupError(f"two files would be {image.BIN}/{min(twice)}. Rename one")
    if options.console and (options.console.is_dir() or not options.console.parent.is_dir()):
        raise SetupError(f"--console: cannot write a file at {options.console}")


def script_of(words: Sequence[str]) -> str | None:
    if not words:
        return None
    return words[0] if len(words) == 1 else shlex.join(words)


def _print(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _emulate(
    command: list[str], interactive: bool, timeout: int | None, sink: Callable[[bytes], object]
) -> bool:
    """Returns whether QEMU ended in time."""
    late = threading.Event()
    with subprocess.Popen(
        command,
        bufsize=0,
        stdin=None if interactive else subprocess.DEVNULL,
        stdout=None if interactive else subprocess.PIPE,
    ) as qemu:

        def expire() -> None:
            late.set()
            qemu.kill()

        timer = threading.Timer(timeout or threading.TIMEOUT_MAX, expire)
        timer.start()
        try:
            while qemu.stdout and (data := qemu.stdout.read(1 << 16)):
                sink(data)
            qemu.wait()
        finally:
            timer.cancel()
            qemu.kill()
    return not late.is_set()


def _trouble(console: str) -> str | None:
    """The first complaint that no test has announced. An announcement excuses one."""
    expected: Counter[str] = Counter()
    for line in console.splitlines():
        if announced := ANNOUNCED.search(line):
            expected[announced[1]] += 1
        elif trouble := TROUBLE.search(line):
            warning = re.search(r"WARNING: .*? (\w+)[.\w]*\+0x", line)
            function = warning[1] if warning else "unknown_nmi_error" * (UNKNOWN_NMI in line)
            if not expected[function]:
                return trouble[1]
            expected[function] -= 1
    return None


def verdict(console: str, expired_after: int | None) -> int:
    status = re.search(r"^init: exit status (\d+)", console, re.M)
    if trouble := _trouble(console):
        problem = f"the kernel reported: {trouble}"
    elif expired_after:
        problem = f"the guest timed out after {expired_after} s. --timeout gives it longer"
    elif status:
        return int(status[1])
    else:
        problem = "the guest stopped before the command ended"
    print(console, file=sys.stderr)
    say(f"error: {problem}")
    return TIMED_OUT if expired_after else FAILED


def main() -> int:
    options = parser().parse_args()
    return prepare(options).run(script_of(options.command))
