#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Usage: MODE=... pipe.sh CGROUPS
# perf bench sched pipe between two of that many cgroups, under perf stat.
set -eu

cgroups=$(seq "$1" | sed 's/^/pipe/')
(cd /sys/fs/cgroup && echo "$cgroups" | xargs mkdir -p)
list=$(echo "$cgroups" | tr '\n' , | sed 's/,$//')
stat="stat -a -x , -o /tmp/counts --for-each-cgroup $list"
stat="$stat -e instructions:u,instructions:k,cycles:u,cycles:k"

case $MODE in
no-perf) watcher= ;;
bpf) watcher="perf-bpf $stat --bpf-counters" ;;
*) watcher="perf $stat" ;;
esac
$watcher perf bench sched pipe -G pipe1,pipe2 -l 5000 >/tmp/output

if [ -n "$watcher" ] && [ "$(grep -c '^[1-9].*,pipe[12],' /tmp/counts)" != 8 ]; then
	echo "perf stat did not count every event of both cgroups:"
	grep ',pipe[12],' /tmp/counts
	exit 1
fi
awk '$2 == "usecs/op" { print "figure", $1 * 1000, "instructions per operation" }' /tmp/output
