# SPDX-License-Identifier: GPL-2.0
"""Builds of a patched source tree, keyed by content and shared by all checkouts.

A finished build never changes. A new one starts as a copy of the most similar
one, in which only the files that differ are rewritten, so make recompiles only
those. Every build runs at the same two paths, SOURCE and OUTPUT, which is what
makes a copy as good as the original.
"""

import fcntl
import json
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from toolchain import cache, host, series
from toolchain.arch import Arch
from toolchain.progress import StepFailed

SOURCE = Path("/build/src")
OUTPUT = Path("/build/out")
BUILDS_KEPT = 8
GIB_FOR_A_BUILD = 2
UNKNOWN = "unknown"


@dataclass
class State:
    """What a build is made from."""

    origin: str
    """The pristine tree. Builds of different ones have nothing to share."""
    settings: str
    files: dict[str, str]
    """The digest of each file that is not pristine."""
    checkout: str

    @property
    def key(self) -> str:
        return cache.digest(self.origin, self.settings, json.dumps(self.files, sort_keys=True))

    def differing(self, other: "State") -> list[str]:
        names = self.files.keys() | other.files.keys()
        return [name for name in names if self.files.get(name) != other.files.get(name)]

    def distance(self, other: "State") -> int:
        """A guess at the work of turning one build into the other."""
        edits = sum(1 if name.endswith(".c") else 100 for name in self.differing(other))
        return edits + 100_000 * (self.settings != other.settings)


@dataclass(frozen=True)
class Build:
    folder: Path

    @property
    def source(self) -> Path:
        return self.folder / "src"

    @property
    def output(self) -> Path:
        return self.folder / "out"

    @property
    def mounts(self) -> dict[Path, Path]:
        return {SOURCE: self.source, OUTPUT: self.output}

    @property
    def state(self) -> State:
        return State(**json.loads((self.folder / "state").read_text()))

    @property
    def done(self) -> Path:
        """Exists once the build is finished; its time is that of the last use."""
        return self.folder / "done"

    @property
    def running(self) -> Path:
        """Left behind by a build that was killed, whose last outputs may be torn."""
        return self.folder / "running"

    def save(self, state: State) -> None:
        (self.folder / "state.new").write_text(json.dumps(asdict(state)))
        (self.folder / "state.new").rename(self.folder / "state")

    def hold(self) -> bool:
        """If the build is finished, keep it from eviction until this process ends."""
        try:
            fcntl.flock(os.open(self.done, os.O_RDONLY), fcntl.LOCK_SH)
            os.utime(self.done)
        except FileNotFoundError:
            return False
        return True


def kbuild(arch: Arch, *arguments: str) -> list[str]:
    """The command line for a build of Linux that is mounted at its usual paths."""
    places = ["-C", str(SOURCE), f"O={OUTPUT}"]
    return ["make", f"-j{host.JOBS}", *places, f"ARCH={arch.name}", *arguments]


def obtain(
    names: Sequence[str],
    pristine: Path,
    patches: Path,
    settings: str,
    make: Callable[[Build], None],
    kept: int | None = None,
) -> Build:
    """Find or make the build of `pristine` with `patches`; `settings` names all else it uses.

    `names` are a family and its variants. Each combination has its own lock and
    its own quota, `kept`, and any may start from a build of the plain family.
    """
    contents = series.patched_files(pristine, patches)
    files = {
        name: "deleted" if new is None else cache.digest(new) for name, new in contents.items()
    }
    wanted = State(pristine.name, cache.digest(settings), files, str(cache.CHECKOUT))
    home = cache.folder("builds", "-".join(names))
    build = Build(home / wanted.key)
    if build.hold():
        return build
    with cache.lock(home):
        if not build.done.exists():
            _evict(home, kept or BUILDS_KEPT)
            host.require_space(home, GIB_FOR_A_BUILD)
            if not build.folder.exists():
                _start(build, wanted, pristine, cache.folder("builds", names[0]))
            _rewrite(build, wanted, pristine, contents)
            _run(build, make)
        build.hold()
    return build


def _all(home: Path) -> list[Build]:
    return [Build(folder) for folder in home.iterdir() if not folder.suffix]


def _start(build: Build, wanted: State, pristine: Path, plain: Path) -> None:
    """Create the folder from whatever leaves the least to compile."""
    home = build.folder.parent
    for other in _all(home):
        state = other.state
        same_work = (state.origin, state.checkout) == (wanted.origin, wanted.checkout)
        if same_work and not other.done.exists():
            other.folder.rename(build.folder)
            return
    related = [
        other
        for folder in {home, plain}
        for other in _all(folder)
        if other.done.exists() and other.state.origin == wanted.origin
    ]
    related.sort(key=lambda other: wanted.distance(other.state))
    base = next(filter(Build.hold, related), None)

    def copy(folder: Path) -> None:
        new = Build(folder)
        folder.mkdir()
        subprocess.run(["cp", "-al", base.source if base else pristine, new.source], check=True)
        if base:
            subprocess.run(["cp", "-a", "--reflink=auto", base.output, new.output], check=True)
        else:
            new.output.mkdir()
        new.save(base.state if base else State(wanted.origin, UNKNOWN, {}, wanted.checkout))

    cache.entry(build.folder, copy)


def _rewrite(
    build: Build, wanted: State, pristine: Path, contents: Mapping[str, bytes | None]
) -> None:
    state = build.state
    names = wanted.differing(state)
    state.files |= dict.fromkeys(names, UNKNOWN)
    build.save(state)
    for name in names:
        file, original = build.source / name, pristine / name
        new = contents[name] if name in contents else series.content(original)
        file.unlink(missing_ok=True)  # It may be a hard link into other trees.
        if new is not None:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(new)
            file.chmod(original.stat().st_mode if original.exists() else 0o644)
    build.save(wanted)


def _run(build: Build, make: Callable[[Build], None]) -> None:
    if build.running.exists():
        discard_torn_outputs(build.output)
    build.running.touch()
    try:
        make(build)
    except StepFailed:
        build.running.unlink()
        raise
    build.running.rename(build.done)


def discard_torn_outputs(output: Path) -> None:
    """Kbuild writes .NAME.cmd after NAME, so a newer NAME was not seen through.

    Ninja needs no help: it redoes whatever its log does not show as finished.
    """
    for record in output.rglob(".*.cmd"):
        target = record.with_name(record.stem[1:])
        if not record.read_bytes().endswith(b"\n"):
            record.unlink()
        elif target.is_file() and target.stat().st_mtime_ns > record.stat().st_mtime_ns:
            target.unlink()


def _evict(home: Path, kept: int) -> None:
    def last_use(build: Build) -> float:
        return (build.done if build.done.exists() else build.folder).stat().st_mtime

    for build in sorted(_all(home), key=last_use)[:-kept]:
        with (build.done if build.done.exists() else build.folder / "state").open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            build.folder.rename(build.folder.with_suffix(".evicted"))
    for leftover in home.glob("*.*"):
        cache.remove(leftover)
