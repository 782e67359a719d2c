// SPDX-License-Identifier: GPL-2.0
/* Bandwidth in cgroup_events, and so in each cgroup's perf_event.stat. */
#include "rdt.h"

#define TAG "nine-rmids"

#define TOTAL_NAME	"rust_rdt/total_bytes/"
#define LOCAL_NAME	"rust_rdt/local_bytes/"
#define BOTH_NAMES	TOTAL_NAME "," LOCAL_NAME

RDT_TEST(each_spelling_is_shown_under_one_name, TAG)
{
	static const char *const spellings[] = {
		BOTH_NAMES,
		"rust_rdt/total_bytes rust_rdt/local_bytes",
		"RUST_RDT/Total_Bytes/;Rust_Rdt/LOCAL_BYTES",
		BOTH_NAMES ",rust_rdt/total_bytes",
	};
	char *home = cgroup_make("home");

	start_afresh();
	for (int i = 0; i < ARRAY_SIZE(spellings); i++) {
		context("\"%s\"", spellings[i]);
		list_events("");
		list_events(spellings[i]);
		CHECK_STR(module_get("cgroup_events"), BOTH_NAMES);
		CHECK_EQ(totals_read(home).count, 2);
		run_loads(&(struct load){ home, i, false, 1, 1000, 234 }, 1);
		sleep_ns(ONE_POLL);
		CHECK_EXACT(total_of(home, TOTAL_NAME), 1234);
		CHECK_EXACT(total_of(home, LOCAL_NAME), 1000);
	}
}

RDT_TEST(other_names_are_refused_and_logged, TAG)
{
	static const char *const words[] = {
		"rust_rdt/llc_occupancy/", "rust_rdt/llc_occupancy", "rust_rdt/total_bytes/:u",
		"rust_rdt/total_bytes//", "rust_rdt/total/", "rust_rdt/", "total_bytes",
	};
	char *home = cgroup_make("home");

	start_afresh();
	list_events(TOTAL_NAME);
	visit(home, 0, 100);
	for (int i = 0; i < ARRAY_SIZE(words); i++) {
		context("\"%s\"", words[i]);
		new_log();
		CHECK_ERRNO(module_try_set("cgroup_events", format("cycles,%s", words[i])), EINVAL);
		CHECK_HAS(new_log(), words[i]);
		CHECK_STR(module_get("cgroup_events"), TOTAL_NAME);
	}
	sleep_ns(ONE_POLL);
	CHECK_EXACT(total_of(home, TOTAL_NAME), 100);
}

RDT_TEST(totals_include_descendants_and_removed_ones, TAG)
{
	char *parent = cgroup_make("pod"), *stays = cgroup_make("pod/a/deep"), *goes;
	uint32_t rmid;

	start_afresh();
	list_events(TOTAL_NAME);
	goes = cgroup_make("pod/b");
	visit(parent, 0, 1);
	rmid = visit(stays, 1, 20);
	visit(stays, 2, 300);
	visit(goes, 3, 4000);
	SYS(rmdir(goes));
	CHECK(model_rdt_late_traffic(rmid, 50000, 0));
	sleep_ns(ONE_POLL);
	CHECK_EXACT(total_of(stays, TOTAL_NAME), 50320);
	CHECK_EXACT(total_of(parent, TOTAL_NAME), 54321);
	CHECK_EXACT(total_of(CGROUP_ROOT, TOTAL_NAME), 54321);
}

RDT_TEST(ancestors_get_the_write_backs_of_a_removed_cgroup, TAG)
{
	char *parent = cgroup_make("pod"), *goes = cgroup_make("pod/brief");
	uint32_t rmid;

	start_afresh();
	list_events(TOTAL_NAME);
	rmid = visit(goes, 0, 3000);
	SYS(rmdir(goes));
	sleep_ns(ONE_POLL);
	CHECK(model_rdt_late_traffic(rmid, 3000, 0));
	sleep_ns(ONE_POLL);
	CHECK_EXACT(total_of(parent, TOTAL_NAME), 6000);
	CHECK_EXACT(total_of(CGROUP_ROOT, TOTAL_NAME), 6000);
}

/* No poll comes between the traffic and the new list. */
RDT_TEST(bandwidth_that_stays_listed_keeps_its_totals, TAG)
{
	char *home = cgroup_make("home");

	start_afresh();
	list_events(TOTAL_NAME);
	visit(home, 0, 1000);
	list_events("instructions," LOCAL_NAME "," TOTAL_NAME);
	visit(home, 0, 200);
	sleep_ns(ONE_POLL);
	CHECK_EXACT(total_of(home, TOTAL_NAME), 1200);
	CHECK_EXACT(total_of(home, LOCAL_NAME), 200);
	CHECK_GT(total_of(home, "instructions").value, 0);

	visit(home, 0, 30);
	list_events(LOCAL_NAME);
	list_events(BOTH_NAMES);
	visit(home, 0, 4);
	sleep_ns(ONE_POLL);
	CHECK_EXACT(total_of(home, TOTAL_NAME), 4);
	CHECK_EXACT(total_of(home, LOCAL_NAME), 234);
}

TEST(listed_and_opened_events_agree, .tag = TAG, .modes = LOADED, .proof = "rmids_recycled")
{
	const int cgroups = 2 * USABLE_OF_NINE;
	struct tenant *tenants;
	int task;

	start_afresh();
	list_events(TOTAL_NAME);
	tenants = tenants_watch(cgroups, cpu_count());
	task = event_open(rdt_event(TOTAL), SELF, -1);
	for (int i = 0; i < cgroups; i++)
		for (int cpu = 0; cpu < 3; cpu++)
			visit(tenants[i].cgroup, cpu, 100 + i);
	sleep_ns(ONE_POLL);
	for (int i = 0; i < cgroups; i++) {
		context("cgroup %d", i);
		CHECK_EXACT(total_of(tenants[i].cgroup, TOTAL_NAME), 3 * (100 + i));
		CHECK_EXACT(spread_read(&tenants[i].total), 3 * (100 + i));
	}
	CHECK_EXACT(event_read(task), total_of(CGROUP_TESTS, TOTAL_NAME).value);
}

TEST(rmmod_works_while_bandwidth_is_listed, .tag = TAG, .modes = MANUAL)
{
	char *home = cgroup_make("home");

	start_afresh();
	resctrl_mount();
	module_load("cgroup_events=" BOTH_NAMES);
	visit(home, 1, 100);
	sleep_ns(ONE_POLL);
	CHECK_EXACT(total_of(home, TOTAL_NAME), 100);
	module_prove("rmids_assigned");
	visit(home, 1, 20);

	module_unload();
	CHECK_EQ(visit(home, 1, 3), 0);
	CHECK_EQ(resctrl_bytes("", TOTAL), 123);
	CHECK_EQ(resctrl_fill(), USABLE_OF_NINE);
}
