// SPDX-License-Identifier: GPL-2.0
/* An overflow can arrive while the driver is halfway through changing the same counter. */
#include "sampler.h"

#define SHORT_PERIOD	10007
#define ROUNDS		5000

TEST(interrupt_is_an_nmi, .tag = "nmi", .modes = UNLOADED)
{
	CHECK_HAS(run_shell("dmesg | grep 'hw perfevents'", NULL), "using NMIs");
}

TEST(overflows_during_reads, .tag = "exact", IN_RUST)
{
	struct sampler sampler = sampler_on_self(instructions(), SHORT_PERIOD);
	int witness = event_open(instructions(), SELF, sampler.fd);
	struct rng rng = { .state = 1 };
	uint64_t last = 0, now;

	run_realtime();
	event_enable(sampler.fd);
	for (int round = 0; round < ROUNDS; round++, last = now) {
		spin(2 * rng_below(&rng, 64));
		now = event_read(sampler.fd).value;
		CHECK_GT(now, last);
	}
	/* Counters may stop one by one, and an NMI in between counts for the witness alone. */
	while (event_read(sampler.fd).value % SHORT_PERIOD > SHORT_PERIOD / 3)
		;
	event_disable(sampler.fd);
	CHECK_NEAR(event_read(sampler.fd).value, event_read(witness).value, 200);
	sampler_check_complete(&sampler, 2);
}

/* Each new event stops and restarts the PMU. A handler that restarted it early would skew. */
TEST(overflows_during_rescheduling, .tag = "status", IN_RUST)
{
	struct sampler sampler = sampler_on_self(instructions(), SHORT_PERIOD);
	int witness = event_open(instructions(), SELF, sampler.fd);
	int other = event_open(instructions(), SELF, -1);
	struct rng rng = { .state = 1 };

	run_realtime();
	event_enable(sampler.fd);
	for (int round = 0; round < ROUNDS / 5; round++) {
		spin(2 * rng_below(&rng, 64));
		event_disable(other);
		event_enable(other);
	}
	event_disable(sampler.fd);
	CHECK_EQ(event_read(sampler.fd).value, event_read(witness).value);
	sampler_check_complete(&sampler, 2);
}

/* With the PMU running, one member's overflow could stop the next while it is being started. */
TEST(software_member_unthrottles_its_group_at_once, .tag = "status", IN_C_AND_RUST)
{
	struct sampler sampler = sampler_on_self(instructions(), SHORT_PERIOD);
	int witness = event_open(instructions(), SELF, sampler.fd);
	struct sampler software = sampler_open(sw_event(PERF_COUNT_SW_DUMMY), PERIOD, SELF,
					       sampler.fd);
	uint64_t period = PERIOD;
	int rounds = 20;

	run_realtime();
	limit_sample_rate(1000);
	event_enable(sampler.fd);
	for (int round = 0; round < rounds; round++) {
		spin(20 * SHORT_PERIOD);
		SYS(ioctl(software.fd, PERF_EVENT_IOC_PERIOD, &period));
	}
	spin(20 * SHORT_PERIOD);
	event_disable(sampler.fd);
	sampler_drain(&sampler);
	CHECK_GT(sampler.throttles, rounds);
	CHECK_EQ(event_read(sampler.fd).value, event_read(witness).value);
}

/* Intel's driver stops a fixed counter only when the PMU is next enabled. */
TEST(clock_member_throttles_its_group_at_once, .tag = "status", IN_C_AND_RUST)
{
	struct sampler sampler = sampler_on_self(instructions(), 10 * PERIOD);
	int witness = event_open(instructions(), SELF, sampler.fd);

	sampler_open(sw_event(PERF_COUNT_SW_CPU_CLOCK), 20 * US, SELF, sampler.fd);
	run_realtime();
	limit_sample_rate(10000);
	event_enable(sampler.fd);
	spin_for(20 * tick_ns());
	event_disable(sampler.fd);
	sampler_drain(&sampler);
	CHECK_GT(sampler.throttles, 10);
	CHECK_EQ(event_read(sampler.fd).value, event_read(witness).value);
}
