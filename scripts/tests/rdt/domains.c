// SPDX-License-Identifier: GPL-2.0
/* CPUs 0 and 1 share one L3 cache, 2 and 3 another. Counters have 24 bits, in units of 64 bytes. */
#include "rdt.h"

#define TAG "two-domains"

#define COUNTER_RANGE (64L << 24)

RDT_TEST(cgroups_across_domains, TAG)
{
	check_cgroups_taking_turns(40);
}

RDT_TEST(family_across_domains, TAG)
{
	CHECK(family_is_exact(8));
}

RDT_TEST(occupancy_adds_up_the_domains, TAG)
{
	int fd;

	empty_caches();
	fd = event_open(rdt_event(OCCUPANCY), SELF, -1);
	for (int cpu = 0; cpu < 4; cpu++) {
		pin_to_cpu(cpu);
		model_rdt_traffic(KIB << cpu, 0);
	}
	CHECK_EXACT(event_read(fd), 15 * KIB);
}

/* Nothing but the poller reads the counter of a CPU-wide event. */
RDT_TEST(the_poller_outruns_the_wrap, TAG)
{
	int fd = event_open(rdt_event(TOTAL), on_cpu(3), -1);

	pin_to_cpu(3);
	for (int i = 0; i < 10; i++) {
		model_rdt_traffic(COUNTER_RANGE / 4, 0);
		sleep_ns(400 * MS);
	}
	CHECK_EXACT(event_read(fd), COUNTER_RANGE / 4 * 10);
}

/* No target moves enough to wrap a counter by itself, since it may do so between two polls. */
TEST(counters_wrap_while_recycling, .tag = TAG, .modes = FAIR, .proof = "rmids_recycled")
{
	struct spread totals[40];
	struct load loads[ARRAY_SIZE(totals)];

	for (int i = 0; i < ARRAY_SIZE(loads); i++) {
		loads[i] = (struct load){
			cgroup_make("wrap%d", i), i % 4, true, 10, COUNTER_RANGE / 16, 64 * i
		};
		totals[i] = spread_open(TOTAL, loads[i].cgroup);
	}
	run_loads(loads, ARRAY_SIZE(loads));
	for (int i = 0; i < ARRAY_SIZE(loads); i++)
		CHECK_EXACT(spread_read(&totals[i]), load_bytes(&loads[i], TOTAL));
}

RDT_TEST(a_task_survives_hotplug, TAG)
{
	int total = event_open(rdt_event(TOTAL), SELF, -1);
	uint64_t declared = 0;

	for (int round = 0; round < 3; round++) {
		/* The second of these takes the whole domain down, from under the task. */
		for (int cpu = 2; cpu < 4; cpu++) {
			pin_to_cpu(cpu);
			model_rdt_traffic(MIB, 0);
			cpu_set_online(cpu, false);
			model_rdt_traffic(KIB, 0);
			declared += MIB + KIB;
		}
		cpu_set_online(3, true);
		cpu_set_online(2, true);
		CHECK_EXACT(event_read(total), declared);
	}
}

/* Perf detaches the events of a CPU that goes down. They keep what they had counted. */
RDT_TEST(cgroups_survive_hotplug, TAG)
{
	struct load load = { cgroup_make("plug"), 0, true, 8, 640, 0 };
	struct spread before = spread_open(TOTAL, load.cgroup), system = spread_open(TOTAL, NULL);

	run_loads(&load, 1);
	for (int cpu = 1; cpu < 4; cpu++)
		cpu_set_online(cpu, false);
	load.hops = false;
	run_loads(&load, 1);
	CHECK_EXACT(spread_read(&before), 2 * load_bytes(&load, TOTAL));
	CHECK_EXACT(spread_read(&system), 2 * load_bytes(&load, TOTAL));

	for (int cpu = 1; cpu < 4; cpu++)
		cpu_set_online(cpu, true);
	check_cgroups_taking_turns(20);
}

TEST(a_domain_comes_online_after_loading, .tag = TAG, .modes = MANUAL)
{
	int fd;

	cpu_set_online(2, false);
	cpu_set_online(3, false);
	module_load("");
	fd = event_open(rdt_event(TOTAL), SELF, -1);
	cpu_set_online(3, true);
	pin_to_cpu(3);
	model_rdt_traffic(640, 64);
	CHECK_EXACT(event_read(fd), 704);
	module_prove("rmids_assigned");
}
