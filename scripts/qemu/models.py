# SPDX-License-Identifier: GPL-2.0
"""Turn the hardware options of scripts/vm into QEMU's arguments."""

import argparse
from dataclasses import dataclass

Properties = dict[str, str | int]


class ModelError(ValueError):
    """Options that describe no machine. The message is for the user."""


@dataclass(frozen=True)
class Little:
    """The second half of the CPUs, where those are another kind of core with its own PMU."""

    core: str
    """As the device tree names it."""
    counters: int


@dataclass(frozen=True)
class Profile:
    """A CPU with a PMU: one of QEMU's CPU models, and properties to set on it."""

    cpu: str
    properties: Properties
    little: Little | None = None


def _intel(model: int, version: int, more: Properties) -> Profile:
    """Linux picks its handler by version, and when to unmask LVTPC by model."""
    identity: Properties = {"vendor": "GenuineIntel", "family": 6, "model": model}
    # With the fixed one, six counters can count instructions, as on arm64.
    return Profile("qemu64", identity | {"x-pmu-version": version, "x-pmu-counters": 5} | more)


def _amd(family: int, model: int, version: int) -> Profile:
    identity: Properties = {"vendor": "AuthenticAMD", "family": family, "model": model}
    return Profile("qemu64", identity | {"x-pmu-version": version})


_UNKNOWN_MODEL, _SKYLAKE, _GRACEMONT = 0xFA, 0x5E, 0xBE
_FULL_WIDTH: Properties = {"x-pmu-full-width-writes": "on"}

# The first profile of an architecture is its default.
PROFILES: dict[str, dict[str, Profile]] = {
    "arm64": {
        "pmuv3": Profile("cortex-a57", {}),
        "pmuv3p5": Profile("max", {"pauth": "off", "sve": "off", "sme": "off"}),
        "big-little": Profile("cortex-a57", {}, Little("cortex-a53", counters=4)),
    },
    "x86_64": {
        "intel-late": _intel(_SKYLAKE, 4, _FULL_WIDTH),
        "intel-mid": _intel(_GRACEMONT, 5, _FULL_WIDTH),
        "intel-early": _intel(_UNKNOWN_MODEL, 2, {}),
        "intel-v1": _intel(_UNKNOWN_MODEL, 1, {"x-pmu-counters": 4, "x-pmu-width": 40}),
        # Linux probes for LBRs under a hypervisor, and trusts the model otherwise.
        "intel-lbr": _intel(_SKYLAKE, 4, _FULL_WIDTH | {"hypervisor": "off"}),
        "amd-legacy": _amd(0x17, 0x31, 1),
        "amd-v2": _amd(0x19, 0x11, 2),
    },
}


@dataclass(frozen=True)
class Setting:
    """A number that the user may choose, and the QEMU property that takes it."""

    name: str
    lowest: int
    highest: int

    def parse(self, label: str, text: str) -> int:
        """Return the value of `text`, or say what `label` accepts."""
        try:
            value = int(text, 0)
        except ValueError:
            value = None
        if value is None or not self.lowest <= value <= self.highest:
            raise ModelError(
                f"{label} takes a number from {self.lowest} to {self.highest}, not '{text}'"
            )
        return value


_RMIDS = Setting("x-rdt-rmids", 1, 4096)
_MOST_INTEL_RMIDS = 1024
_DOMAINS = Setting("sockets", 1, 255)
_SETTINGS = {
    "counters": Setting("x-pmu-counters", 1, 8),
    "cpu-model": Setting("model", 0, 255),
    "l3-domains": _DOMAINS,
    "rdt-width": Setting("x-rdt-width", 24, 62),
    "rdt-scale": Setting("x-rdt-scale", 1, 2**32 - 1),
    "rdt-start": Setting("x-rdt-start", 0, 2**62 - 1),
    "rdt-classes": Setting("x-rdt-classes", 0, 16),
    "rdt-tracked": Setting("x-rdt-tracked", 1, _RMIDS.highest),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that qemu_arguments() takes."""
    profiles = "; ".join(f"{arch}: {', '.join(names)}" for arch, names in PROFILES.items())
    parser.add_argument(
        "--pmu", metavar="PROFILE", help=f"the PMU, by default the first of: {profiles}"
    )
    parser.add_argument(
        "--rmids", metavar="N", help="x86_64: add RDT with N RMIDs, RMID 0 included"
    )
    parser.add_argument(
        "--model",
        metavar="KEY=N",
        action="append",
        help=f"x86_64: adjust the PMU or RDT model; KEY is one of: {', '.join(_SETTINGS)}",
    )


def _profile(arch: str, name: str | None) -> Profile:
    profiles = PROFILES[arch]
    if name is None:
        return next(iter(profiles.values()))
    if name not in profiles:
        raise ModelError(f"{arch} has no PMU profile '{name}': choose from {', '.join(profiles)}")
    return profiles[name]


def cores(arch: str, pmu: str | None) -> list[str]:
    """The kinds of core that the device tree must give a PMU each. Empty if all are alike."""
    profile = _profile(arch, pmu)
    return [profile.cpu, profile.little.core] if profile.little else []


def _x86_settings(rmids: str | None, assignments: list[str]) -> Properties:
    properties: Properties = {}
    if rmids is not None:
        properties[_RMIDS.name] = _RMIDS.parse("--rmids", rmids)
    for assignment in assignments:
        key, _, text = assignment.partition("=")
        if key not in _SETTINGS:
            raise ModelError(f"--model has no key '{key}': choose from {', '.join(_SETTINGS)}")
        if key.startswith("rdt-") and rmids is None:
            raise ModelError(f"--model {key} adjusts the RDT model: add --rmids N")
        properties[_SETTINGS[key].name] = _SETTINGS[key].parse(f"--model {key}", text)
    return properties


def _check_amd(properties: Properties) -> None:
    """Refuse what an AMD CPU has no way to tell the kernel."""
    if properties.get("x-rdt-width") == 24:
        raise ModelError("AMD cannot report rdt-width=24: use 25 or more, or an Intel profile")
    counters = int(properties.get("x-pmu-counters", 6))
    if counters > 6 or (counters < 6 and properties["x-pmu-version"] == 1):
        raise ModelError(f"AMD cannot report counters={counters}: it has 6, or fewer with amd-v2")


def _check_intel(properties: Properties) -> None:
    """Refuse what does not fit Intel's registers."""
    if int(properties.get(_RMIDS.name, 0)) > _MOST_INTEL_RMIDS:
        raise ModelError(
            f"Intel has at most {_MOST_INTEL_RMIDS} RMIDs: lower --rmids, or use an AMD profile"
        )


def _topology(cpus: int, domains: int) -> str:
    """Return the value of -smp. Each socket has one L3 cache."""
    if cpus % domains:
        raise ModelError(f"{cpus} CPUs do not divide into {domains} L3 domains: change --cpus")
    return str(cpus) if domains == 1 else f"{cpus},sockets={domains}"


def _two_clusters(cpus: int, little: Little, patched: bool) -> list[str]:
    if not patched:
        raise ModelError("the distribution's QEMU has one kind of core: drop --stock-qemu")
    if cpus % 2:
        raise ModelError(f"half of the CPUs are little: give --cpus an even number, not {cpus}")
    return ["-smp", f"{cpus},clusters=2", "-machine", f"x-little-pmu-counters={little.counters}"]


def qemu_arguments(
    arch: str,
    cpus: int,
    pmu: str | None,
    rmids: str | None,
    options: list[str],
    patched: bool = True,
) -> list[str]:
    """Return the CPUs' arguments for our QEMU or, if not `patched`, the distribution's."""
    profile = _profile(arch, pmu)
    properties = dict(profile.properties)
    asks_for_x86_model = rmids is not None or bool(options)

    if arch == "arm64":
        if asks_for_x86_model:
            raise ModelError("--rmids and --model describe x86 hardware: add --arch x86_64")
        if patched:
            properties["x-pmu-test"] = "on"
    elif patched:
        properties |= _x86_settings(rmids, options)
        if properties["vendor"] == "AuthenticAMD":
            _check_amd(properties)
        else:
            _check_intel(properties)
    elif asks_for_x86_model or pmu is not None:
        raise ModelError("the distribution's QEMU has no x86 PMU or RDT: drop --stock-qemu")
    else:
        properties = {}

    topology = _topology(cpus, int(properties.pop(_DOMAINS.name, 1)))
    cpu = ",".join([profile.cpu, *(f"{name}={value}" for name, value in properties.items())])
    if profile.little:
        return ["-cpu", cpu, *_two_clusters(cpus, profile.little, patched)]
    return ["-cpu", cpu, "-smp", topology]
