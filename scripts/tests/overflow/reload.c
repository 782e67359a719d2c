// SPDX-License-Identifier: GPL-2.0
/* The handler changes hands again and again while every CPU samples. */
#include "sampler.h"

#define CYCLES		200
#define RACING_CYCLES	40
#define MAX_CPUS	4

static struct {
	long bursts[MAX_CPUS];
	bool done;
} *shared;

/* Without icount the CPUs really run at once, but counts are not exact. */
static bool is_racing(void)
{
	return strstr(test_guest, "racing");
}

static void sample_in_bursts(void *arg)
{
	long cpu = (long)arg, before;
	struct sampler sampler;
	uint64_t deadline;

	pin_to_cpu(cpu);
	sampler = sampler_open(user_instructions(), PERIOD, SELF, -1);
	event_enable(sampler.fd);
	while (!__atomic_load_n(&shared->done, __ATOMIC_RELAXED)) {
		spin(2 * PERIOD);
		sampler_drain(&sampler);
		__atomic_add_fetch(&shared->bursts[cpu], 1, __ATOMIC_RELAXED);
		sleep_ns(MS);
	}

	/*
	 * After a lost interrupt, the counter would be past zero and silent for 4 s or
	 * more. A busy host holds each interrupt up for tens of milliseconds.
	 */
	before = sampler.samples;
	deadline = now_ns() + 4 * SECOND;
	while (sampler.samples < before + 10 && now_ns() < deadline) {
		spin(10 * PERIOD);
		sampler_drain(&sampler);
	}
	CHECK_GE(sampler.samples, before + 10);
	event_disable(sampler.fd);
	if (!is_racing())
		sampler_check_complete(&sampler, 1);
}

/* Returns once every CPU has run a whole burst. */
static void await_bursts(void)
{
	long targets[MAX_CPUS];

	for (int cpu = 0; cpu < MAX_CPUS; cpu++)
		targets[cpu] = __atomic_load_n(&shared->bursts[cpu], __ATOMIC_RELAXED) + 2;
	for (int cpu = 0; cpu < MAX_CPUS; cpu++)
		while (__atomic_load_n(&shared->bursts[cpu], __ATOMIC_RELAXED) < targets[cpu])
			sleep_ns(MS);
}

TEST(load_and_unload_while_sampling, .tag = "reload", .modes = MANUAL, .timeout = 600)
{
	int cycles = is_racing() ? RACING_CYCLES : CYCLES, unknown = unknown_nmis();
	pid_t samplers[MAX_CPUS];
	long handled = 0;

	CHECK_EQ(cpu_count(), MAX_CPUS);
	forbid_throttling();
	rcu_expedite();
	shared = shared_alloc(sizeof(*shared));
	for (long cpu = 0; cpu < MAX_CPUS; cpu++)
		samplers[cpu] = spawn(sample_in_bursts, (void *)cpu);

	for (int cycle = 0; cycle < cycles; cycle++) {
		module_load("");
		await_bursts();
		CHECK_STR(module_get("state"), "attached");
		handled += module_stat(HANDLED);
		module_unload();
	}

	__atomic_store_n(&shared->done, true, __ATOMIC_RELAXED);
	for (int cpu = 0; cpu < MAX_CPUS; cpu++)
		join(samplers[cpu]);
	rcu_restore();
	note("Rust handled %ld overflows", handled);
	CHECK_GE(handled, cycles);
	CHECK_EQ(unknown_nmis(), unknown);
}
