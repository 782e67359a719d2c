// SPDX-License-Identifier: GPL-2.0
/* Occupancy keeps its RMID, and gives it back through limbo. */
#include "rdt.h"

#define TAG "eight-rmids"

/* Of seven usable RMIDs, two stay with bandwidth. */
#define PINNABLE	5
/* Over the clean threshold, which is an eighth of the 16 MiB cache. */
#define DIRTY		(3 * MIB)

RDT_TEST(occupancy_outlasts_recycling, TAG)
{
	struct load load = { cgroup_make("resident"), 0, true, 4, 10 * KIB, 3 };
	struct spread occupancy, total;

	empty_caches();
	occupancy = spread_open(OCCUPANCY, load.cgroup);
	total = spread_open(TOTAL, load.cgroup);
	run_loads(&load, 1);
	check_cgroups_taking_turns(20);
	run_loads(&load, 1);
	CHECK_EXACT(spread_read(&occupancy), 2 * load_bytes(&load, TOTAL));
	CHECK_EXACT(spread_read(&total), 2 * load_bytes(&load, TOTAL));

	/* It is followed while the cgroup does not run. */
	model_rdt_hold_occupancy(0);
	sleep_ns(POLL_WAIT);
	CHECK_EXACT(spread_read(&occupancy), 0);
}

RDT_TEST(occupancy_of_a_parent_and_its_children, TAG)
{
	struct load loads[] = {
		{ cgroup_make("home/a"), 0, true, 4, 1000, 0 },
		{ cgroup_make("home/b"), 1, true, 4, 50, 0 },
	};
	struct spread parent, a, b;

	empty_caches();
	parent = spread_open(OCCUPANCY, cgroup_make("home"));
	a = spread_open(OCCUPANCY, loads[0].cgroup);
	b = spread_open(OCCUPANCY, loads[1].cgroup);
	run_loads(loads, ARRAY_SIZE(loads));
	CHECK_EXACT(spread_read(&a), 4000);
	CHECK_EXACT(spread_read(&b), 200);
	CHECK_EXACT(spread_read(&parent), 4200);
}

RDT_TEST(occupancy_beyond_the_rmids_is_not_counted, TAG)
{
	struct spread spreads[PINNABLE + 2];

	empty_caches();
	for (int i = 0; i < ARRAY_SIZE(spreads); i++) {
		struct load load = { cgroup_make("many%d", i), 0, true, 2, 100, 0 };

		spreads[i] = spread_open(OCCUPANCY, load.cgroup);
		run_loads(&load, 1);
		context("cgroup %d", i);
		if (i < PINNABLE) {
			CHECK_EXACT(spread_read(&spreads[i]), 200);
		} else {
			CHECK_GT(spread_read(&spreads[i]).enabled, 0);
			CHECK_EQ(spread_read(&spreads[i]).running, 0);
		}
	}
	check_cgroups_taking_turns(20);
}

RDT_TEST(refused_occupancy_does_not_hold_up_bandwidth, TAG)
{
	struct load load = { .hops = true, .rounds = 20, .local = 1000 };
	struct load loads[] = { load, load, load };
	int occupancy, total;

	empty_caches();
	for (int i = 0; i < 7; i++) {
		occupancy = event_open(rdt_event(OCCUPANCY), SELF, -1);
		model_rdt_traffic(DIRTY, 0);
		close(occupancy);
	}
	total = event_open(inherited(rdt_event(TOTAL)), SELF, -1);
	occupancy = event_open(inherited(rdt_event(OCCUPANCY)), SELF, -1);
	run_loads(loads, ARRAY_SIZE(loads));
	CHECK_EQ(event_read(occupancy).running, 0);
	CHECK_EXACT(event_read(total), ARRAY_SIZE(loads) * load_bytes(&load, TOTAL));
}

RDT_TEST(dirty_rmids_wait_in_limbo, TAG)
{
	uint32_t used = 1;
	int fd;

	empty_caches();
	for (int i = 0; i < 7; i++) {
		fd = event_open(rdt_event(OCCUPANCY), SELF, -1);
		CHECK_EQ(used & 1 << model_rdt_rmid(), 0);
		used |= 1 << model_rdt_rmid();
		model_rdt_traffic(DIRTY, 0);
		CHECK_EXACT(event_read(fd), DIRTY);
		close(fd);
	}
	CHECK_EQ(module_stat("rmids_sent_to_limbo"), 7);

	fd = event_open(rdt_event(OCCUPANCY), SELF, -1);
	spin_for(20 * MS);
	CHECK_EQ(event_read(fd).running, 0);

	empty_caches();
	sleep_ns(POLL_WAIT);
	model_rdt_traffic(100, 0);
	CHECK_EQ(event_count(fd), 100);
}

static void join_and_stay(void *argument)
{
	_Atomic int *phase = argument;

	pin_to_cpu(1);
	*phase = 1;
	while (*phase != 2)
		;
	model_rdt_traffic(MIB, 0);
	*phase = 3;
}

/* Another task of the cgroup runs on the other CPU meanwhile. */
RDT_TEST(a_task_inside_an_occupancy_target_is_exact, TAG)
{
	_Atomic int *phase = shared_alloc(sizeof(*phase));
	char *cgroup = cgroup_make("shared");
	struct spread occupancy, total;
	pid_t other;
	int fd;

	empty_caches();
	occupancy = spread_open(OCCUPANCY, cgroup);
	total = spread_open(TOTAL, cgroup);
	cgroup_join(cgroup, 0);
	fd = event_open(rdt_event(TOTAL), SELF, -1);
	model_rdt_traffic(10, 0);

	other = spawn(join_and_stay, phase);
	while (*phase != 1)
		;
	*phase = 2;
	while (*phase != 3)
		;
	join(other);

	CHECK_EXACT(event_read(fd), 10);
	CHECK_EXACT(spread_read(&total), MIB + 10);
	CHECK_EXACT(spread_read(&occupancy), MIB + 10);
}
