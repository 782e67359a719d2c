# SPDX-License-Identifier: GPL-2.0
"""The guests that each suite's suite.toml declares."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolchain.arch import ARCHES
from toolchain.host import SetupError

TESTS = Path(__file__).resolve().parent.parent
ARCHITECTURES = tuple(ARCHES)

# Every key of a [[guest]] table, with a default that also gives its type.
DEFAULTS: dict[str, Any] = {
    "name": "",
    "arch": list(ARCHITECTURES),
    "cpus": 1,
    "icount": True,
    "debug": False,
    "flags": [],
    "tags": [],
    "timeout": 600,
    "command": "",
    "copy": [],
    "mutant": "",
}


class SuiteError(SetupError):
    """A suite is declared wrongly, or the filters match nothing."""


@dataclass(frozen=True)
class Guest:
    """One boot."""

    folder: Path
    name: str
    arch: str
    cpus: int
    icount: bool
    debug: bool
    """It needs the debug kernel, and is left out of a run without that."""
    flags: list[str]
    tags: list[str]
    timeout: int
    command: str
    copy: list[str]
    mutant: str

    @property
    def suite(self) -> str:
        return self.folder.name

    def __str__(self) -> str:
        return f"{self.suite}/{self.name}/{self.arch}"


def _guests_of_table(folder: Path, table: dict[str, Any]) -> list[Guest]:
    for key, value in table.items():
        if key not in DEFAULTS:
            raise ValueError(f"unknown key '{key}': the keys are {', '.join(DEFAULTS)}")
        if type(value) is not type(DEFAULTS[key]):
            raise ValueError(f"'{key}' must be of type {type(DEFAULTS[key]).__name__}")
        if isinstance(value, list) and not all(isinstance(item, str) for item in value):
            raise ValueError(f"'{key}' must be a list of strings")
    settings = DEFAULTS | table
    architectures = settings.pop("arch")
    if not settings["name"]:
        raise ValueError("each guest needs a name")
    if not architectures or not set(architectures) <= set(ARCHITECTURES):
        raise ValueError(f"'arch' must list some of {', '.join(ARCHITECTURES)}")
    return [Guest(folder=folder, arch=arch, **settings) for arch in architectures]


def load(path: Path) -> list[Guest]:
    """The guests of one suite.toml."""
    try:
        document = tomllib.loads(path.read_text())
        if list(document) != ["guest"] or not isinstance(document["guest"], list):
            raise ValueError("expected [[guest]] tables and nothing else")
        guests = [g for table in document["guest"] for g in _guests_of_table(path.parent, table)]
        if len({str(guest) for guest in guests}) != len(guests):
            raise ValueError("two guests have the same name and architecture")
    except ValueError as error:
        raise SuiteError(f"{path}: {error}") from error
    return guests


def discover(root: Path = TESTS) -> list[Guest]:
    """The guests of every suite."""
    return [guest for path in sorted(root.glob("*/suite.toml")) for guest in load(path)]
