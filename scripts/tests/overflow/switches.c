// SPDX-License-Identifier: GPL-2.0
/* An overflow that is still pending when its task is switched out gets its sample. */
#include <sched.h>
#include <signal.h>

#include "sampler.h"

static void yield_for_ever(void *unused)
{
	for (;;)
		sched_yield();
}

/* Yields to a second task on this CPU until about @periods have been counted. */
static struct sampler sample_yields(struct perf_event_attr attr, long period, long periods)
{
	struct sampler sampler = sampler_on_self(attr, period);
	struct rng rng = { .state = period };
	pid_t partner;

	run_realtime();
	partner = spawn(yield_for_ever, NULL);
	event_enable(sampler.fd);
	while (event_read(sampler.fd).value < period * periods)
		for (int i = 0; i < 16; i++) {
			/* Keeps the overflows from falling into step with the switches. */
			spin(2 * rng_below(&rng, 64));
			sched_yield();
		}
	event_disable(sampler.fd);
	SYS(kill(partner, SIGKILL));
	sampler_drain(&sampler);
	note("period %ld: %lu periods, %ld samples, %ld reported lost", period,
	     event_read(sampler.fd).value / period, sampler.samples, sampler.lost);
	return sampler;
}

static struct perf_event_attr cycles(void)
{
	return hw_event(PERF_COUNT_HW_CPU_CYCLES);
}

TEST(no_sample_is_lost_to_a_switch, .tag = "exact", IN_RUST)
{
	struct sampler sampler = sample_yields(cycles(), 20011, 1000);

	sampler_check_complete(&sampler, 2);
	CHECK_EQ(sampler.lost, 0);
}

/* Shows that the case above meets the fault. */
TEST(c_loses_samples_to_a_switch, .tag = "irq", .modes = UNLOADED)
{
	CHECK_LT(sample_yields(cycles(), 20011, 1000).samples, 980);
}

TEST(pending_overflow_is_deferred, .tag = "irq", IN_RUST)
{
	struct perf_event_attr attr = instructions();

	/* The second event is 64 bits wide, and chained where the counters are not. */
	for (attr.config1 = 0; attr.config1 < 2; attr.config1++) {
		long deferred = module_stat("overflows_deferred");
		struct sampler sampler = sample_yields(attr, 20011, 500);

		sampler_check_complete(&sampler, 2);
		CHECK_GT(module_stat("overflows_deferred") - deferred, 10);
		sampler_close(&sampler);
	}
}

/* This period is shorter than a switch, so whole periods pass with interrupts off. */
TEST(missed_periods_are_reported, .tag = "irq", IN_RUST)
{
	struct sampler sampler = sample_yields(cycles(), 1009, 5000);

	sampler_check_complete(&sampler, 2);
	CHECK_GT(sampler.lost, 0);
	CHECK_EQ(module_stat("overflow_periods_missed"), sampler.lost);
}
