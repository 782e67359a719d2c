// SPDX-License-Identifier: GPL-2.0
/*
 * What the list in cgroup_events adds to a switch and to the memory in use. C has no
 * list, so there each container has the same events.
 */
#include "bench.h"

/* Returns one of the events, or -1 for the list. */
static int count_in_containers(int cgroups, int events)
{
	if (!module_is_loaded())
		return watch_containers(cgroups, events);
	list_events(kind_names(0, events, ""));
	return -1;
}

/* Ends the run unless @fd has counted or, without one, each listed event has in @cgroup. */
static void require_counts(int fd, const char *cgroup)
{
	struct totals totals;

	if (fd >= 0) {
		require_counted(fd);
		return;
	}
	/* Each event of a long list needs a turn, and then a charge. */
	spin_for(10 * tick_ns());
	totals = totals_read(cgroup);
	CHECK_GT(totals.count, 0);
	for (int i = 0; i < totals.count; i++)
		CHECK_GT(totals.of[i].value, 0);
}

/* An agent may have opened the first of the same events on each container. */
SCENARIO(listed_switch, "CGROUPS LISTED_EVENTS OPENED_EVENTS")
{
	struct cost idle;
	int fd;

	CHECK(arg[0] >= 2 && arg[1]);
	make_containers(arg[0]);
	idle = start_switching(container(arg[0] / 3 ?: 1));
	fd = count_in_containers(arg[0], arg[1]);
	if (arg[2]) {
		int opened = watch_containers(arg[0], arg[2]);

		switch_figures(idle);
		require_counted(opened);
	} else {
		switch_figures(idle);
	}
	require_counts(fd, container(0));
}

/* Both tasks are in one cgroup. */
SCENARIO(listed_inner_switch, "EVENTS")
{
	struct cost idle = start_switching(container(0));
	int fd;

	CHECK(arg[0]);
	fd = count_in_containers(1, arg[0]);
	switch_figures(idle);
	require_counts(fd, container(0));
}

/* Between the ends of two chains of cgroups. Under C, only the top of each has events. */
SCENARIO(listed_deep_switch, "DEPTH EVENTS")
{
	struct cost idle;
	int fd;

	CHECK(arg[0] && arg[1]);
	partner_start(nested(1, arg[0]));
	cgroup_join(nested(0, arg[0]), 0);
	set_mux_interval(4);
	idle = baseline(yield_rounds, SWITCH_ROUNDS);
	fd = count_in_containers(2, arg[1]);
	switch_figures(idle);
	require_counts(fd, container(0));
}

/* Slabs that are empty but kept would hide a part of the growth. */
static double settled_bytes(void)
{
	sleep_ns(3 * SECOND);
	run_shell("for cache in /sys/kernel/slab/*; do echo 1 >$cache/shrink; done", NULL);
	sleep_ns(3 * SECOND);
	return kib_in_use() * 1024;
}

static double bytes_to_load(int events)
{
	double before = settled_bytes();

	module_load(format("cgroup_events=%s", events ? kind_names(0, events, "") : ""));
	return settled_bytes() - before;
}

static double bytes_of_list(int cgroups, int events)
{
	double without_cgroups, bytes;

	cgroup_remove_all();
	without_cgroups = bytes_to_load(events);
	module_unload();
	make_containers(cgroups);
	bytes = bytes_to_load(events) - without_cgroups;
	cgroup_join(container(0), 0);
	list_events(kind_names(0, events ?: 1, ""));
	require_counts(-1, container(0));
	module_prove("cgroup_charges");
	module_unload();
	return bytes;
}

static double bytes_of_events(int cgroups, int events)
{
	double before;
	int fds[events];

	/* The first open of a cgroup allocates its inode. */
	for (int number = 0; number < cgroups; number++)
		close(in_cgroup(container(number), 0).pid);
	before = settled_bytes();
	for (int i = cgroups * cpu_count() - 1; i >= 0; i--) {
		struct target target = in_cgroup(container(i % cgroups), i / cgroups);

		events_open(fds, events, counting(0), target);
		close(target.pid);
	}
	cgroup_join(container(0), 0);
	require_counted(fds[0]);
	return settled_bytes() - before;
}

/* It loads the module itself, since a part of the memory comes with the load. */
SCENARIO(listed_memory, "CGROUPS EVENTS")
{
	bool has_list = !strcmp(getenv("MODE") ?: "", "rust");

	CHECK(arg[0] && (arg[1] || has_list));
	figure("bytes per cgroup",
	       (has_list ? bytes_of_list : bytes_of_events)(arg[0], arg[1]) / arg[0]);
}
