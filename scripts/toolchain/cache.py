# SPDX-License-Identifier: GPL-2.0
"""The cache outside the checkout: keys, locks, and entries that are whole or absent."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from toolchain.host import say

CHECKOUT = Path(__file__).resolve().parents[2]
SCRIPTS = CHECKOUT / "scripts"
CACHE = Path(
    os.environ.get("RUST_PERF_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rust_perf")
).resolve()


def digest(*parts: str | bytes) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8, "little") + data)
    return hasher.hexdigest()[:16]


def digest_files(files: Iterable[Path]) -> str:
    """The same in every checkout whose files have these names and contents."""
    return digest(*(digest(file.name, file.read_bytes()) for file in sorted(files)))


def folder(*names: str) -> Path:
    path = CACHE.joinpath(*names)
    path.mkdir(parents=True, exist_ok=True)
    return path


def checkout_folder(*names: str) -> Path:
    """A folder of this checkout's own, for incremental builds of its files."""
    return folder("checkouts", f"{CHECKOUT.name}-{digest(str(CHECKOUT))[:8]}", *names)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder that the toolchain can see."""
    with tempfile.TemporaryDirectory(dir=folder("tmp")) as path:
        yield Path(path)


@contextmanager
def lock(path: Path) -> Iterator[None]:
    """Exclude other runs from `path`."""
    name = str(path.relative_to(CACHE))
    with (folder("locks") / name.replace("/", "_")).open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another run to finish with {name}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def entry(path: Path, make: Callable[[Path], object]) -> Path:
    """Return `path`, first having `make` create it under another name if it is absent."""
    if not path.exists():
        with lock(path):
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                partial = path.with_name(path.name + ".partial")
                remove(partial)
                make(partial)
                partial.rename(path)
    return path
