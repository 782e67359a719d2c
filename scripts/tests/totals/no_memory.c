// SPDX-License-Identifier: GPL-2.0
/* Each slab allocation of a new list, a new cgroup and a returning CPU fails in turn. */
#include <sys/stat.h>

#include "totals.h"

#define NO_MEMORY	.modes = MANUAL, .tag = "failslab", .timeout = 3600
#define SHORT_JOB	worker_cost(2, 1)

static void check_nothing_leaks(void)
{
	module_prove("cgroup_charges");
	module_unload();
	check_no_leak();
}

TEST(list_without_memory_changes_nothing, NO_MEMORY)
{
	struct tenant tenant = tenant_start("top/home", 1);
	static const char *const lists[] = { USER, "cycles," USER ",instructions:k" };
	int nth = 0, refused = 0;
	bool reached = true;

	module_load("cgroup_events=" USER);
	while (reached) {
		int trigger, error;

		context("allocation %d", ++nth);
		trigger = allocation_fail(getpid(), nth);
		error = module_try_set("cgroup_events", lists[1]) ? errno : 0;
		reached = allocation_has_failed(trigger);
		CHECK(!error || (reached && error == ENOMEM));
		refused += !!error;
		CHECK_STR(module_get("cgroup_events"), lists[!error]);
		CHECK_EQ(listed_counters(""), cpu_count() * (error ? 1 : 3));
		worker_spin(&tenant.worker, 2);
		CHECK_EQ(total_of(CGROUP_TESTS, USER).value, nth * SHORT_JOB);
		list_events(USER);
	}
	note("%d allocations, of which %d failed the write", nth - 1, refused);
	/* At least a table for each of four cgroups, and a meter and two counters for each CPU. */
	CHECK_GE(refused, 4 + 3 * cpu_count());
	check_nothing_leaks();
}

TEST(first_list_without_memory_turns_nothing_on, NO_MEMORY)
{
	struct tenant tenant = tenant_start("home", 1);
	int nth = 0, refused = 0;
	bool reached = true;

	module_load("");
	while (reached) {
		uint64_t charges = module_stat("cgroup_charges");
		int trigger, error;

		context("allocation %d", ++nth);
		trigger = allocation_fail(getpid(), nth);
		error = module_try_set("cgroup_events", USER) ? errno : 0;
		reached = allocation_has_failed(trigger);
		CHECK(!error || (reached && error == ENOMEM));
		worker_spin(&tenant.worker, 2);
		if (error) {
			CHECK_EQ(module_stat("cgroup_charges"), charges);
			CHECK_EQ(totals_read(tenant.path).count, 0);
			refused++;
		} else {
			CHECK_EXACT(tenant.path, SHORT_JOB);
			list_events("");
		}
	}
	CHECK_GE(refused, 3 + 2 * cpu_count());
	check_nothing_leaks();
}

TEST(cgroup_without_memory_is_not_made, NO_MEMORY)
{
	struct tenant top = tenant_start("top", 1);
	char *path = format("%s/new", top.path);
	int nth = 0, made = 0;
	bool reached = true;

	module_load("cgroup_events=" USER);
	while (reached) {
		int trigger, error;

		context("allocation %d", ++nth);
		trigger = allocation_fail(getpid(), nth);
		error = mkdir(path, 0755) ? errno : 0;
		reached = allocation_has_failed(trigger);
		if (error) {
			CHECK(reached && error == ENOMEM);
			CHECK_ERRNO(access(path, F_OK), ENOENT);
			continue;
		}
		cgroup_join(path, top.worker.pid);
		worker_spin(&top.worker, 2);
		cgroup_join(top.path, top.worker.pid);
		CHECK_EXACT(path, SHORT_JOB);
		SYS(rmdir(path));
		made++;
	}
	note("%d allocations, of which %d failed the mkdir", nth - 1, nth - made);
	CHECK_GE(nth - made, 3);
	CHECK_EXACT(top.path, made * SHORT_JOB);
	check_nothing_leaks();
}

static uint64_t count_of_job_on_cpu_1(struct tenant *tenant, struct reading *last)
{
	struct reading gain;

	worker_move(&tenant->worker, 1);
	worker_spin(&tenant->worker, 2);
	gain = total_delta(tenant->path, USER, last);
	CHECK_EQ(gain.running > 0, gain.value > 0);
	return gain.value;
}

/*
 * The callbacks run in the CPU's hotplug thread, and those of others may keep the CPU away.
 * The meter is our last allocation. Later callbacks are not ours to test.
 *
 * Earlier callbacks allocate a little more or less each time, so a plain sweep can step over ours.
 * Each number is tried several times, and more often once ours are near.
 */
TEST(cpu_without_memory_comes_online, NO_MEMORY)
{
	pid_t thread = atoi(run_shell("grep -lx cpuhp/1 /proc/[0-9]*/comm 2>/dev/null | cut -d/ -f3",
				      NULL));
	struct tenant tenant = tenant_start("home", 0);
	int nth = 0, counters = 0, meters = 0;
	struct reading last = {};

	module_load("cgroup_events=" USER);
	for (int tries = 0; !counters || !meters; tries++) {
		bool is_logged, no_counter, no_meter;
		int trigger, error;
		char *log;

		CHECK_LE(tries, 2000);
		nth += tries % (counters || meters ? 8 : 2) == 0;
		context("allocation %d", nth);
		cpu_set_online(1, false);
		new_log();
		trigger = allocation_fail(thread, nth);
		error = file_try_write("/sys/devices/system/cpu/cpu1/online", "1");
		CHECK(allocation_has_failed(trigger));
		log = new_log();
		is_logged = strstr(log, "cgroup_events");
		no_counter = strstr(log, "cannot count \"" USER "\" on CPU 1");
		no_meter = strstr(log, "no memory to count on CPU 1");
		CHECK_EQ(is_logged, no_counter || no_meter);
		counters += no_counter;
		meters += no_meter;
		if (error)
			CHECK(!is_logged);
		else
			CHECK_EQ(count_of_job_on_cpu_1(&tenant, &last), is_logged ? 0 : SHORT_JOB);
		/* The counter's allocations come just before the meter's. */
		if (no_meter && !counters)
			nth -= 16;
	}
	note("%d allocations; the counter failed %d times, the meter %d", nth, counters, meters);
	cpu_set_online(1, false);
	cpu_set_online(1, true);
	CHECK_EQ(count_of_job_on_cpu_1(&tenant, &last), SHORT_JOB);
	check_nothing_leaks();
}
