# SPDX-License-Identifier: GPL-2.0
"""Count the instructions that each function runs in one section of COMMAND.

The section starts at the last call of a --from function and ends at the next
call of a --to function. The defaults find the part that "bench SCENARIO"
measures and, in any other program, the part between opening the last event and
reading or closing one. The guest is that of scripts/vm --icount, and has the
bench program if COMMAND starts with that word.
"""

import argparse
import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from bench.runner import plugin, program
from toolchain import module, root, vm
from toolchain.host import SetupError

SYMBOLS_FOLLOW = "--- symbols ---"
KERNEL_SPACE = 1 << 63


@dataclass(frozen=True, order=True)
class Function:
    address: int
    symbol: str
    in_module: bool = False


USER_SPACE = Function(0, "(user space)")


def _parse_arguments() -> argparse.Namespace:
    parser = vm.parser(__doc__)
    add = parser.add_argument_group("profile").add_argument
    add("--unloaded", action="store_true", help="profile C: do not load the module")
    add("--params", default="", help="module parameters")
    add("--from", dest="starts", action="append", metavar="FUNCTION", help="of the kernel")
    add("--to", dest="ends", action="append", metavar="FUNCTION", help="of the kernel")
    add("--per", metavar="FUNCTION", help="divide by this function's calls, as in __switch_to")
    add("--top", type=int, default=50, metavar="N", help="functions to list; default: 50")
    add(
        "--annotate",
        action="append",
        default=[],
        metavar="TEXT",
        help="disassemble the functions whose name has TEXT, with each instruction's count",
    )
    options = parser.parse_args()
    if not options.command:
        parser.error("give a COMMAND to profile, such as: -- bench cgroup_switch 1000 4 0")
    options.icount = True
    options.append.append(program.REPEATABLE)
    options.no_module |= options.unloaded
    return options


def _record(options: argparse.Namespace) -> tuple[vm.Guest, plugin.Section, list[Function]]:
    command = vm.script_of(options.command) or ""
    guest = vm.prepare(options)
    if command.startswith("bench "):
        program.add_to(guest)
        starts, ends = [plugin.MARK_FROM], [plugin.MARK_TO]
    else:
        starts, ends = ["sys_perf_event_open"], ["perf_read", "perf_release"]
    load = "" if options.no_module else f"insmod /{module.NAME} {options.params} || exit; "
    script = f"{load}({command}\n) || exit; echo '{SYMBOLS_FOLLOW}'; "
    script += "true" if options.no_module else r"grep '\[rust_perf\]' /proc/kallsyms"
    text, sections = plugin.watch(
        guest, script, options.starts or starts, options.ends or ends, blocks=True
    )
    printed, _, kallsyms = text.rpartition(SYMBOLS_FOLLOW)
    print(printed)
    if not sections:
        raise SetupError("the command never reached the section. Set it with --from and --to")
    functions = [USER_SPACE, *(Function(*symbol) for symbol in plugin.kernel_symbols(guest))]
    functions += [
        Function(int(address, 16), name, in_module=True)
        for address, name in re.findall(r"^(\w+) [tT] ([^$\s]\S*)", kallsyms, re.M)
    ]
    return guest, sections[-1], sorted(functions)


def _demangle(functions: list[Function]) -> dict[Function, str]:
    names = root.output(["llvm-cxxfilt", *(function.symbol for function in functions)])
    return dict(zip(functions, names.splitlines(), strict=True))


def _annotate(binary: Path, function: Function, runs: Counter[int], unit: int) -> None:
    option = f"--disassemble-symbols={function.symbol}"
    listing = root.output(["llvm-objdump", "-r", "--no-show-raw-insn", option, binary])
    first = None
    for line in listing.splitlines():
        if instruction := re.match(r" *([0-9a-f]+):\s", line):
            offset = int(instruction[1], 16)
            first = offset if first is None else first
            count = runs[function.address + offset - first]
            print(f"{count / unit:10.2f}" if count else " " * 10, line)
        elif " R_" in line:
            print(" " * 30, line.split()[-1])


def main() -> int:
    options = _parse_arguments()
    guest, section, functions = _record(options)
    addresses = [function.address for function in functions]
    costs: Counter[Function] = Counter()
    for address, runs in section.runs.items():
        owner = functions[bisect_right(addresses, address) - 1]
        costs[owner if address >= KERNEL_SPACE else USER_SPACE] += runs
    names = _demangle(list(costs))

    unit = 1
    if options.per:
        unit = sum(section.runs[it.address] for it in costs if names[it] == options.per)
        if not unit:
            raise SetupError(f"--per: the section never called {options.per}")
        print(f"Per call of {options.per}, of which there were {unit:,}:")
    total = costs.total()
    print(f"{'instructions':>14} {'share':>6} {'calls':>12}  function (* in the module)")
    for function, cost in costs.most_common(options.top):
        calls = section.runs[function.address] / unit
        mark = "*" if function.in_module else " "
        print(f"{cost / unit:14,.1f} {cost / total:6.1%} {calls:12,.2f} {mark}{names[function]}")
    ours = sum(cost for function, cost in costs.items() if function.in_module)
    print(f"{ours / unit:14,.1f} {ours / total:6.1%} {'':12}  the module")
    print(f"{total / unit:14,.1f} {1:6.0%} {'':12}  all {len(costs)} functions")
    print(f"Longest stretch with interrupts off: {section.longest_irqs_off:,} instructions")

    for function in costs.keys() - {USER_SPACE}:
        if any(text in names[function] for text in options.annotate):
            print(f"\n{names[function]}:")
            vmlinux = guest.kernel.output / "vmlinux"
            binary = guest.files[f"/{module.NAME}"] if function.in_module else vmlinux
            _annotate(binary, function, section.runs, unit)
    return 0
