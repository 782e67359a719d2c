// SPDX-License-Identifier: GPL-2.0
/* AMD's hardware tracks fewer RMIDs than it advertises, and restarts the counters of the others. */
#include "rdt.h"

#define ADVERTISED	4096
#define TRACKED		64
#define CGROUPS		100
#define GROUPS		30

static void make_groups(void)
{
	resctrl_mount();
	for (int i = 0; i < GROUPS; i++)
		resctrl_make(format("mon_groups/%d", i));
}

/* Every cgroup and each of the @groups makes traffic. Returns how many RMIDs that took. */
static int run_all(struct tenant *tenants, int groups)
{
	bool used[ADVERTISED] = { [0] = true };
	int count = 0;

	for (int i = 0; i < CGROUPS; i++)
		used[visit(tenants[i].cgroup, i % 2, 1000 + i)] = true;
	for (int i = 0; i < groups; i++) {
		resctrl_join(format("mon_groups/%d", i));
		model_rdt_traffic(10, 0);
		used[model_rdt_rmid()] = true;
		resctrl_join("");
	}
	for (int rmid = 0; rmid < ADVERTISED; rmid++)
		count += used[rmid];
	return count;
}

/* The first round may evict RMIDs that earlier cases used. */
static void check_all_are_tracked(int groups)
{
	struct tenant *tenants = tenants_watch(CGROUPS, cpu_count());
	uint64_t evictions;

	CHECK_LE(run_all(tenants, groups), TRACKED);
	evictions = model_rdt_evictions();
	CHECK_LE(run_all(tenants, groups), TRACKED);
	sleep_ns(ONE_POLL);
	for (int i = 0; i < CGROUPS; i++) {
		context("cgroup %d", i);
		CHECK_EXACT(spread_read(&tenants[i].total), 2 * (1000 + i));
	}
	for (int i = 0; i < groups; i++)
		CHECK_EQ(resctrl_bytes(format("mon_groups/%d", i), TOTAL), 20);
	CHECK_EQ(model_rdt_evictions(), evictions);
}

TEST(a_hundred_cgroups_evict_nothing, .tag = "amd-many", .modes = FAIR, .proof = "rmids_recycled")
{
	start_afresh();
	check_all_are_tracked(0);
}

TEST(groups_of_resctrl_leave_fewer, .tag = "amd-many", .modes = FAIR, .proof = "rmids_recycled")
{
	start_afresh();
	make_groups();
	check_all_are_tracked(GROUPS);
}

TEST(room_is_made_for_later_groups, .tag = "amd-many", .modes = FAIR, .proof = "rmids_returned")
{
	struct tenant *tenants;

	start_afresh();
	tenants = tenants_watch(CGROUPS, cpu_count());
	CHECK_GT(run_all(tenants, 0), TRACKED - GROUPS);
	make_groups();
	sleep_ns(ONE_POLL);
	CHECK_LE(run_all(tenants, GROUPS), TRACKED);
}

RDT_TEST(groups_that_come_and_go_evict_no_idle_target, "amd-many")
{
	struct tenant *tenant;
	uint32_t rmid;

	start_afresh();
	tenant = tenants_watch(1, 1);
	rmid = visit(tenant->cgroup, 0, 1000);
	resctrl_mount();
	for (int i = 0; i < 2 * TRACKED; i++) {
		resctrl_join(resctrl_make("mon_groups/brief"));
		resctrl_join("");
		resctrl_remove("mon_groups/brief");
		if (i % (TRACKED / 2) == 0)
			sleep_ns(POLL_WAIT);
	}
	CHECK(model_rdt_late_traffic(rmid, 200, 0));
	visit(tenant->cgroup, 0, 30);
	CHECK_EXACT(spread_read(&tenant->total), 1230);
}

/* This guest tracks 16, which the module cannot know. */
TEST(a_restart_is_unmeasured, .tag = "amd-forgetful", .modes = FAIR, .proof = "rmid_readings_failed")
{
	struct tenant *tenants = tenants_watch(CGROUPS, cpu_count());
	int incomplete = 0;

	for (int round = 0; round < 3; round++)
		run_all(tenants, 0);
	sleep_ns(ONE_POLL);
	for (int i = 0; i < CGROUPS; i++) {
		struct reading reading = spread_read(&tenants[i].total);

		context("cgroup %d", i);
		CHECK_LE(reading.value, 3 * (1000 + i));
		CHECK_EQ(reading.value % (1000 + i), 0);
		if (reading.value < 3 * (1000 + i)) {
			CHECK_LT(reading.running, reading.enabled);
			incomplete++;
		}
	}
	note("%d of %d cgroups lack a part", incomplete, CGROUPS);
	CHECK_GT(model_rdt_evictions(), 0);
}
