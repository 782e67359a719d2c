# SPDX-License-Identifier: GPL-2.0
"""Measure C and Rust side by side, from one boot, in instructions under emulation."""

import argparse
from concurrent.futures import Future, ThreadPoolExecutor

from bench.runner import measure, picture, report, tables
from toolchain import cache, host, kernel, served, sources
from toolchain.arch import ARCHES

PICTURE = "picture"
DOCUMENTATION = cache.CHECKOUT / "Documentation"


def _parse_arguments(known: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("names", nargs="*", metavar="TABLE", help=f"default: all of {', '.join(known)}")
    add("--arch", choices=ARCHES, help="default: both")
    sources.add_linux_argument(parser)
    kernel.add_config_argument(parser)
    add("--update-docs", action="store_true", help="write the results into Documentation/")
    options = parser.parse_args()
    if options.update_docs and options.arch and not options.config:
        parser.error("the manual's tables have both architectures: drop --arch")
    if unknown := set(options.names) - set(known):
        parser.error(f"no table '{min(unknown)}': choose from {', '.join(known)}")
    options.names = options.names or known
    return options


def _show(table: tables.Table, boots: list[Future[measure.Figures]], place: str | None) -> None:
    figures: measure.Figures = {}
    for boot in boots:
        figures |= boot.result()
    text = report.render(figures)
    print(f"\n{table.title} ({table.name})\n\n{text}", flush=True)
    if place and not report.publish(DOCUMENTATION, place, text):
        raise host.SetupError(f"no page has '.. figures {place}' and '.. end of figures'")


def main() -> int:
    known = tables.discover()
    options = _parse_arguments([*(table.name for table in known), PICTURE])
    arches = [options.arch] if options.arch else list(ARCHES)
    linux = sources.choose(options.linux)
    flags = [f"--linux={linux}", *(f"--config={name}" for name in options.config)]
    # What sets these figures apart from the usual ones, and so their place in the manual.
    unusual = [linux] * (linux != served.SERIES[0]) + options.config
    plan = [(it, measure.prepare(it, arches, flags)) for it in known if it.name in options.names]
    timeline = picture.prepare(arches[0], flags) if PICTURE in options.names else None
    host.say("measuring: each table appears when its guests have finished")

    failed = False
    pool = ThreadPoolExecutor(host.JOBS)
    try:
        started = [
            (it, [pool.submit(boot.figures) for boot in boots]) for it, boots in plan if boots
        ]
        for table, futures in started:
            try:
                place = " ".join([table.name, *unusual]) if options.update_docs else None
                _show(table, futures, place)
            except host.SetupError as error:
                host.say(f"error: table {table.name}: {error}")
                failed = True
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    if timeline:
        folder = DOCUMENTATION if options.update_docs and not unusual else cache.checkout_folder()
        file = folder / "multiplexing.svg"
        file.write_text(picture.draw(timeline.outputs()))
        print(f"\nWhich event held a counter when: {file}")
    return int(failed)
