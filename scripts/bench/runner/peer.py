# SPDX-License-Identifier: GPL-2.0
"""perf with BPF skeletons, from the kernel's tree. Debian's has no --bpf-counters."""

import shutil
from pathlib import Path

from toolchain import cache, host, image, root, sources, vm
from toolchain.arch import ARCHES, Arch
from toolchain.progress import step

LIBBPF = "tools/lib/bpf"
LIBRARIES = ("libelf-dev", "libssl-dev", "libzstd-dev", "zlib1g-dev")
LEFT_OUT = """
    BABELTRACE2 CAPSTONE DEMANGLE JEVENTS JVMTI LIBDEBUGINFOD LIBDW LIBLLVM LIBNUMA LIBPFM4
    LIBPYTHON LIBTRACEEVENT LZMA PERF_READ_VDSO32 PERF_READ_VDSOX32 RUST SDT SHELLCHECK SLANG
""".split()


def add_to(guest: vm.Guest) -> None:
    release = (guest.kernel.output / "include/config/kernel.release").read_text().strip()
    guest.files[f"{image.BIN}/perf-bpf"] = _perf(ARCHES[guest.options.arch], guest.options.linux)
    guest.files[f"/boot/vmlinux-{release}"] = _empty_types()


def _perf(arch: Arch, series: str) -> Path:
    linux = sources.linux(series)

    def build(target: Path) -> None:
        root.install(*LIBRARIES, "pkgconf")
        usr = image.unpacked(arch, ",".join(LIBRARIES)) / "usr"
        triplet = f"{arch.gnu}-linux-gnu"
        with cache.scratch() as output:
            # The guest has these for its own perf. Debian's static libelf does not link.
            libraries = output / "libraries"
            libraries.mkdir()
            for name in ("crypto", "elf", "z", "zstd"):
                for file in (usr / "lib" / triplet).glob(f"lib{name}.so*"):
                    (libraries / file.name).symlink_to(file)
            make = [
                *("make", f"-j{host.JOBS}", "-C", f"{linux}/tools/perf", "-f", "Makefile.perf"),
                *(f"O={output}", f"ARCH={arch.name}", f"CROSS_COMPILE={triplet}-"),
                # What is measured runs in the kernel, so perf itself need not be optimised.
                f"EXTRA_CFLAGS=-O0 -g0 -idirafter {usr}/include -idirafter {usr}/include/{triplet}",
                f"LDFLAGS=-s -L{libraries} -Wl,-rpath-link,{libraries}",
                *("BUILD_BPF_SKEL=1", "WERROR=0", "DEBUG=1", *(f"NO_{it}=1" for it in LEFT_OUT)),
                f"{output}/perf",
            ]
            mounts = {linux / LIBBPF: _libbpf(linux, output / "libbpf-source")}
            command = root.command(make, mounts=mounts)
            step(f"building perf with BPF counters for {arch.name}", command)
            (output / "perf").rename(target)

    return cache.entry(cache.CACHE / "programs" / f"perf-bpf-{arch.name}-{linux.name}", build)


def _libbpf(linux: Path, copy: Path) -> Path:
    """libbpf probes for features with socket filters, and the guest has no networking."""
    shutil.copytree(linux / LIBBPF, copy)
    probes = copy / "features.c"
    probes.write_text(probes.read_text().replace("TYPE_SOCKET_FILTER", "TYPE_TRACEPOINT"))
    return copy


def _empty_types() -> Path:
    """libbpf insists on the kernel's BTF, though only the code for cgroup v1 looks into it."""

    def build(target: Path) -> None:
        script = 'echo "int none;" | clang --target=bpf -g -x c -c -o "$1" -'
        root.output(["sh", "-c", script, "sh", target])

    return cache.entry(cache.CACHE / "programs" / "empty.btf", build)
