# SPDX-License-Identifier: GPL-2.0
"""A strict reading of one guest's KTAP output: whatever is not a pass is a failure."""

import re
from dataclasses import dataclass

PLAN = re.compile(r"1\.\.(\d+)\s*(#.*)?")
RESULT = re.compile(r"(not )?ok (\d+)(?: -)? ?([^#]*)(#.*)?")
NOT_RUN = re.compile(r"#\s*(SKIP|TODO|XFAIL|TIMEOUT|ERROR)", re.IGNORECASE)
VERSION = re.compile(r"K?TAP version \d+")


@dataclass(frozen=True)
class Result:
    name: str
    passed: bool
    log: list[str]


def parse(output: str, status: int, *, may_be_empty: bool = False) -> list[Result]:
    """One result for each test line, and a failure more if the guest as a whole went wrong."""
    results: list[Result] = []
    log: list[str] = []
    planned: int | None = None
    faults: list[str] = []

    for line in output.splitlines():
        if result := RESULT.fullmatch(line):
            failed, number, name, directive = result.groups()
            skipped = NOT_RUN.match(directive or "")
            if int(number) != len(results) + 1:
                faults.append(f"result {number} is out of sequence")
            if skipped:
                log.append(directive)
            results.append(Result(name.strip() or number, not (failed or skipped), log))
            log = []
        elif planned is None and (plan := PLAN.fullmatch(line)):
            planned = int(plan[1])
            if NOT_RUN.match(plan[2] or ""):
                faults.append("skipped as a whole")
        elif not VERSION.fullmatch(line):
            log.append(line)

    if planned is None:
        faults.append("no plan line")
    elif planned != len(results):
        faults.append(f"{len(results)} results of {planned} planned")
    elif not planned and not may_be_empty:
        faults.append("no cases")
    # A failed case explains a bad status, but not the console that follows a kernel warning.
    if status and (log or all(result.passed for result in results)):
        faults.append(f"exit status {status}")
    if faults:
        results.append(Result(f"({', '.join(faults)})", False, log))
    return results
