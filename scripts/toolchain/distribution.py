# SPDX-License-Identifier: GPL-2.0
"""The patched kernel as a distribution builds one: with GCC, and into Debian packages."""

import email.utils
import os
from pathlib import Path

from toolchain import builds, cache, host, kconfig, root, served, source_index, sources
from toolchain.arch import X86_64, Arch
from toolchain.progress import step

PACKAGES = """
    build-essential cpio debhelper kmod libdw-dev libssl-dev openssl pahole rsync zstd
""".split()
# The version is that of the packages' revision, or packing would link the kernel again.
IDENTITY = {
    "KBUILD_BUILD_USER": "rust_perf",
    "KBUILD_BUILD_HOST": "toolchain",
    "KBUILD_BUILD_VERSION": "1",
}
LOCALVERSION = "-rust-perf"
NO_DEBUG_PACKAGE = "pkg.linux-upstream.nokerneldbg"
# A build leaves the macros of the kernel's crates as programs for this machine.
NO_HEADERS = "pkg.linux-upstream.nokernelheaders"
# Each nested make adds to this variable, which would build Rust and link everything again.
SAME_FLAGS = "-R'env -u RETPOLINE_RUSTFLAGS make -f debian/rules'"
# With debugging information, as BTF needs it.
MIB_FOR_A_MODULE = 10
GIB_FOR_THE_REST = 6


def debian_config(arch: Arch, series: str) -> kconfig.Options:
    """What Debian sets for its usual kernel. The rest takes its default."""
    packaging = cache.entry(
        sources.FOLDER / f"debian-{series}",
        lambda folder: source_index.unpack_packaging(sources.debian_version(series), folder),
    )
    layers = [".", *["kernelarch-x86"] * (arch is X86_64), arch.debian]
    files = (packaging / "config" / layer / "config" for layer in layers)
    return kconfig.read(*filter(Path.exists, files))


def guest_config(arch: Arch, series: str) -> kconfig.Options:
    """Debian's, less the drivers that our guests have no use for."""
    if arch is not X86_64:
        raise host.SetupError("--config debian is for x86_64 guests. Add --arch x86_64")
    built_in = {name: value for name, value in debian_config(arch, series).items() if value != "m"}
    return built_in | kconfig.fragments("debian")


def build(arch: Arch, series: str, config: kconfig.Options) -> builds.Build:
    """With whatever `config` lacks for the module."""
    root.install(*PACKAGES)
    needed = kconfig.fragments("needed")
    settings = kconfig.text(config | needed)
    title = f"the {series} {arch.name} kernel with GCC"

    def compile_kernel(tree: builds.Build) -> None:
        modules = sum(value == "m" for value in config.values())
        host.require_space(tree.folder, GIB_FOR_THE_REST + modules * MIB_FOR_A_MODULE // 1024)
        (tree.output / ".config").write_text(settings)
        (tree.output / "localversion").write_text(f"{LOCALVERSION}\n")
        _kbuild(f"configuring {title}", arch, tree, "olddefconfig")
        kconfig.require(needed, tree.output / ".config", title)
        _kbuild(f"building {title}", arch, tree, "all")

    names = [f"distribution-{arch.name}-{series}"]
    pristine, patches = sources.linux(series), served.patches(series)
    return builds.obtain(names, pristine, patches, settings, compile_kernel, kept=1)


def package(arch: Arch, tree: builds.Build, version: str, folder: Path) -> None:
    """Leaves the packages of "make bindeb-pkg" in `folder`. `version` must end in "-1"."""
    profiles = os.environ.get("DEB_BUILD_PROFILES", "").split()
    profiles += [NO_HEADERS] * (arch is not X86_64)
    name, address = email.utils.parseaddr(maintainer())
    env = IDENTITY | {
        "DEB_BUILD_PROFILES": " ".join(profiles),
        "KDEB_PKGVERSION": version,
        "KDEB_CHANGELOG_DIST": root.SUITE,
        "DEBFULLNAME": name,
        "DEBEMAIL": address,
        "DPKG_FLAGS": SAME_FLAGS,
    }
    # The packages land beside the build's folder, and are put together within it.
    with cache.lock(tree.folder):
        command = root.command(
            make(arch, "bindeb-pkg"), mounts={builds.OUTPUT.parent: folder, **tree.mounts}, env=env
        )
        step("packing the kernel", command)


def maintainer() -> str:
    control = (cache.SCRIPTS / "dist/dkms/control").read_text()
    return control.partition("Maintainer: ")[2].partition("\n")[0]


def make(arch: Arch, *arguments: str) -> list[str]:
    cross = [f"CROSS_COMPILE={arch.compiler.removesuffix('gcc')}"] * (arch is not X86_64)
    return builds.kbuild(arch, *cross, *arguments)


def _kbuild(title: str, arch: Arch, tree: builds.Build, target: str) -> None:
    step(title, root.command(make(arch, target), mounts=tree.mounts, env=IDENTITY))
