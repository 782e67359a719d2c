// SPDX-License-Identifier: GPL-2.0
/* What one rust_rdt event adds to a context switch. */
#ifdef __x86_64__

#include "bench.h"
#include "model.h"

#define ROUNDS		500
#define TOTAL_BYTES	2

static int watch_bandwidth(struct target target)
{
	struct perf_event_attr attr = hw_event(TOTAL_BYTES);

	attr.type = atoi(file_read("/sys/bus/event_source/devices/rust_rdt/type"));
	return event_open(attr, target, -1);
}

/* Prints the cost of one of the @switches of a round, and checks that @fd counts. */
static void report(struct cost idle, int switches, int fd)
{
	struct cost cost = cost_per(measure(yield_rounds, ROUNDS), idle, ROUNDS * switches);

	figure("instructions", cost.instructions);
	figure("MSR reads", cost.rdt_reads);
	figure("MSR writes", cost.rdt_writes);
	model_rdt_traffic(1, 0);
	require_counted(fd);
}

/* Every cgroup has one event. The first RUNNING of them take turns, in strict order. */
SCENARIO(bandwidth_cgroups, "CGROUPS RUNNING")
{
	struct cost idle;
	int fd = -1;

	CHECK(arg[0] >= arg[1] && arg[1] >= 2);
	for (int i = 0; i < arg[0]; i++)
		cgroup_make("%d", i);
	cgroup_join(cgroup_make("0"), 0);
	run_realtime();
	for (int i = 1; i < arg[1]; i++)
		partner_start(cgroup_make("%d", i));
	idle = baseline(yield_rounds, ROUNDS);

	for (int i = arg[0] - 1; i >= 0; i--) {
		struct target target = in_cgroup(cgroup_make("%d", i), 0);

		fd = watch_bandwidth(target);
		close(target.pid);
	}
	report(idle, arg[1], fd);
}

/* The cost is of one switch out and one in. */
SCENARIO(bandwidth_task, "")
{
	struct cost idle;

	partner_start(NULL);
	idle = baseline(yield_rounds, ROUNDS);
	report(idle, 1, watch_bandwidth(SELF));
}

#endif
