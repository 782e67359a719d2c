// SPDX-License-Identifier: GPL-2.0
/* Counters past 32 bits: chained pairs before PMUv3p5, long counters from then on. */
#include "proof.h"

#ifdef __aarch64__

#define LONG_EVENT	1	/* in config1 */

static void check_long_samples(struct perf_event_attr attr)
{
	struct sampler samplers[3];

	attr.config1 = LONG_EVENT;
	for (int i = 0; i < ARRAY_SIZE(samplers); i++, attr = next_kind(attr))
		samplers[i] = sampler_open(attr, (i + 1) * PERIOD);
	count_loop(30 * PERIOD + PERIOD / 2);
	for (int i = 0; i < ARRAY_SIZE(samplers); i++)
		check_exact_samples(&samplers[i]);
}

PROOF(long_events_sample, "exact")
{
	check_long_samples(user_instructions());
}

PROOF(long_kinds_sample, "exact")
{
	check_long_samples(unlike(user_instructions()));
}

/* Cycles go on while the CPU idles, so this takes few instructions. */
PROOF(counts_pass_32_bits, "exact")
{
	struct perf_event_attr attr = hw_event(PERF_COUNT_HW_CPU_CYCLES);
	int fds[4];

	/* The first gets the cycle counter. */
	events_open(fds, 2, attr, on_cpu(0));
	attr.config1 = LONG_EVENT;
	events_open(fds + 2, 2, attr, on_cpu(0));
	sleep_ns(10 * SECOND);
	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		struct reading reading = event_read(fds[i]);

		CHECK_GT(reading.running, 10 * SECOND);
		CHECK_NEAR(reading.value, reading.running, MS);
	}
}

#endif
