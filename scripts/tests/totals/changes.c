// SPDX-License-Identifier: GPL-2.0
/* What a new list does to the totals. */
#include "totals.h"

TEST(event_that_stays_keeps_its_totals, LISTED)
{
	struct tenant tenant = tenant_start("top/home", 0), gone = tenant_start("top/gone", 0);
	char *top = cgroup_make("top"), *other = kind_names(0, 1, ":u");
	struct reading before, after;

	tenant_run(&tenant);
	tenant_run(&gone);
	tenant_remove(&gone);
	sleep_ns(SECOND);
	before = total_of(top, USER);

	list_events(format("%s,cycles,Instructions:U", other));
	after = total_of(top, USER);
	CHECK(!memcmp(&after, &before, sizeof(after)));
	CHECK_EQ(total_of(top, other).enabled, 0);
	tenant_run(&tenant);
	CHECK_EQ(total_of(top, USER).value, 3 * JOB);
	CHECK_EQ(total_of(top, other).value, JOB);
	CHECK_EQ(total_of(top, other).enabled, total_of(top, USER).enabled - before.enabled);

	list_events(other);
	tenant_run(&tenant);
	CHECK_EXACT(top, 2 * JOB);
}

TEST(event_keeps_its_totals_under_another_name, CHARGED)
{
	struct tenant tenant = tenant_start("home", 0);
	uint64_t count;

	list_events("cycles");
	tenant_run(&tenant);
	count = total_of(tenant.path, "cycles").value;
	CHECK_GT(count, JOB);
	list_events("cpu-cycles");
	CHECK_EQ(totals_read(tenant.path).of[0].value, count);
}

TEST(event_that_returns_starts_at_zero, CHARGED)
{
	static const char *const between[] = { "cycles", "" };
	struct tenant tenant = tenant_start("top/home", 0), gone = tenant_start("top/gone", 0);
	char *top = cgroup_make("top");

	list_events(USER);
	tenant_run(&gone);
	tenant_remove(&gone);
	for (int i = 0; i < ARRAY_SIZE(between); i++) {
		context("after the list \"%s\"", between[i]);
		list_events(between[i]);
		tenant_run(&tenant);
		list_events(USER);
		CHECK_STR(file_read(totals_path(top)), USER " 0 0 0");
		tenant_run(&tenant);
		CHECK_EXACT(tenant.path, JOB);
		CHECK_EXACT(top, JOB);
	}
}

TEST(event_that_stays_loses_nothing_while_its_cgroup_runs, LISTED, .tag = "smp")
{
	struct tenant tenant = tenant_start("home", 1);
	const long work = 100 * MS;
	int changes = 0;

	worker_post(&tenant.worker, work, 1);
	while (total_of(tenant.path, USER).value < work)
		list_events(changes++ % 2 ? USER : "cycles," USER ",instructions:k");
	worker_wait(&tenant.worker);
	CHECK_GE(changes, 3);
	list_events(USER);
	CHECK_EXACT(tenant.path, worker_cost(work, 1));
}

TEST(empty_list_turns_it_all_off, CHARGED)
{
	struct tenant tenant = tenant_start("home", 0);
	int count = general_counters(), fds[count];
	uint64_t charges;

	CHECK_STR(module_get("cgroup_events"), "");
	tenant_run(&tenant);
	CHECK_EQ(module_stat("cgroup_charges"), 0);
	list_events(kind_names(count, count, ":u"));
	tenant_run(&tenant);
	CHECK_EXACT(tenant.path, JOB);

	list_events("");
	CHECK_STR(run_shell("wc -c <" MODULE_SYSFS "/cgroup_events", NULL), "1");
	CHECK_EQ(totals_read(tenant.path).count, 0);
	CHECK_EQ(listed_counters(""), 0);
	charges = module_stat("cgroup_charges");
	events_open(fds, count, of_kind(user_instructions(), 0), on_task(tenant.worker.pid, -1));
	tenant_run(&tenant);
	CHECK_EQ(events_total(fds, count), count * JOB);
	CHECK_EQ(module_stat("cgroup_charges"), charges);
}

TEST(sizes_follow_the_list, CHARGED)
{
	long last = -1;

	for (int count = 0; count <= MAX_LISTED; count += 8) {
		char *sizes;
		long bytes;

		list_events(kind_names(0, count, ""));
		sizes = file_read(MODULE_DEBUGFS "/sizes");
		bytes = atol(text_field(sizes, "totals_bytes_per_cgroup")) +
			atol(text_field(sizes, "totals_bytes_per_cgroup_per_cpu"));
		CHECK_GT(bytes, last);
		/* A count and a time for each event, at least. */
		CHECK_GE(bytes, 16 * count);
		last = bytes;
	}
	spin_for(2 * tick_ns());
}
