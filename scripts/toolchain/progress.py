# SPDX-License-Identifier: GPL-2.0
"""Long steps: output goes to a log, and a line of progress to the terminal."""

import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from toolchain import cache
from toolchain.host import SetupError, say

SECONDS_BETWEEN_REPORTS = 20
LINES_SHOWN_ON_FAILURE = 120


class StepFailed(SetupError):
    """The command ended by itself, with an error."""


def step(title: str, command: Sequence[str | Path], show_warnings: bool = False) -> None:
    say(title)
    log = cache.checkout_folder("logs") / (re.sub(r"\W+", "-", title) + ".log")
    start = time.monotonic()
    with log.open("w") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        while not _ends_soon(process):
            minutes, seconds = divmod(int(time.monotonic() - start), 60)
            say(f"  {minutes}:{seconds:02}  {' '.join(_tail(log, 1).split())[:70]}")
    finally:
        process.kill()
        process.wait()
    if process.returncode or (show_warnings and "warning" in log.read_text(errors="replace")):
        print(_tail(log, LINES_SHOWN_ON_FAILURE), file=sys.stderr)
    if process.returncode:
        kind = StepFailed if 0 < process.returncode < 128 else SetupError
        raise kind(f"{title} failed. The whole log is {log}")


def _ends_soon(process: subprocess.Popen[bytes]) -> bool:
    try:
        process.wait(SECONDS_BETWEEN_REPORTS)
    except subprocess.TimeoutExpired:
        return False
    return True


def _tail(log: Path, lines: int) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-lines:])
