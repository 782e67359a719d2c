#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Usage: MODE=... pipe.sh CGROUPS AGENTS
# perf bench sched pipe between two of that many cgroups, under that many perf stats.
set -eu

cgroups=$(seq "$1" | sed 's/^/pipe/')
(cd /sys/fs/cgroup && echo "$cgroups" | xargs mkdir -p)
list=$(echo "$cgroups" | tr '\n' , | sed 's/,$//')
stat="stat -a -x , --for-each-cgroup $list -e instructions:u,instructions:k,cycles:u,cycles:k"

watchers=
for agent in $(seq "$2"); do
	case $MODE in
	no-perf) ;;
	bpf) watchers="$watchers perf-bpf $stat --bpf-counters -o /tmp/counts.$agent" ;;
	*) watchers="$watchers perf $stat -o /tmp/counts.$agent" ;;
	esac
done
rm -f /tmp/counts.*
$watchers perf bench sched pipe -G pipe1,pipe2 -l 5000 >/tmp/output
awk '$2 == "usecs/op" { print "figure", $1 * 1000, "instructions per operation" }' /tmp/output
[ -n "$watchers" ] || exit 0

cat /tmp/counts.* | grep ',pipe[12],' >/tmp/both
if [ "$(grep -c '^[1-9]' /tmp/both)" != $((8 * $2)) ]; then
	echo "perf stat did not count every event of both cgroups:"
	cat /tmp/both
	exit 1
fi
awk -F , 'NR == 1 || $6 < least { least = $6 } END { print "figure", least, "least share, %" }' /tmp/both
