#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Usage: MODE=... triad.sh EVENTS
# Eight threads of the triad, under perf record with that many events.
set -eu

events=$(yes instructions | head -n "$1" | tr '\n' , | sed 's/,$//')
watcher="perf record -q -N -B --no-bpf-event -o /tmp/perf.data -c 1000000 -e $events"
[ "$MODE" != no-perf ] || watcher=
$watcher bench triad 8 8192 300

if [ -n "$watcher" ]; then
	perf report -i /tmp/perf.data --stats | grep -q 'SAMPLE events' ||
		{ echo "perf record took no sample"; exit 1; }
fi
