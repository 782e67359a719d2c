// SPDX-License-Identifier: GPL-2.0
/* A CPU without a tick, which is CPU 1. */
#include "totals.h"

#define TICKS	50

static long timer_interrupts_in_job(struct tenant *tenant)
{
	long before = interrupts_of(1, "arch_timer");

	worker_post(&tenant->worker, TICKS * tick_ns(), 1);
	for (int i = 0; i < TICKS / 5; i++) {
		sleep_ns(4 * tick_ns());
		totals_read(tenant->path);
	}
	worker_wait(&tenant->worker);
	return interrupts_of(1, "arch_timer") - before;
}

TEST(list_forces_no_tick, CHARGED, .tag = "isolated")
{
	struct tenant tenant = tenant_start("home", 1);

	CHECK_STR(file_read("/sys/devices/system/cpu/nohz_full"), "1");
	CHECK_LE(timer_interrupts_in_job(&tenant), TICKS / 5);
	list_events(USER);
	CHECK_LE(timer_interrupts_in_job(&tenant), TICKS / 5);
	CHECK_EXACT(tenant.path, worker_cost(TICKS * tick_ns(), 1));
}

/* No tick follows a switch between two tasks of one cgroup either. */
TEST(total_is_as_of_the_last_switch, LISTED, .tag = "isolated")
{
	struct tenant first = tenant_start("home", 1), second = tenant_start("home", 1);
	int fd = event_open(user_instructions(), in_cgroup(first.path, 1), -1);
	uint64_t total;

	worker_post(&first.worker, SLICE, ROUNDS);
	worker_post(&second.worker, 100 * SECOND, 1);
	worker_wait(&first.worker);
	sleep_ns(10 * tick_ns());
	total = total_of(first.path, USER).value;
	CHECK_RANGE(total, JOB, event_count(fd));
}
