// SPDX-License-Identifier: GPL-2.0
/* What events add to a context switch, above the same switch without them. */
#include "bench.h"

#define ROUNDS		SWITCH_ROUNDS
#define LEVELS		6

SCENARIO(cgroup_switch, "CGROUPS EVENTS CPU_WIDE_EVENTS")
{
	struct cost idle;
	int fd;

	CHECK(arg[0] >= 2 && arg[1]);
	make_containers(arg[0]);
	idle = start_switching(container(arg[0] / 3 ?: 1));
	fd = watch_containers(arg[0], arg[1]);
	for (int i = 0; i < arg[2]; i++)
		event_open(counting(arg[1] + i), on_cpu(0), -1);
	switch_figures(idle);
	require_counted(fd);
}

/* The root cgroup, which has no events, is that of the idle task and of kernel threads. */
SCENARIO(root_switch, "CGROUPS EVENTS")
{
	struct cost idle;
	int fd;

	CHECK(arg[0] && arg[1]);
	make_containers(arg[0]);
	idle = start_switching(CGROUP_ROOT);
	fd = watch_containers(arg[0], arg[1]);
	switch_figures(idle);
	require_counted(fd);
}

/* Each of two cgroups has one group, and no event of the other's. */
SCENARIO(unlike_switch, "MEMBERS")
{
	struct cost idle;
	int fds[2];

	CHECK(arg[0]);
	idle = start_switching(container(1));
	for (int i = 0; i < 2; i++)
		fds[i] = group_open(counting(i * arg[0]), in_cgroup(container(i), 0), arg[0]);
	switch_figures(idle);
	for (int i = 0; i < 2; i++)
		require_counted(fds[i]);
}

/* Each of two cgroups has the software events that perf stat opens by default. */
SCENARIO(software_switch, "")
{
	static const int configs[] = {
		PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_CPU_MIGRATIONS,
		PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_CLOCK,
	};
	struct cost idle = start_switching(container(1));
	int clocks[2];

	for (int i = 0; i < 2; i++)
		for (int e = 0; e < ARRAY_SIZE(configs); e++)
			clocks[i] = event_open(sw_event(configs[e]), in_cgroup(container(i), 0), -1);
	switch_figures(idle);
	for (int i = 0; i < 2; i++)
		require_counted(clocks[i]);
}

/* Between the ends of two chains of cgroups, each of which has a software event. */
SCENARIO(deep_switch, "DEPTH")
{
	struct cost idle;
	int fd = -1;

	CHECK(arg[0]);
	partner_start(nested(1, arg[0]));
	cgroup_join(nested(0, arg[0]), 0);
	idle = baseline(yield_rounds, ROUNDS / 10);
	for (int depth = arg[0]; depth; depth--)
		for (int i = 1; i >= 0; i--)
			fd = event_open(sw_event(PERF_COUNT_SW_PAGE_FAULTS),
					in_cgroup(nested(i, depth), 0), -1);
	cost_figures(cost_per(measure(yield_rounds, ROUNDS / 10), idle, 2 * ROUNDS / 10));
	touch_pages(1);
	require_counted(fd);
}

/* The cost is of one switch out and one in. */
SCENARIO(task_switch, "CPUS EVENTS")
{
	struct cost idle;
	int fd;

	CHECK(arg[0] && arg[1]);
	partner_start(NULL);
	set_mux_interval(4);
	idle = baseline(yield_rounds, ROUNDS);
	fd = watch_self(arg[0], arg[1], counting(0));
	cost_figures(cost_per(measure(yield_rounds, ROUNDS), idle, ROUNDS));
	require_counted(fd);
}

/* The task's event has a counter only in some turns of the CPU's groups. */
SCENARIO(task_beside_groups, "SIZE SIZE SIZE")
{
	struct cost idle;
	int fd, kind = 1;

	CHECK(arg[0] && arg[1] && arg[2]);
	partner_start(NULL);
	set_mux_interval(4);
	idle = baseline(yield_rounds, 10 * ROUNDS);
	for (int i = 0; i < 3; kind += arg[i++])
		group_open(counting(kind), on_cpu(0), arg[i]);
	fd = event_open(counting(0), SELF, -1);
	cost_figures(cost_per(measure(yield_rounds, 10 * ROUNDS), idle, 10 * ROUNDS));
	require_counted(fd);
}

/* Each of two cgroups has a group of two hardware events and a software event. */
SCENARIO(mixed_switch, "")
{
	struct cost idle = start_switching(container(1));
	int fds[2];

	for (int i = 0; i < 2; i++) {
		struct target target = in_cgroup(container(i), 0);

		fds[i] = group_open(counting(0), target, 2);
		event_open(sw_event(PERF_COUNT_SW_CPU_CLOCK), target, fds[i]);
	}
	switch_figures(idle);
	for (int i = 0; i < 2; i++)
		require_counted(fds[i]);
}

SCENARIO(sampler_switch, "")
{
	struct cost idle = start_switching(container(1));
	struct perf_event_attr sampler = counting(0);
	int fds[2];

	sampler.sample_period = 100 * MS;
	for (int i = 0; i < 2; i++)
		fds[i] = event_open(sampler, in_cgroup(container(i), 0), -1);
	switch_figures(idle);
	for (int i = 0; i < 2; i++)
		require_counted(fds[i]);
}

/* The caller may read the registers. Its partner's cgroup has the events that would stay warm. */
SCENARIO(reader_switch, "EVENTS")
{
	struct perf_event_attr reader = counting(arg[0]);
	struct cost idle;
	int fd;

	CHECK(arg[0]);
	partner_start(container(0));
	set_mux_interval(4);
	idle = baseline(yield_rounds, ROUNDS);
	fd = watch_containers(1, arg[0]);
#ifdef __aarch64__
	reader.config1 = 2;
	file_write("/proc/sys/kernel/perf_user_access", "1");
#endif
	ring_map(event_open(reader, SELF, -1), 0);
	switch_figures(idle);
	require_counted(fd);
}

static void least_share_figure(const int *fds, int count)
{
	double least = 1;

	for (int i = 0; i < count; i++) {
		struct reading reading = event_read(fds[i]);

		CHECK(reading.value || !reading.running);
		least = share_of(reading) < least ? share_of(reading) : least;
	}
	figure("least share, %", 100 * least);
}

/* Each agent has the same events on the CPU, a parent, its two pods and the container of each. */
SCENARIO(agents, "AGENTS EVENTS GROUP_SIZE")
{
	char *pods[2] = { cgroup_make("pods/a/container"), cgroup_make("pods/b/container") };
	struct target levels[LEVELS] = {
		on_cpu(0), in_cgroup(cgroup_make("pods"), 0),
		in_cgroup(cgroup_make("pods/a"), 0), in_cgroup(pods[0], 0),
		in_cgroup(cgroup_make("pods/b"), 0), in_cgroup(pods[1], 0),
	};
	int fds[arg[0] * LEVELS * arg[1]], groups = 0;
	struct cost idle;

	CHECK(arg[0] && arg[1] && arg[2]);
	partner_start(pods[1]);
	cgroup_join(pods[0], 0);
	set_mux_interval(4);
	idle = baseline(yield_rounds, 10 * ROUNDS);
	for (int i = 0; i < arg[0] * LEVELS; i++)
		for (int kind = 0; kind < arg[1]; kind += arg[2])
			fds[groups++] = group_open(counting(kind), levels[i % LEVELS], arg[2]);
	cost_figures(cost_per(measure(yield_rounds, 10 * ROUNDS), idle, 2 * 10 * ROUNDS));
	least_share_figure(fds, groups);
}

/* An agent fills the PMU with CPU-wide events, and a task has the first of the same kinds. */
SCENARIO(task_beside_agent, "EVENTS")
{
	int agent[general_counters()], fds[arg[0]];
	struct cost idle;

	CHECK(arg[0]);
	partner_start(NULL);
	set_mux_interval(4);
	idle = baseline(yield_rounds, ROUNDS);
	events_open(agent, ARRAY_SIZE(agent), counting(0), on_cpu(0));
	events_open(fds, arg[0], counting(0), SELF);
	cost_figures(cost_per(measure(yield_rounds, ROUNDS), idle, ROUNDS));
	least_share_figure(fds, arg[0]);
}
