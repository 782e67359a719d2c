// SPDX-License-Identifier: GPL-2.0
/* Exact bandwidth with many more targets than RMIDs. */
#include "rdt.h"

#define TAG "eight-rmids"

TEST(two_hundred_cgroups, .tag = TAG, .modes = LOADED, .proof = "rmids_recycled")
{
	check_cgroups_taking_turns(200);
}

TEST(under_the_c_scheduler, .tag = TAG, .modes = MANUAL)
{
	module_load("");
	file_write(MODULE_DEBUGFS "/fail", "sched_in");
	close(event_open(instructions(), SELF, -1));
	CHECK_HAS(module_get("state"), "failed");

	check_cgroups_taking_turns(30);
	CHECK(family_is_exact(4));
}

TEST(forked_family, .tag = TAG, .modes = LOADED, .proof = "rmids_assigned")
{
	CHECK(family_is_exact(12));
}

#define FAMILIES	12

/* Each stays a target until all have been one. */
static void be_family(void *argument)
{
	_Atomic int *arrived = argument;

	event_open(inherited(rdt_event(TOTAL)), SELF, -1);
	for (++*arrived; *arrived < FAMILIES;)
		sleep_ns(10 * MS);
	CHECK(family_is_exact(2));
}

RDT_TEST(more_families_than_rmids, TAG)
{
	_Atomic int *arrived = shared_alloc(sizeof(*arrived));
	pid_t pids[FAMILIES];

	for (int i = 0; i < ARRAY_SIZE(pids); i++)
		pids[i] = spawn(be_family, arrived);
	for (int i = 0; i < ARRAY_SIZE(pids); i++)
		join(pids[i]);
	module_prove("rmids_recycled");
}

RDT_TEST(three_events_on_one_task, TAG)
{
	struct load load = { .hops = true, .rounds = 10, .local = 3001, .remote = 502 };
	struct load loads[] = { load, load, load };
	int fds[3];

	empty_caches();
	fds[0] = event_open(inherited(rdt_event(TOTAL)), SELF, -1);
	fds[1] = event_open(inherited(rdt_event(LOCAL)), SELF, -1);
	fds[2] = event_open(inherited(rdt_event(OCCUPANCY)), SELF, -1);
	run_loads(loads, ARRAY_SIZE(loads));
	CHECK_EXACT(event_read(fds[0]), 3 * load_bytes(&load, TOTAL));
	CHECK_EXACT(event_read(fds[1]), 3 * load_bytes(&load, LOCAL));
	CHECK_EXACT(event_read(fds[2]), 3 * load_bytes(&load, TOTAL));
	model_rdt_hold_occupancy(0);
}

/* Every event of a target must get its last delta each time the RMID is taken. */
RDT_TEST(three_events_on_each_cgroup, TAG)
{
	static const enum rdt_event events[] = { TOTAL, LOCAL, TOTAL };
	struct spread spreads[16][ARRAY_SIZE(events)];
	struct load loads[ARRAY_SIZE(spreads)];

	for (int i = 0; i < ARRAY_SIZE(loads); i++) {
		loads[i] = (struct load){ cgroup_make("three%d", i), i % 2, true, 8, 999 + i, i };
		for (int e = 0; e < ARRAY_SIZE(events); e++)
			spreads[i][e] = spread_open(events[e], loads[i].cgroup);
	}
	run_loads(loads, ARRAY_SIZE(loads));
	for (int i = 0; i < ARRAY_SIZE(loads); i++) {
		for (int e = 0; e < ARRAY_SIZE(events); e++)
			CHECK_EXACT(spread_read(&spreads[i][e]), load_bytes(&loads[i], events[e]));
	}
	module_prove("rmids_recycled");
}

RDT_TEST(second_event_joins_and_first_leaves, TAG)
{
	int first = event_open(rdt_event(TOTAL), SELF, -1), second;

	model_rdt_traffic(1000, 0);
	second = event_open(rdt_event(TOTAL), SELF, -1);
	model_rdt_traffic(200, 0);
	CHECK_EXACT(event_read(first), 1200);
	model_rdt_traffic(30, 0);
	close(first);
	model_rdt_traffic(4, 0);
	CHECK_EXACT(event_read(second), 234);
}

RDT_TEST(second_reader_joins_a_cgroup, TAG)
{
	struct load load = { cgroup_make("joined"), 0, true, 5, 1000, 11 };
	struct spread first = spread_open(TOTAL, load.cgroup), second;

	run_loads(&load, 1);
	second = spread_open(TOTAL, load.cgroup);
	run_loads(&load, 1);
	CHECK_EXACT(spread_read(&first), 2 * load_bytes(&load, TOTAL));
	CHECK_EXACT(spread_read(&second), load_bytes(&load, TOTAL));
}

TEST(parent_is_the_sum_of_its_children, .tag = TAG, .modes = LOADED, .proof = "rmids_recycled")
{
	struct spread system = spread_open(TOTAL, NULL);
	struct spread parent = spread_open(TOTAL, cgroup_make("parent"));
	struct spread children[20];
	struct load loads[ARRAY_SIZE(children) + 1];
	uint64_t sum = 0;

	for (int i = 0; i < ARRAY_SIZE(children); i++) {
		loads[i] = (struct load){ cgroup_make("parent/%d", i), i % 2, true, 8, 7 + i, 500 };
		children[i] = spread_open(TOTAL, loads[i].cgroup);
	}
	loads[ARRAY_SIZE(children)] = (struct load){ cgroup_make("stranger"), 0, true, 8, MIB, 0 };
	run_loads(loads, ARRAY_SIZE(loads));

	for (int i = 0; i < ARRAY_SIZE(children); i++) {
		CHECK_EXACT(spread_read(&children[i]), load_bytes(&loads[i], TOTAL));
		sum += load_bytes(&loads[i], TOTAL);
	}
	CHECK_EXACT(spread_read(&parent), sum);
	CHECK_EXACT(spread_read(&system), sum + 8 * MIB);
}

RDT_TEST(task_cgroup_and_cpu_overlap, TAG)
{
	struct load other = { cgroup_make("both"), 0, false, 1, 20, 0 };
	struct load stranger = { cgroup_make("neither"), 0, false, 1, 300, 0 };
	struct spread cpus = spread_open(TOTAL, NULL), cgroup = spread_open(TOTAL, other.cgroup);
	int task = event_open(rdt_event(TOTAL), SELF, -1);

	cgroup_join(other.cgroup, 0);
	model_rdt_traffic(1, 0);
	run_loads(&other, 1);
	run_loads(&stranger, 1);
	pin_to_cpu(1);
	model_rdt_traffic(4000, 0);

	CHECK_EXACT(event_read(task), 4001);
	CHECK_EXACT(event_read(cgroup.fds[0]), 21);
	CHECK_EXACT(event_read(cgroup.fds[1]), 4000);
	CHECK_EXACT(event_read(cpus.fds[0]), 321);
	CHECK_EXACT(event_read(cpus.fds[1]), 4000);
}

RDT_TEST(late_traffic_goes_to_the_last_owner, TAG)
{
	int fd = event_open(rdt_event(TOTAL), on_task(0, 0), -1);
	uint32_t rmid = model_rdt_rmid();

	pin_to_cpu(1);
	CHECK_EQ(model_rdt_rmid(), 0);
	CHECK(model_rdt_late_traffic(rmid, 70, 7));
	sleep_ns(POLL_WAIT);
	CHECK_EQ(event_count(fd), 77);
}

RDT_TEST(late_traffic_of_a_child_whose_parent_is_off, TAG)
{
	struct perf_event_attr attr = disabled(inherited(rdt_event(TOTAL)));
	int fd;

	attr.enable_on_exec = 1;
	fd = event_open(attr, SELF, -1);
	run_shell("mem-traffic 700 0", NULL);
	CHECK_EXACT(event_read(fd), 700);
	/* Only the child's has an owner. */
	for (int rmid = 1; rmid < 8; rmid++)
		CHECK(model_rdt_late_traffic(rmid, 70, 0));
	sleep_ns(POLL_WAIT);
	CHECK_EQ(event_count(fd), 770);
}

RDT_TEST(disable_reset_and_enable, TAG)
{
	int fd = event_open(disabled(rdt_event(TOTAL)), SELF, -1);

	model_rdt_traffic(1, 0);
	event_enable(fd);
	model_rdt_traffic(20, 0);
	event_disable(fd);
	CHECK_EQ(model_rdt_rmid(), 0);
	model_rdt_traffic(300, 0);
	event_enable(fd);
	CHECK_EXACT(event_read(fd), 20);
	model_rdt_traffic(4000, 0);
	event_reset(fd);
	model_rdt_traffic(50000, 0);
	CHECK_EXACT(event_read(fd), 50000);
}

/* The sample reads the group from inside the tracepoint, under the module's own lock. */
RDT_TEST(read_by_the_recycle_tracepoint, TAG)
{
	struct perf_event_attr attr = sw_event(0);
	struct ring ring;
	int leader;

	attr.type = PERF_TYPE_TRACEPOINT;
	attr.config = atoi(file_read(RECYCLE_TRACEPOINT "/id"));
	attr.sample_period = 1;
	attr.sample_type = PERF_SAMPLE_READ;
	attr.read_format = PERF_FORMAT_GROUP;
	leader = event_open(attr, on_cpu(0), -1);
	ring = ring_map(leader, 16);
	event_open(rdt_event(LOCAL), on_cpu(0), leader);

	check_cgroups_taking_turns(20);
	CHECK_GT(ring_count(&ring, PERF_RECORD_SAMPLE), 0);
}
