# SPDX-License-Identifier: GPL-2.0
"""What the set-up needs from this machine, and how it reports a lack."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

GIB = 1 << 30
JOBS = len(os.sched_getaffinity(0))
# Each tool, and the Debian package that has it.
TOOLS = {
    "chroot": "coreutils",
    "mmdebstrap": "mmdebstrap",
    "mount": "mount",
    "patch": "patch",
    "setpriv": "util-linux",
    "unshare": "util-linux",
}


class SetupError(Exception):
    """A failure whose message names the cause and, where there is one, the fix."""


def say(message: str) -> None:
    print(f"rust_perf: {message}", file=sys.stderr, flush=True)


def run_main(main: Callable[[], int], failure: int = 1) -> NoReturn:
    """Run a command-line entry point, so that it cleans up and shows no traceback."""
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        sys.exit(main())
    except SetupError as error:
        say(f"error: {error}")
        sys.exit(failure)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)


def require_tools(*tools: str) -> None:
    """Install the missing ones if apt can, else say which they are."""
    missing = [tool for tool in tools if not shutil.which(tool)]
    if not missing:
        return
    packages = sorted({TOOLS[tool] for tool in missing})
    if os.geteuid() == 0 and shutil.which("apt-get"):
        say(f"installing {' '.join(packages)}")
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for arguments in (["update"], ["install", "-y", "--no-install-recommends", *packages]):
            subprocess.run(
                ["apt-get", "-qq", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env=environment,
                check=False,
            )
    if missing := [tool for tool in missing if not shutil.which(tool)]:
        fix = f"As root, run: apt-get install {' '.join(packages)}"
        raise SetupError(f"missing tool: {', '.join(missing)}. {fix}")


def require_space(folder: Path, gibibytes: int) -> None:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    free = shutil.disk_usage(existing).free
    if free < gibibytes * GIB:
        raise SetupError(
            f"too little disk space: {folder} needs {gibibytes} GiB and has {free / GIB:.1f}. "
            "Free some, or set RUST_PERF_CACHE to a folder on a larger disk"
        )


def require_namespaces() -> None:
    probe = subprocess.run(["unshare", "--mount", "true"], capture_output=True, check=False)
    if probe.returncode:
        raise SetupError(
            "cannot make a mount namespace, which the toolchain runs in. "
            "Run as root; in a container, with CAP_SYS_ADMIN"
        )


def debian_mirror() -> str:
    """The Debian mirror that apt uses here."""
    if mirror := os.environ.get("RUST_PERF_MIRROR"):
        return mirror
    if shutil.which("apt-get"):
        # Without release information, apt can answer before its first update.
        query = ["--no-release-info", "--format", "$(REPO_URI)", "Component: main"]
        listing = subprocess.run(
            ["apt-get", "indextargets", *query], capture_output=True, text=True, check=False
        )
        for uri in listing.stdout.split():
            if uri.rstrip("/").endswith("/debian"):
                return uri
    raise SetupError("apt knows no Debian mirror here. Set RUST_PERF_MIRROR to the address of one")
