# SPDX-License-Identifier: GPL-2.0
"""Build the Debian packages that a fleet installs: the kernel, the module and rust-perf.

The kernel is Debian's source, or the tree or tarball that KSRC names, with our patches.
"""

import argparse
import email.utils
import re
import shutil
from pathlib import Path

from toolchain import builds, cache, cli, distribution, host, kconfig, module, root, sources
from toolchain.arch import ARCHES, X86_64, Arch
from toolchain.progress import step

HERE = Path(__file__).parent
VERSION: str = re.findall(
    r"^rust-perf-version := (.*)$", (cache.CHECKOUT / "Kbuild").read_text(), re.M
)[0]


def build(arch: Arch, tree: builds.Build, revision: str, out: Path) -> list[Path]:
    """`out` gets all the packages, or none."""
    root.install("git")
    kernel_version = f"{sources.release_of(tree.source)}+{VERSION}+{revision}-1"
    with cache.scratch() as folder:
        # The checkout may be another user's.
        trusting = {"GIT_CONFIG_PARAMETERS": f"'safe.directory'='{cache.CHECKOUT}'"}
        step("packing the source", root.command([HERE / "pack", folder], env=trusting))
        distribution.package(arch, tree, kernel_version, folder)
        _pack_ours(arch, tree, kernel_version, folder / "ours")
        # Programs are built against the distribution's own, and we change nothing in it.
        made = [it for it in sorted(folder.glob("*.deb")) if "linux-libc-dev" not in it.name]
        return [Path(shutil.move(package, out / package.name)) for package in made]


def _pack_ours(arch: Arch, tree: builds.Build, kernel_version: str, stage: Path) -> None:
    words = {
        "SOURCE": cli.NAME,
        "VERSION": VERSION,
        "MAINTAINER": distribution.maintainer(),
        "DATE": email.utils.formatdate(localtime=True),
        "RELEASE": (tree.output / "include/config/kernel.release").read_text().strip(),
        "KERNEL_VERSION": kernel_version,
    }
    shutil.copytree(HERE / "debian", stage / "debian")
    for name in ("changelog", "control", "copyright", "rules"):
        file = stage / "debian" / name
        text = re.sub(r"^# SPDX.*\n", "", file.read_text(), flags=re.M)
        file.write_text(re.sub(r"@([A-Z_]+)@", lambda word: words[word[1]], text))

    module.install(arch, tree, stage)
    shutil.copy(cli.build(arch, static=False), stage)
    cli.write_manual(stage)
    (stage / "bash").mkdir()
    (stage / f"{cli.NAME}.bash").rename(stage / "bash" / cli.NAME)
    (stage / "crates").write_text(cli.licences(arch))
    line = ["dpkg-buildpackage", "--build=any", "--no-sign", "--no-check-builddeps"]
    step("packing the module and rust-perf", root.command([*line, f"-a{arch.debian}"], stage))


def _config(text: str) -> kconfig.Options:
    try:
        options = kconfig.read(Path(text).expanduser())
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {text}: {error.strerror}") from error
    if not options:
        raise argparse.ArgumentTypeError(f"{text} sets no option. Is it compressed?")
    return options


def _revision(text: str) -> str:
    if not re.fullmatch(r"[0-9A-Za-z.+~]+", text.strip()):
        raise argparse.ArgumentTypeError(f"'{text}' may have only letters, digits and . + ~")
    return text.strip()


def main() -> int:
    parser = argparse.ArgumentParser(prog="make packages", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--arch", choices=ARCHES, default=X86_64.name, help="default: x86_64")
    sources.add_linux_argument(parser)
    add("--config", type=_config, metavar="FILE", help="the kernel's; default: Debian's")
    add("--revision", type=_revision, default="1", help="raise it for each rebuild; default: 1")
    add("--out", type=Path, default="packages", metavar="DIR", help="default: packages")
    options = parser.parse_args()
    arch, series = ARCHES[options.arch], sources.choose(options.linux)
    out = options.out.expanduser()
    for other in set(ARCHES.values()) - {arch}:
        if (options.config or {}).get(f"CONFIG_{other.name.upper()}") == "y":
            parser.error(f"that configuration is for {other.name}. Add --arch {other.name}")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {out}: {error.strerror}")
    if any(out.glob("*.deb")):
        parser.error(f"{out} has packages that apt would mix with these. Move them, or use --out")

    config = options.config or distribution.debian_config(arch, series)
    print(*build(arch, distribution.build(arch, series, config), options.revision, out), sep="\n")
    if arch is not X86_64:
        host.say("no headers were packed: a cross build cannot make those that Rust needs")
    return 0


if __name__ == "__main__":
    host.run_main(main)
