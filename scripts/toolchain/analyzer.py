# SPDX-License-Identifier: GPL-2.0
"""make rust-analyzer: write rust-project.json, for the module on the arm64 test kernel."""

import json
from pathlib import Path
from typing import Any

from toolchain import builds, cache, host, kernel, module, root
from toolchain.arch import ARCHES
from toolchain.progress import step

ARCH = ARCHES["arm64"]
PROJECT = cache.CHECKOUT / "rust-project.json"


def _kernel_project(tree: builds.Build) -> str:
    """Kbuild's description of the kernel's crates, with the paths of the toolchain."""
    with cache.scratch() as folder:
        make = kernel.make(ARCH, tree, f"M={folder}", "rust-analyzer")
        step("describing the kernel's crates", root.command(make, mounts=tree.mounts))
        return (folder / PROJECT.name).read_text()


def main() -> int:
    tree = kernel.build(ARCH)
    text = _kernel_project(tree)
    for inside, outside in {Path("/usr"): root.ROOT / "usr", **tree.mounts}.items():
        text = text.replace(f'"{inside}', f'"{outside}')
    project: dict[str, Any] = json.loads(text)
    crates = {crate["display_name"]: number for number, crate in enumerate(project["crates"])}
    ours = {
        "display_name": "rust_perf",
        "root_module": str(cache.CHECKOUT / "rust/rust_perf.rs"),
        "edition": "2021",
        "is_workspace_member": True,
        "deps": [{"crate": crates[name], "name": name} for name in ("core", "kernel", "pin_init")],
        "cfg": [*project["crates"][crates["kernel"]]["cfg"], "MODULE"],
        "env": {
            "RUST_MODFILE": "rust_perf",
            "RUST_PERF_BINDINGS": str(module.bindings(ARCH, tree)),
        },
    }
    project["crates"].append(ours)
    PROJECT.write_text(json.dumps(project, indent=2) + "\n")
    host.say(f"wrote {PROJECT}. Run this again after a change to the patches or the shims")
    return 0


if __name__ == "__main__":
    host.run_main(main)
