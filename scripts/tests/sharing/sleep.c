// SPDX-License-Identifier: GPL-2.0
/* Shared counters on a CPU without a tick, which is CPU 1, and across a suspend. */
#include "sharing.h"

TEST(isolated_cpu_keeps_no_counter_warm, SHARED, .tag = "sleep")
{
	struct perf_event_attr cycles = hw_event(PERF_COUNT_HW_CPU_CYCLES);

	CHECK_STR(file_read("/sys/devices/system/cpu/nohz_full"), "1");
	for (int cpu = 1; cpu >= 0; cpu--) {
		struct tenant tenant = tenant_start(format("%d", cpu), cpu);
		int fds[] = {
			event_open(user_kind(0), tenant.cgroup, -1),
			event_open(user_kind(0), tenant.task, -1),
		};

		context("CPU %d", cpu);
		event_open(cycles, tenant.cgroup, -1);
		event_open(cycles, tenant.task, -1);
		for (int jobs = 1; jobs <= 3; jobs++) {
			worker_spin(&tenant.worker, WORK);
			CHECK_ALL_EXACT(fds, jobs * JOB);
		}
		CHECK_EQ(interrupts_while_idle(cpu) > 0, cpu == 0);
	}
}

TEST(counts_survive_a_suspend, SHARED, .tag = "sleep")
{
	struct tenant tenant = tenant_start("home", 0);
	int fds[] = {
		event_open(user_kind(0), tenant.cgroup, -1),
		event_open(user_kind(0), tenant.cgroup, -1),
		event_open(user_kind(0), tenant.task, -1),
	};
	/* The freezer restarts the worker's system call, and this counts that too. */
	int own = event_open(user_kind(0), tenant.task, -1);
	uint64_t started;

	ring_map(own, 0);
	worker_spin(&tenant.worker, WORK);
	started = module_stat("counters_started");
	file_write("/sys/module/suspend/parameters/pm_test_delay", "0");
	file_write("/sys/power/pm_test", "platform");
	file_write("/sys/power/state", "freeze");
	file_write("/sys/power/pm_test", "none");
	worker_spin(&tenant.worker, WORK);

	CHECK_RANGE(event_count(own), 2 * JOB, 2 * JOB + 2);
	CHECK_ALL_EXACT(fds, event_count(own));
	CHECK_GT(module_stat("counters_started"), started);
	CHECK(is_shared(fds[0]));
}
