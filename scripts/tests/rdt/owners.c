// SPDX-License-Identifier: GPL-2.0
/* Which target has which RMID, and so gets its late traffic. CPUs 0 and 1 are one domain. */
#include "rdt.h"

#define TAG "nine-rmids"

static void check_none_recycled(void)
{
	CHECK_EQ(module_stat("rmids_recycled"), 0);
	CHECK_EQ(module_stat("rmid_bytes_in_doubt"), 0);
}

/* Lines that were filled on @cpu are written back. */
static void write_back(uint32_t rmid, int cpu, long bytes)
{
	pin_to_cpu(cpu);
	CHECK(model_rdt_late_traffic(rmid, bytes, 0));
	pin_to_cpu(0);
}

/* There are too few RMIDs for each cgroup on each CPU. */
RDT_TEST(write_backs_go_to_the_writer, TAG)
{
	struct tenant *tenants;
	uint32_t rmids[2];

	start_afresh();
	tenants = tenants_watch(5, cpu_count());
	for (int cpu = 0; cpu < 2; cpu++)
		rmids[cpu] = visit(tenants[0].cgroup, cpu, 1000000);
	for (int i = 1; i < 5; i++)
		for (int cpu = 0; cpu < 2; cpu++)
			visit(tenants[i].cgroup, cpu, 0);
	for (int cpu = 0; cpu < 2; cpu++)
		write_back(rmids[cpu], cpu, 1000000);
	sleep_ns(ONE_POLL);

	for (int i = 0; i < 5; i++)
		CHECK_EXACT(spread_read(&tenants[i].total), i ? 0 : 4000000);
	check_none_recycled();
}

RDT_TEST(each_cpu_is_exact_while_the_rmids_suffice, TAG)
{
	uint32_t rmids[USABLE_OF_NINE / 2][MAX_CPUS];
	struct tenant *tenants;

	start_afresh();
	tenants = tenants_watch(ARRAY_SIZE(rmids), MAX_CPUS);
	for (int i = 0; i < ARRAY_SIZE(rmids); i++)
		for (int cpu = 0; cpu < MAX_CPUS; cpu++)
			rmids[i][cpu] = visit(tenants[i].cgroup, cpu, 1000 * (i + 1) + 100 * cpu);
	for (int i = 0; i < ARRAY_SIZE(rmids); i++)
		for (int cpu = 0; cpu < MAX_CPUS; cpu++)
			write_back(rmids[i][cpu], cpu, cpu + 1);
	sleep_ns(ONE_POLL);

	for (int i = 0; i < ARRAY_SIZE(rmids); i++) {
		for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
			context("cgroup %d on CPU %d", i, cpu);
			CHECK_EXACT(event_read(tenants[i].total.fds[cpu]),
				    1000 * (i + 1) + 101 * cpu + 1);
		}
	}
	check_none_recycled();
}

RDT_TEST(one_rmid_for_each_cgroup_is_enough, TAG)
{
	uint32_t rmids[USABLE_OF_NINE];
	struct tenant *tenants;

	start_afresh();
	tenants = tenants_watch(USABLE_OF_NINE, cpu_count());
	for (int i = 0; i < USABLE_OF_NINE; i++)
		rmids[i] = visit(tenants[i].cgroup, 0, 1000 + i);
	for (int i = 0; i < USABLE_OF_NINE; i++) {
		context("cgroup %d", i);
		CHECK_EQ(visit(tenants[i].cgroup, 1, 20), rmids[i]);
		CHECK_EQ(visit(tenants[i].cgroup, 0, 300), rmids[i]);
		CHECK_EXACT(spread_read(&tenants[i].total), 1320 + i);
	}
	CHECK_EQ(module_stat("rmids_assigned"), USABLE_OF_NINE);
	check_none_recycled();
}

/* As perf opens a task's events when it maps them. */
RDT_TEST(a_task_watched_on_each_cpu_has_one_rmid, TAG)
{
	struct spread task = { .count = cpu_count() };
	uint32_t rmid;

	start_afresh();
	tenants_watch(USABLE_OF_NINE - 1, task.count);
	pin_to_cpu(task.count - 1);
	for (int cpu = 0; cpu < task.count; cpu++)
		task.fds[cpu] = event_open(rdt_event(TOTAL), on_task(0, cpu), -1);
	pin_to_cpu(0);
	rmid = model_rdt_rmid();
	model_rdt_traffic(1000, 0);
	pin_to_cpu(1);
	CHECK_EQ(model_rdt_rmid(), rmid);
	model_rdt_traffic(21, 0);
	CHECK_EQ(spread_read(&task).value, 1021);
	check_none_recycled();
}

RDT_TEST(one_rmid_is_split_among_the_cpus_that_ran, TAG)
{
	struct tenant *tenants;

	start_afresh();
	tenants = tenants_watch(USABLE_OF_NINE, cpu_count());
	visit(tenants[0].cgroup, 1, 5000);
	CHECK_EXACT(event_read(tenants[0].total.fds[1]), 5000);
	CHECK_EQ(event_count(tenants[0].total.fds[0]), 0);

	/* A poll may come between two rounds, and so shift one. */
	cgroup_join(tenants[1].cgroup, 0);
	for (int round = 0; round < 200; round++) {
		pin_to_cpu(round % 2);
		model_rdt_traffic(round % 2 ? 100 : 300, 0);
	}
	CHECK_EXACT(spread_read(&tenants[1].total), 40000);
	CHECK_NEAR(event_count(tenants[1].total.fds[0]), 20000, 1000);
	CHECK_NEAR(event_count(tenants[1].total.fds[1]), 20000, 1000);
	check_none_recycled();
}

RDT_TEST(an_event_on_one_cpu_is_not_charged_for_another, TAG)
{
	char *alone = cgroup_make("alone");
	struct tenant *tenants;
	int beside, only;

	start_afresh();
	tenants = tenants_watch(5, cpu_count());
	beside = event_open(rdt_event(LOCAL), in_cgroup(tenants[0].cgroup, 0), -1);
	only = event_open(rdt_event(TOTAL), in_cgroup(alone, 1), -1);
	for (int round = 0; round < 2; round++) {
		for (int cpu = 0; cpu < 2; cpu++) {
			visit(alone, cpu, cpu ? 7 : 9000);
			for (int i = 0; i < 5; i++)
				visit(tenants[i].cgroup, cpu, cpu ? 5000 : 30);
		}
	}
	CHECK_EXACT(event_read(beside), 60);
	CHECK_EXACT(event_read(only), 14);
	for (int i = 0; i < 5; i++)
		CHECK_EXACT(spread_read(&tenants[i].total), 10060);
	check_none_recycled();
}

/* Each time, the writer has been off the CPU for longer than any other. */
TEST(the_busiest_keeps_its_rmid, .tag = TAG, .modes = FAIR, .proof = "rmids_recycled")
{
	const int cgroups = 3 * USABLE_OF_NINE, rounds = 3;
	struct tenant *tenants;
	uint32_t rmid;

	start_afresh();
	tenants = tenants_watch(cgroups, cpu_count());
	rmid = visit(tenants[0].cgroup, 0, 100 * KIB);
	sleep_ns(ONE_POLL);
	for (int round = 0; round < rounds; round++) {
		CHECK_EQ(visit(tenants[0].cgroup, 0, 100 * KIB), rmid);
		for (int i = 1; i < cgroups; i++)
			CHECK(visit(tenants[i].cgroup, i % 2, 0) != rmid);
		write_back(rmid, 0, 100 * KIB);
	}
	sleep_ns(ONE_POLL);
	for (int i = 0; i < cgroups; i++)
		CHECK_EXACT(spread_read(&tenants[i].total), i ? 0 : (1 + 2 * rounds) * 100 * KIB);
}

/* All the former owners were busy, so nobody can tell whose the late bytes are. */
TEST(bytes_after_recycling_are_in_doubt, .tag = TAG, .modes = FAIR, .proof = "rmids_recycled")
{
	struct tenant *tenants;
	uint64_t sum = 0;

	start_afresh();
	tenants = tenants_watch(USABLE_OF_NINE + 1, cpu_count());
	for (int i = 0; i < USABLE_OF_NINE; i++)
		visit(tenants[i].cgroup, 0, 100 * KIB);
	check_none_recycled();

	write_back(visit(tenants[USABLE_OF_NINE].cgroup, 0, 0), 0, KIB);
	sleep_ns(ONE_POLL);
	for (int i = 0; i <= USABLE_OF_NINE; i++)
		sum += spread_read(&tenants[i].total).value;
	CHECK_EQ(sum, (100 * USABLE_OF_NINE + 1) * KIB);
	CHECK_EQ(module_stat("rmids_recycled"), 1);
	CHECK_EQ(module_stat("rmid_bytes_in_doubt"), KIB);
}
