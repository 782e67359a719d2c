// SPDX-License-Identifier: GPL-2.0
/* Shared counters beside the kernel's own uses of the PMU, which kernel_user.rs makes. */
#include "registers.h"

static void load_mutant(void)
{
	setenv("RUST_PERF_KO", "/usr/local/bin/rust_perf.ko", 1);
	module_load("policy=fair");
}

static void command(const char *text)
{
	file_write(MODULE_DEBUGFS "/fail", text);
}

TEST(counts_survive_a_cpu_power_down, .modes = MANUAL, .tag = "kernel-user")
{
	struct tenant tenant = tenant_start("home", 0);
	int asleep[2], running[3];

	load_mutant();
	asleep[0] = event_open(user_kind(1), tenant.cgroup, -1);
	asleep[1] = event_open(user_kind(2), tenant.task, -1);
	copies_open(running, ARRAY_SIZE(running), disabled(user_kind(0)), SELF);
	ring_map(running[0], 0);
	events_enable_all();
	CHECK(!is_shared(running[0]) && is_shared(running[1]));
	for (int i = 0; i < 3; i++) {
		worker_spin(&tenant.worker, WORK);
		spin(WORK);
		command("power");
		spin(WORK);
	}
	events_disable_all();

	CHECK_GT(event_count(running[0]), 6 * WORK);
	CHECK_ALL_EXACT(running, event_count(running[0]));
	CHECK_ALL_EXACT(asleep, 3 * JOB);
	module_prove("groups_shared");
}

static void power_down_and_work(void *unused)
{
	command("power");
	spin(100 * WORK);
}

/* The driver starts a paused counter again with all the others. */
TEST(reader_sees_nothing_after_a_cpu_power_down, .modes = MANUAL, .tag = "kernel-user")
{
	struct tenant tenant = tenant_start("home", 0);
	int fd;

	load_mutant();
	fd = event_open(user_kind(0), tenant.cgroup, -1);
	file_write(ACCESS_FILE, "1");
	ask_for_access(1);
	for (int jobs = 1; jobs <= 2; jobs++) {
		worker_spin(&tenant.worker, WORK);
		join(spawn(power_down_and_work, NULL));
		CHECK_LT(highest_register(), 10 * WORK);
		CHECK_EXACT(fd, jobs * JOB);
	}
	file_write(ACCESS_FILE, BY_DEFAULT);
	module_prove("groups_handed_over");
}

/* KVM's counters are pinned samplers of a task. */
TEST(kernel_counter_evicts_and_does_not_share, .modes = MANUAL, .tag = "kernel-user")
{
	static const char *const commands[] = { "sample", "count" };
	struct tenant tenant = tenant_start("home", 0);
	int fds[MAX_KINDS], kinds = general_counters();

	load_mutant();
	events_open(fds, kinds, user_kind(0), tenant.cgroup);
	for (int i = 0; i < ARRAY_SIZE(commands); i++) {
		struct reading got;
		uint64_t evicted;
		char *log;

		context("%s", commands[i]);
		worker_spin(&tenant.worker, WORK);
		evicted = module_stat("counters_evicted");
		command(commands[i]);
		spin(10 * WORK);
		command("release");
		CHECK_EQ(module_stat("counters_evicted"), evicted + 1);

		log = run_shell("dmesg | grep -o 'kernel counter:.*' | tail -n 1", NULL);
		if (sscanf(log, "kernel counter: %lu %lu %lu", &got.value, &got.enabled,
			   &got.running) != 3)
			FAIL("the module has logged no count");
		CHECK_RANGE(got.value, 10 * WORK, 10 * WORK + 2000);
		CHECK_EQ(got.running, got.enabled);
		check_exact_at(HERE, fds, kinds, (i + 1) * JOB);
	}
	module_prove("counters_started");
}
