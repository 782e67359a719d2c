// SPDX-License-Identifier: GPL-2.0
/* A counter without subscribers gives way, and ends with the last event of its kind. */
#include "sharing.h"

/* Half of the counters are left by parked events, and half by a task's. */
static void check_evicts(struct perf_event_attr attr)
{
	struct tenant sleeper = tenant_start("sleeper", 0), comer = tenant_start("comer", 0);
	int fds[MAX_KINDS], kinds = general_counters(), fd;

	for (int i = 0; i < kinds; i++)
		fds[i] = event_open(user_kind(i), i % 2 ? sleeper.task : sleeper.cgroup, -1);
	fd = event_open(of_kind(attr, kinds), comer.task, -1);
	for (int jobs = 1; jobs <= 3; jobs++) {
		uint64_t evicted;

		worker_spin(&sleeper.worker, WORK);
		evicted = module_stat("counters_evicted");
		worker_spin(&comer.worker, WORK);
		CHECK_GE(module_stat("counters_evicted") - evicted, attr.exclusive ? kinds : 1);
		CHECK_EXACT(fd, jobs * JOB);
		check_exact_at(HERE, fds, kinds, jobs * JOB);
	}
}

TEST(sampler_evicts_a_warm_counter, SHARED)
{
	check_evicts(sampling(user_instructions(), WORK / 3));
}

TEST(pinned_event_evicts_a_warm_counter, SHARED)
{
	check_evicts(pinned(user_instructions()));
}

TEST(exclusive_event_evicts_every_warm_counter, STARTED)
{
	check_evicts(exclusive(user_instructions()));
}

enum last_user { TASK, PARKED, CHILD, DISABLED, LAST_USERS };

/* Leaves a warm counter of @attr on @cpu, and returns the only event of its kind. */
static int leave_warm(struct perf_event_attr attr, enum last_user user, struct tenant *tenant)
{
	int cpu = tenant->cgroup.cpu, fd;
	struct worker child;

	if (user == CHILD) {
		fd = event_open(inherited(attr), on_task(0, cpu), -1);
		child = worker_start(NULL, cpu);
		worker_stop(&child);
		return fd;
	}
	fd = event_open(attr, user == TASK ? tenant->task :
			      user == PARKED ? tenant->cgroup : on_cpu(cpu), -1);
	worker_spin(&tenant->worker, WORK);
	if (user == DISABLED)
		event_disable(fd);
	return fd;
}

/* The core leaves counters warm only while some task or cgroup has an event. */
static struct tenant watched_tenant(int cpu)
{
	struct tenant tenant = tenant_start("home", cpu);

	event_open(sw_event(PERF_COUNT_SW_DUMMY), tenant.task, -1);
	return tenant;
}

static void check_ends_with_its_kind(int cpu)
{
	struct tenant tenant = watched_tenant(cpu);

	for (enum last_user user = TASK; user < LAST_USERS; user++) {
		uint64_t started;

		context("last user %d", user);
		close(leave_warm(user_kind(user), user, &tenant));
		started = module_stat("counters_started");
		close(event_open(user_kind(user), on_cpu(cpu), -1));
		CHECK_EQ(module_stat("counters_started"), started + 1);
	}
}

TEST(counter_ends_with_its_kind, SHARED)
{
	check_ends_with_its_kind(0);
}

TEST(counter_ends_with_its_kind_on_another_cpu, SHARED, .tag = "smp")
{
	check_ends_with_its_kind(1);
}

/* Our arm64 model counts cycles while the CPU sleeps. */
TEST(closed_kind_interrupts_no_more, SHARED, .tag = "narrow-smp")
{
	struct tenant tenant = watched_tenant(1);

	for (enum last_user user = TASK; user < LAST_USERS; user++) {
		int fd = leave_warm(hw_event(PERF_COUNT_HW_CPU_CYCLES), user, &tenant);

		context("last user %d", user);
		/* To look for interrupts would make the case the last user of its own event. */
		if (user != CHILD)
			CHECK_GT(interrupts_while_idle(1), 0);
		close(fd);
		CHECK_EQ(interrupts_while_idle(1), 0);
	}
}
