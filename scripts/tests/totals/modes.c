// SPDX-License-Identifier: GPL-2.0
/* Totals without shared counters: under policy=stock, sharing=off and the fallback to C. */
#include "totals.h"

static void use_stock(void)
{
	module_set("policy", "stock");
}

static void stop_sharing(void)
{
	module_set("sharing", "off");
}

static void fall_back(void)
{
	file_write(MODULE_DEBUGFS "/fail", "event_add");
	close(event_open(disabled(user_instructions()), on_cpu(0), -1));
	sleep_ns(100 * MS);
	CHECK_HAS(module_get("state"), "failed: ");
}

/* The change comes in the middle of a job. */
static void check_counting_goes_on(void (*change)(void))
{
	struct tenant tenant = tenant_start("home", 0), later;
	const long work = 20 * MS;
	uint64_t charges;

	module_load(format("cgroup_events=%s,%s", USER, kind_names(0, 2, ":u")));
	worker_post(&tenant.worker, work, 1);
	sleep_ns(MS);
	module_prove("cgroup_charges");
	CHECK_RANGE(total_of(tenant.path, USER).value, 1, work / 2);
	change();
	worker_wait(&tenant.worker);
	CHECK_EQ(totals_read(tenant.path).count, 3);
	for (int i = 0; i < 3; i++)
		CHECK_EQ(totals_read(tenant.path).of[i].value, worker_cost(work, 1));

	charges = module_stat("cgroup_charges");
	later = tenant_start("later", 0);
	list_events(kind_names(1, 2, ":u"));
	tenant_run(&later);
	CHECK_EXACT(later.path, JOB);
	CHECK_GT(module_stat("cgroup_charges"), charges);
}

/* Pinned events have every counter, so the listed event counts only while it shares one. */
static void check_lost_time_is_not_running(void (*change)(void))
{
	struct tenant tenant = tenant_start("home", 0);
	char *name = kind_names(0, 1, ":u");
	int fds[general_counters()];
	struct reading last = {}, gain;

	module_load(format("cgroup_events=%s", name));
	pin_all_counters(fds);
	tenant_run(&tenant);
	CHECK_EQ(total_delta(tenant.path, name, &last).value, JOB);
	module_prove("cgroup_charges");

	change();
	tenant_run(&tenant);
	gain = total_delta(tenant.path, name, &last);
	CHECK_GT(gain.enabled, JOB);
	CHECK_EQ(gain.running, 0);
	CHECK_EQ(gain.value, 0);

	/* C gives a free counter away at its next rotation. */
	events_close(fds, ARRAY_SIZE(fds));
	sleep_ns(20 * MS);
	tenant_run(&tenant);
	gain = total_delta(tenant.path, name, &last);
	CHECK_EQ(gain.value, JOB);
	CHECK_EQ(gain.running, gain.enabled);
}

TEST(counting_goes_on_under_stock, .modes = MANUAL)
{
	check_counting_goes_on(use_stock);
}

TEST(counting_goes_on_without_sharing, .modes = MANUAL)
{
	check_counting_goes_on(stop_sharing);
}

TEST(counting_goes_on_after_the_fallback, .modes = MANUAL)
{
	check_counting_goes_on(fall_back);
}

TEST(time_lost_to_stock_is_not_running, .modes = MANUAL)
{
	check_lost_time_is_not_running(use_stock);
}

TEST(time_lost_without_sharing_is_not_running, .modes = MANUAL)
{
	check_lost_time_is_not_running(stop_sharing);
}

TEST(time_lost_to_the_fallback_is_not_running, .modes = MANUAL)
{
	check_lost_time_is_not_running(fall_back);
}

TEST(settings_flip_under_a_running_cgroup, LISTED, .tag = "smp")
{
	static const char *const settings[][2] = {
		{ "sharing", "off" }, { "sharing", "on" }, { "policy", "stock" }, { "policy", "fair" },
	};
	struct tenant tenant = tenant_start("home", 1);
	int fd = event_open(user_instructions(), in_cgroup(tenant.path, 1), -1), flips;
	const long work = 60 * MS;
	struct reading last = {};

	worker_post(&tenant.worker, work, 1);
	for (flips = 0; last.value < work; flips++) {
		module_set(settings[flips % 4][0], settings[flips % 4][1]);
		sleep_ns(MS);
		total_delta(tenant.path, USER, &last);
	}
	worker_wait(&tenant.worker);
	CHECK_GT(flips, 4);
	CHECK_EQ(total_of(tenant.path, USER).value, worker_cost(work, 1));
	CHECK_EQ(event_count(fd), worker_cost(work, 1));
}
