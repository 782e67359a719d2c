// SPDX-License-Identifier: GPL-2.0
/* resctrl and rust_rdt draw on the same RMIDs, until none is left. */
#include "rdt.h"

#define TAG "nine-rmids"

#define RETURNS(id)	TEST(id, .tag = TAG, .modes = FAIR, .proof = "rmids_returned")

/* The module comes to hold every RMID that it can, each with @bytes in the cache. */
static struct tenant *take_all(int cpus, long bytes)
{
	struct tenant *tenants = tenants_watch(USABLE_OF_NINE, cpus);

	for (int i = 0; i < USABLE_OF_NINE; i++)
		visit(tenants[i].cgroup, i % cpus, bytes);
	return tenants;
}

static void check_resctrl_gets_all_but(int kept, int cpus)
{
	struct tenant *tenants = take_all(cpus, 100);

	resctrl_mount();
	new_log();
	CHECK_EQ(resctrl_fill(), USABLE_OF_NINE - kept);
	CHECK_HAS(new_log(), "resctrl: the remaining RMIDs are in use by rust_rdt");
	CHECK_EQ(module_stat("rmids_returned"), USABLE_OF_NINE - kept);

	for (int i = 0; i < USABLE_OF_NINE; i++) {
		visit(tenants[i].cgroup, i % cpus, 20);
		CHECK_EXACT(spread_read(&tenants[i].total), 120);
	}
	for (int i = 0; i < USABLE_OF_NINE - kept; i++)
		CHECK_EQ(resctrl_bytes(format("mon_groups/%d", i), TOTAL), 0);
}

RETURNS(one_rmid_is_kept_for_one_cpu)
{
	start_afresh();
	check_resctrl_gets_all_but(1, 1);
}

RETURNS(two_rmids_are_kept_for_two_cpus)
{
	start_afresh();
	check_resctrl_gets_all_but(2, 2);
}

RETURNS(an_rmid_that_serves_occupancy_is_kept)
{
	char *resident = cgroup_make("resident");
	int fd;

	start_afresh();
	fd = event_open(rdt_event(OCCUPANCY), in_cgroup(resident, 0), -1);
	visit(resident, 0, 5000);
	check_resctrl_gets_all_but(2, 1);
	CHECK_EXACT(event_read(fd), 5000);
}

RETURNS(a_dirty_rmid_returns_through_limbo)
{
	const char *group = "mon_groups/m";
	struct tenant *tenants;

	start_afresh();
	tenants = take_all(1, DIRTY_OF_NINE);
	resctrl_mount();
	CHECK_ERRNO(resctrl_try_make(group), EBUSY);
	sleep_ns(LIMBO_WAIT);
	CHECK_ERRNO(resctrl_try_make(group), EBUSY);

	empty_caches();
	sleep_ns(LIMBO_WAIT);
	SYS(resctrl_try_make(group));
	for (int i = 0; i < USABLE_OF_NINE; i++)
		CHECK_EXACT(spread_read(&tenants[i].total), DIRTY_OF_NINE);
}

RETURNS(a_clean_rmid_returns_before_a_quiet_one)
{
	struct tenant *tenants;

	start_afresh();
	tenants = take_all(1, 100);
	for (int i = 0; i < USABLE_OF_NINE - 1; i++)
		visit(tenants[i].cgroup, 0, DIRTY_OF_NINE);
	sleep_ns(POLL_WAIT);
	for (int i = 0; i < 4; i++)
		CHECK(model_rdt_late_traffic(visit(tenants[USABLE_OF_NINE - 1].cgroup, 0, 0),
					     DIRTY_OF_NINE / 8, 0));
	resctrl_mount();
	SYS(resctrl_try_make("mon_groups/m"));
	CHECK_EXACT(spread_read(&tenants[USABLE_OF_NINE - 1].total), 100 + DIRTY_OF_NINE / 2);
}

RETURNS(a_returned_rmid_is_kept_for_the_next_try)
{
	struct tenant *tenants;

	start_afresh();
	tenants = take_all(1, DIRTY_OF_NINE);
	resctrl_mount();
	CHECK_ERRNO(resctrl_try_make("mon_groups/m"), EBUSY);
	empty_caches();
	sleep_ns(LIMBO_WAIT);
	for (int i = 0; i < USABLE_OF_NINE; i++)
		visit(tenants[i].cgroup, 0, DIRTY_OF_NINE);
	SYS(resctrl_try_make("mon_groups/m"));
	CHECK_EQ(module_stat("rmids_returned"), 1);
}

RDT_TEST(rmids_in_limbo_are_lent, TAG)
{
	int fd, groups;

	start_afresh();
	resctrl_mount();
	groups = resctrl_fill();
	for (int i = 0; i < groups; i++)
		resctrl_remove(format("mon_groups/%d", i));
	fd = event_open(rdt_event(TOTAL), SELF, -1);
	model_rdt_traffic(100, 0);
	CHECK_EXACT(event_read(fd), 100);
}

RDT_TEST(no_event_opens_while_resctrl_has_every_rmid, TAG)
{
	int fd;

	start_afresh();
	resctrl_mount();
	CHECK_EQ(resctrl_fill(), USABLE_OF_NINE);
	new_log();
	CHECK_ERRNO(event_try(rdt_event(TOTAL), SELF, -1), ENOSPC);
	CHECK_HAS(new_log(), "cannot open a rust_rdt event: resctrl has every RMID");

	resctrl_remove("mon_groups/0");
	sleep_ns(LIMBO_WAIT);
	fd = event_open(rdt_event(TOTAL), SELF, -1);
	model_rdt_traffic(100, 0);
	CHECK_EXACT(event_read(fd), 100);
}

RDT_TEST(resctrl_gets_every_rmid_after_the_last_close, TAG)
{
	struct tenant *tenants;

	start_afresh();
	tenants = take_all(2, 100);
	for (int i = 0; i < USABLE_OF_NINE; i++)
		spread_close(&tenants[i].total);
	resctrl_mount();
	CHECK_EQ(resctrl_fill(), USABLE_OF_NINE);
}
