# SPDX-License-Identifier: GPL-2.0
"""Measure C and Rust side by side, from one boot, in instructions under emulation."""

import argparse
from concurrent.futures import Future, ThreadPoolExecutor

from bench.runner import measure, picture, report, tables
from toolchain import cache, host
from toolchain.arch import ARCHES

PICTURE = "picture"
DOCUMENTATION = cache.CHECKOUT / "Documentation"


def _parse_arguments(known: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("names", nargs="*", metavar="TABLE", help=f"default: all of {', '.join(known)}")
    one_or_other = parser.add_mutually_exclusive_group().add_argument
    one_or_other("--arch", choices=ARCHES, help="default: both")
    one_or_other("--update-docs", action="store_true", help="write the results into Documentation/")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"no table '{min(unknown)}': choose from {', '.join(known)}")
    options.names = options.names or known
    return options


def _show(table: tables.Table, boots: list[Future[measure.Figures]], update_docs: bool) -> None:
    figures: measure.Figures = {}
    for boot in boots:
        figures |= boot.result()
    text = report.render(figures)
    print(f"\n{table.title} ({table.name})\n\n{text}", flush=True)
    if update_docs and not report.publish(DOCUMENTATION, table.name, text):
        raise host.SetupError(f"no page has '.. figures {table.name}' and '.. end of figures'")


def main() -> int:
    known = tables.discover()
    options = _parse_arguments([*(table.name for table in known), PICTURE])
    arches = [options.arch] if options.arch else list(ARCHES)
    plan = [(it, measure.prepare(it, arches)) for it in known if it.name in options.names]
    timeline = picture.prepare(arches[0]) if PICTURE in options.names else None
    host.say("measuring: each table appears when its guests have finished")

    failed = False
    pool = ThreadPoolExecutor(host.JOBS)
    try:
        started = [
            (it, [pool.submit(boot.figures) for boot in boots]) for it, boots in plan if boots
        ]
        for table, futures in started:
            try:
                _show(table, futures, options.update_docs)
            except host.SetupError as error:
                host.say(f"error: table {table.name}: {error}")
                failed = True
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    if timeline:
        file = (
            DOCUMENTATION if options.update_docs else cache.checkout_folder()
        ) / "multiplexing.svg"
        file.write_text(picture.draw(timeline.outputs()))
        print(f"\nWhich event held a counter when: {file}")
    return int(failed)
