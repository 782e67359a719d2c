#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Usage: MODE=... triad.sh EVENTS
# Eight threads of the triad, under perf record with that many events.
set -eu

# Raw events that are unlike, and that our QEMU all counts as instructions.
events=
for kind in $(seq 2 $(($1 + 1))); do
	case $(uname -m) in
	aarch64) config=$((0x100 + kind)) ;;
	*) config=$((kind << 8 | 0xc0)) ;;
	esac
	events=$events${events:+,}$(printf r%x "$config")
done
watcher="perf record -q -N -B --no-bpf-event -o /tmp/perf.data -c 1000000 -e $events"
[ "$MODE" != no-perf ] || watcher=
$watcher bench triad 8 8192 300

if [ -n "$watcher" ]; then
	perf report -i /tmp/perf.data --stats | grep -q 'SAMPLE events' ||
		{ echo "perf record took no sample"; exit 1; }
fi
