// SPDX-License-Identifier: GPL-2.0
/* Parked events keep their counts when sharing ends, and are read from anywhere. */
#include "sharing.h"

#define TENANTS	3

struct host {
	struct tenant tenants[TENANTS];
	/* A group of two, a copy of its leader, and an event of the task. */
	int fds[TENANTS][4];
	long jobs;
};

static void host_start(struct host *host, int cpu)
{
	for (int i = 0; i < TENANTS; i++) {
		struct tenant *tenant = &host->tenants[i];
		int *fds = host->fds[i];

		*tenant = tenant_start(format("%d", i), cpu);
		fds[0] = event_open(user_kind(0), tenant->cgroup, -1);
		fds[1] = event_open(user_kind(1), tenant->cgroup, fds[0]);
		fds[2] = event_open(user_kind(0), tenant->cgroup, -1);
		fds[3] = event_open(user_kind(0), tenant->task, -1);
	}
}

static void host_work(struct host *host)
{
	for (int i = 0; i < TENANTS; i++)
		worker_spin(&host->tenants[i].worker, (i + 1) * WORK);
	host->jobs++;
}

static void host_check(struct host *host)
{
	for (int i = 0; i < TENANTS; i++)
		CHECK_ALL_EXACT(host->fds[i], host->jobs * worker_cost((i + 1) * WORK, 1));
}

/* Nothing reads the events before @end, since that would charge them. */
static void check_settles(void (*end)(void))
{
	struct host host = {};

	module_load("policy=fair");
	host_start(&host, cpu_count() - 1);
	host_work(&host);
	host_work(&host);
	module_prove("groups_handed_over");
	end();
	host_check(&host);
	host_work(&host);
	host_check(&host);

	if (module_is_loaded())
		module_unload();
	module_load("policy=fair");
	host_work(&host);
	host_check(&host);
	module_prove("groups_shared");
}

static void turn_off(void)
{
	module_set("sharing", "off");
}

TEST(rmmod_settles_parked_events, .modes = MANUAL, .tag = "smp")
{
	check_settles(module_unload);
}

TEST(sharing_off_settles_parked_events, .modes = MANUAL, .tag = "smp")
{
	check_settles(turn_off);
}

TEST(fallback_settles_parked_events, .modes = MANUAL, .tag = "smp")
{
	check_settles(fall_back);
}

TEST(hotplug_settles_parked_events, SHARED_OR_NOT, .tag = "smp")
{
	struct host host = {};
	int fds[2];

	host_start(&host, 1);
	host_work(&host);
	cpu_set_online(1, false);
	host_check(&host);
	cpu_set_online(1, true);

	/* The events of a CPU do not come back with it. Those of a task do. */
	copies_open(fds, 2, user_kind(0), host.tenants[0].cgroup);
	worker_move(&host.tenants[0].worker, 1);
	worker_spin(&host.tenants[0].worker, WORK);
	CHECK_ALL_EXACT(fds, JOB);
	CHECK(test_mode == UNLOADED || is_shared(fds[0]));
	check_exact_at(HERE, host.fds[0], 3, JOB);
	CHECK_EXACT(host.fds[0][3], 2 * JOB);
}

static uint64_t cross_calls_to_cpu_1(void)
{
	char *table = file_read("/proc/interrupts"), *row = strstr(table, "Function call interrupts");
	uint64_t calls;

	CHECK(row);
	if (sscanf(memrchr(table, ':', row - table), ": %*u %lu", &calls) != 1)
		FAIL("/proc/interrupts has no column for CPU 1");
	return calls;
}

TEST(parked_event_is_read_from_another_cpu, SHARED_OR_NOT, .tag = "smp")
{
	struct host host = {};
	struct reading last;
	uint64_t calls;

	host_start(&host, 1);
	host_work(&host);
	calls = cross_calls_to_cpu_1();
	host_check(&host);
	CHECK_EQ(cross_calls_to_cpu_1(), calls);

	/* Its counter runs on for another cgroup. */
	last = event_read(host.fds[0][0]);
	worker_post(&host.tenants[1].worker, WORK, 100);
	sleep_ns(2 * MS);
	CHECK(event_is_running(host.fds[1][0]));
	CHECK_EQ(event_delta(host.fds[0][0], &last).enabled, 0);
	CHECK_ALL_EXACT(host.fds[0], JOB);
	worker_wait(&host.tenants[1].worker);
}
