// SPDX-License-Identifier: GPL-2.0
/* What one rust_rdt event adds to a context switch. */
#ifdef __x86_64__

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "bench.h"
#include "model.h"

#define SWITCHES	1000
#define TOTAL_BYTES	2
#define LISTED_NAME	"rust_rdt/total_bytes/"
#define RESCTRL		"/sys/fs/resctrl"

static int watch_bandwidth(struct target target)
{
	struct perf_event_attr attr = hw_event(TOTAL_BYTES);

	attr.type = atoi(file_read("/sys/bus/event_source/devices/rust_rdt/type"));
	return event_open(attr, target, -1);
}

/* Prints the cost, above @idle, of one of the @units in each of the @rounds. Makes some traffic. */
static void report(struct cost idle, int rounds, int units)
{
	struct cost cost = cost_per(measure(yield_rounds, rounds), idle, rounds * units);

	figure("instructions", cost.instructions);
	figure("MSR reads", cost.rdt_reads);
	figure("MSR writes", cost.rdt_writes);
	figure("counter reads", cost.rdt_counter_reads);
	model_rdt_traffic(1, 0);
}

static void enter_new_resctrl_group(int number)
{
	char *group = format(RESCTRL "/mon_groups/%d", number);

	SYS(mkdir(group, 0755));
	file_write(format("%s/tasks", group), "0");
}

/*
 * The first @running of the @cgroups take turns, in strict order, the caller in number 0.
 * Returns what that costs with no events.
 */
static struct cost start_turns(int cgroups, int running, bool in_resctrl_groups)
{
	CHECK(cgroups >= running && running >= 2 && running <= SWITCHES);
	for (int i = 0; i < cgroups; i++)
		cgroup_make("%d", i);
	cgroup_join(cgroup_make("0"), 0);
	run_realtime();
	for (int i = running - 1; i >= 0; i--) {
		if (in_resctrl_groups)
			enter_new_resctrl_group(i);
		if (i)
			partner_start(cgroup_make("%d", i));
	}
	return baseline(yield_rounds, SWITCHES / running);
}

static void report_with_an_event_on_each(int cgroups, int running, bool in_resctrl_groups)
{
	struct cost idle = start_turns(cgroups, running, in_resctrl_groups);
	int fd = -1;

	for (int i = cgroups - 1; i >= 0; i--) {
		struct target target = in_cgroup(cgroup_make("%d", i), 0);

		fd = watch_bandwidth(target);
		close(target.pid);
	}
	report(idle, SWITCHES / running, running);
	require_counted(fd);
}

SCENARIO(bandwidth_cgroups, "CGROUPS RUNNING")
{
	report_with_an_event_on_each(arg[0], arg[1], false);
}

/* Only one of the two cgroups is watched, as when the other is the idle task's. */
SCENARIO(bandwidth_unwatched, "")
{
	struct cost idle = start_turns(2, 2, false);
	int fd = watch_bandwidth(in_cgroup(cgroup_make("0"), 0));

	report(idle, SWITCHES / 2, 2);
	require_counted(fd);
}

SCENARIO(bandwidth_events, "EVENTS")
{
	struct cost idle = start_turns(2, 2, false);
	int fd = -1;

	for (int i = 2 * arg[0] - 1; i >= 0; i--)
		fd = watch_bandwidth(in_cgroup(cgroup_make("%d", i % 2), 0));
	report(idle, SWITCHES / 2, 2);
	require_counted(fd);
}

/* Each running task has a monitoring group. What resctrl itself does at a switch is not counted. */
SCENARIO(bandwidth_resctrl, "CGROUPS RUNNING")
{
	/* The mount then ends with the run. */
	SYS(unshare(CLONE_NEWNS));
	SYS(mount("resctrl", RESCTRL, "resctrl", 0, NULL));
	report_with_an_event_on_each(arg[0], arg[1], true);
	CHECK_STR(file_read(RESCTRL "/mon_groups/0/mon_data/mon_L3_00/mbm_total_bytes"), "1");
}

/* The event is in cgroup_events, and no descriptor is open. */
SCENARIO(bandwidth_listed, "CGROUPS RUNNING")
{
	struct cost idle = start_turns(arg[0], arg[1], false);

	list_events(LISTED_NAME);
	report(idle, SWITCHES / arg[1], arg[1]);
	/* The total is up to a poll old. */
	spin_for(300 * MS);
	CHECK_EQ(total_of(cgroup_make("0"), LISTED_NAME).value, 1);
}

/* The cost is of one switch out and one in. */
SCENARIO(bandwidth_task, "")
{
	struct cost idle;
	int fd;

	partner_start(NULL);
	idle = baseline(yield_rounds, SWITCHES / 2);
	fd = watch_bandwidth(SELF);
	report(idle, SWITCHES / 2, 1);
	require_counted(fd);
}

#endif
