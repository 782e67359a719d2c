// SPDX-License-Identifier: GPL-2.0
/* The registers that a switch touches, between targets that have their RMIDs. */
#include <sched.h>

#include "rdt.h"

#define TAG "nine-rmids"

#define SWITCHES	1000
/* A poll may come meanwhile. */
#define POLL_ACCESSES	40

static void yield_for_ever(void *unused)
{
	for (;;)
		sched_yield();
}

static pid_t start_partner(void)
{
	start_afresh();
	run_realtime();
	return spawn(yield_for_ever, NULL);
}

/* Each switch changes PQR_ASSOC, at most @changes times. */
static void check_switches(int changes)
{
	uint64_t assigned, counter_reads, reads, writes;

	sched_yield();
	assigned = module_stat("rmids_assigned");
	counter_reads = model_rdt_counter_reads();
	reads = model_rdt_reads();
	writes = model_rdt_writes();
	for (int i = 0; i < SWITCHES / 2; i++) {
		model_rdt_traffic(2, 0);
		sched_yield();
	}
	CHECK_LE(model_rdt_counter_reads() - counter_reads, POLL_ACCESSES);
	CHECK_LE(model_rdt_reads() - reads, changes * SWITCHES + POLL_ACCESSES);
	CHECK_RANGE(model_rdt_writes() - writes, SWITCHES, changes * SWITCHES + POLL_ACCESSES);
	CHECK_EQ(module_stat("rmids_assigned"), assigned);
}

TEST(a_cgroup_switch_reads_no_counter, .tag = TAG, .modes = LOADED, .proof = "rmids_assigned")
{
	pid_t partner = start_partner();
	struct tenant *tenants = tenants_watch(2, cpu_count());

	cgroup_join(tenants[0].cgroup, 0);
	cgroup_join(tenants[1].cgroup, partner);
	check_switches(1);
	CHECK_EXACT(spread_read(&tenants[0].total), SWITCHES);
	CHECK_EXACT(spread_read(&tenants[1].total), 0);
}

/* The core takes one task's events off, and then puts the other's on. */
RDT_TEST(a_task_switch_reads_no_counter, TAG)
{
	int other = event_open(rdt_event(TOTAL), on_task(start_partner(), -1), -1);
	int own = event_open(rdt_event(TOTAL), SELF, -1);

	check_switches(2);
	CHECK_EXACT(event_read(own), SWITCHES);
	CHECK_EXACT(event_read(other), 0);
}
