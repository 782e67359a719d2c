# SPDX-License-Identifier: GPL-2.0
"""The toolchain: a Debian 13 root in the cache, entered through private namespaces.

Inside it the checkout and the cache have the paths that they have outside.
"""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from toolchain import cache, host
from toolchain.progress import step

SUITE = "trixie"
BACKPORTS = f"{SUITE}-backports"
ROOT = cache.CACHE / "toolchain"
GIB_FOR_A_COLD_START = 10

# Every guest needs these. Whatever needs more asks for it with install().
PACKAGES = """
    bc bindgen bison ca-certificates cargo clang device-tree-compiler flex gcc
    gcc-aarch64-linux-gnu libc6-dev libc6-dev-arm64-cross libelf-dev lld llvm make perl python3
    qemu-system-arm qemu-system-x86 rust-src rustc rustfmt xz-utils
""".split()
DPKG_OPTIONS = [
    "force-unsafe-io",
    *(f"path-exclude=/usr/share/{unused}/*" for unused in ("doc", "locale", "man")),
]
ENVIRONMENT = {
    "PATH": "/usr/sbin:/usr/bin",
    "HOME": "/tmp",
    "LC_ALL": "C.UTF-8",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONDONTWRITEBYTECODE": "1",
}
INHERITED = ("TERM", "http_proxy", "https_proxy", "no_proxy", "PIP_INDEX_URL")
CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
NETWORK_FILES = (Path("/etc/resolv.conf"), Path("/etc/hosts"), CERTIFICATES)
# Mounts and processes of its own, none of which outlives the command or its parent.
ISOLATED = ("setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--pid", "--kill-child")

Command = Sequence[str | Path]


def bootstrap_command(target: Path, *options: str) -> list[str]:
    """mmdebstrap, with backports available but never preferred."""
    host.require_tools("mmdebstrap")
    mirror = host.debian_mirror()
    return [
        *ISOLATED,
        *("mmdebstrap", "--mode=root", *options, SUITE, str(target)),
        f"deb {mirror} {SUITE} main",
        f"deb-src {mirror} {SUITE} main",
        f"deb {mirror} {BACKPORTS} main",
    ]


def _bootstrap(target: Path) -> None:
    options = ["--variant=apt", "--include=" + ",".join(PACKAGES)]
    options += [f"--dpkgopt={option}" for option in DPKG_OPTIONS]
    step("installing the toolchain (about 2 minutes)", bootstrap_command(target, *options))
    _record(target, PACKAGES)


def _installed(root: Path) -> set[str]:
    record = root / "installed"
    return set(record.read_text().split()) if record.exists() else set()


def _record(root: Path, packages: Sequence[str]) -> None:
    update = root / "installed.new"
    update.write_text("\n".join(sorted(_installed(root) | set(packages))))
    update.rename(root / "installed")


def preflight() -> None:
    """Refuse now what would otherwise fail minutes into a cold set-up."""
    if not ROOT.exists():
        host.require_space(cache.CACHE, GIB_FOR_A_COLD_START)
        host.require_tools(*host.TOOLS)
        host.require_namespaces()


def install(*packages: str) -> None:
    """Make the toolchain, with these Debian packages beyond the usual ones."""
    wanted = {*PACKAGES, *packages}
    if wanted <= _installed(ROOT):
        return
    preflight()
    cache.entry(ROOT, _bootstrap)
    with cache.lock(ROOT):
        if missing := sorted(wanted - _installed(ROOT)):
            script = (
                "dpkg --configure -a && apt-get update && "
                'apt-get install -y --fix-broken --no-install-recommends "$@" && apt-get clean'
            )
            step("adding to the toolchain", _enter(["sh", "-c", script, "sh", *missing]))
            _record(ROOT, missing)


def command(
    arguments: Command,
    cwd: Path = cache.CHECKOUT,
    mounts: Mapping[Path, Path] | None = None,
    env: Mapping[str, str] | None = None,
) -> list[str]:
    """The host command that runs `arguments` in the toolchain.

    `mounts` maps paths inside to folders outside. Killing the command, or its
    parent, ends every process that it started.
    """
    install()
    return _enter(arguments, cwd, mounts, env)


def _enter(
    arguments: Command,
    cwd: Path = cache.CHECKOUT,
    mounts: Mapping[Path, Path] | None = None,
    env: Mapping[str, str] | None = None,
) -> list[str]:
    folders = {cache.CHECKOUT: cache.CHECKOUT, cache.CACHE: cache.CACHE, **(mounts or {})}
    script: list[Command] = [
        ["cd", ROOT],
        ["mount", "--rbind", "/dev", "dev"],
        ["mount", "-t", "proc", "proc", "proc"],
        ["mount", "-t", "tmpfs", "tmpfs", "tmp"],
        *(["mount", "--bind", str(file), f".{file}"] for file in NETWORK_FILES if _in_both(file)),
    ]
    for inside, outside in sorted(folders.items()):
        script += [["mkdir", "-p", f".{inside}"], ["mount", "--bind", outside, f".{inside}"]]
    variables = {name: os.environ[name] for name in INHERITED if name in os.environ}
    variables |= ENVIRONMENT | dict(env or {})
    return [
        *ISOLATED,
        *("sh", "-ec", ";".join(shlex.join(map(str, line)) for line in script) + ';exec "$@"'),
        *("sh", "chroot", ".", "env", "-i", "-C", str(cwd)),
        *(f"{name}={value}" for name, value in variables.items()),
        *map(str, arguments),
    ]


def _in_both(file: Path) -> bool:
    return file.exists() and (ROOT / file.relative_to("/")).exists()


def output(arguments: Command, cwd: Path = cache.CHECKOUT) -> str:
    """Run a short command in the toolchain and return what it printed."""
    done = subprocess.run(
        command(arguments, cwd),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise host.SetupError(f"{arguments[0]} failed:\n{done.stderr.rstrip()}")
    return done.stdout
