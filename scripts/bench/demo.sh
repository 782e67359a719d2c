#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# What "make run" does in the guest: the same perf stat commands under C and
# under Rust, then the cost of a switch under each.
set -eu

sysfs=/sys/kernel/rust_perf

show() {
	printf '\n$ %s\n' "$1"
	eval "$1" >/tmp/output 2>&1 || { cat /tmp/output; exit 1; }
	sed -E '/^$|^# [ER]|seconds (user|sys)|secs.op|ops.sec|Total time/d' /tmp/output
}

perf_stat() {
	printf '\n--- Three agents watch two cgroups, whose processes pass a message back and forth\n'
	agent='perf stat -a --for-each-cgroup web,db -e instructions:u,instructions:k,cycles:u,cycles:k'
	show "$agent \\
  $agent \\
  $agent \\
  perf bench sched pipe -G web,db -l 5000"
	printf '\n--- Multiplexed: 10 unlike events on 6 counters and the cycle counter\n'
	events=cycles,cycles:uh,cycles:kh,instructions,instructions:uh,instructions:kh
	show "perf stat -e $events \\
    -e '{cycles:u,instructions:u},{cycles:k,instructions:k}' md5sum /usr/bin/perf"
	printf '\n--- A mixed group: software, hardware, software\n'
	show "perf stat -e '{faults,cycles,faults}' -I 100 sha1sum /usr/bin/perf"
}

cost() {
	bench "$@" >/tmp/output || { cat /tmp/output >&2; exit 1; }
	awk '$3 == "instructions" { print $2 }' /tmp/output
}

compare() {
	label=$1
	shift
	c=$(cost "$@")
	insmod /rust_perf.ko
	rust=$(cost "$@")
	grep -qx attached $sysfs/state
	rmmod rust_perf
	awk "BEGIN { printf \"%-48s %8.0f %8.0f %8.2f\n\", \"$label\", $c, $rust, $rust / $c }"
}

mkdir /sys/fs/cgroup/web /sys/fs/cgroup/db
echo "Linux $(uname -r) on $(uname -m) in QEMU, with Debian's $(perf --version)"

printf '\n======== Scheduled by C ========\n'
perf_stat

printf '\n======== Scheduled by Rust ========\n'
show 'insmod /rust_perf.ko'
perf_stat
printf '\n--- What the module did\n'
show "cat $sysfs/state"
for counter in sched_ins cgroup_cache_hits rotations groups_placed groups_shared; do
	grep "^$counter [1-9]" $sysfs/stats || { echo "$counter is 0: Rust did not run"; exit 1; }
done
rmmod rust_perf

printf '\n======== Instructions that perf adds to a switch, under emulation ========\n\n'
echo 'The events are alike, so they take one counter. Those of "make bench" take four.'
printf '%-48s %8s %8s %8s\n' '' C Rust Rust/C
compare 'Between 2 cgroups, 4 events each' cgroup_switch 2 4 0
compare 'Among 1,000 cgroups, 4 events each' cgroup_switch 1000 4 0
compare 'Between such a cgroup and the root' root_switch 1000 4
compare 'Out of and into a task with 4 events' task_switch 1 4
