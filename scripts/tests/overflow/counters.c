// SPDX-License-Identifier: GPL-2.0
/* Every kind of counter samples once a period and loses no count. */
#include "sampler.h"

#define ARM64_LONG	1	/* in config1 */
#define AMD_PAIR_EVENT	0x03
#define SAMPLES		50

/* Each sample of a user-mode event must come on the very event that ends its period. */
static void check_exact(struct perf_event_attr attr)
{
	long handled = module_stat(HANDLED);
	struct sampler sampler;
	struct sample *sample;

	attr.exclude_kernel = 1;
	sampler = sampler_on_self(attr, PERIOD);
	sampler_run(&sampler, SAMPLES * PERIOD + PERIOD / 2);
	while ((sample = (void *)sampler_next(&sampler))) {
		CHECK_EQ(sample->header.type, PERF_RECORD_SAMPLE);
		CHECK_EQ(sample->period, PERIOD);
		CHECK_NEAR(sample->reading.value, sampler.samples * PERIOD, 1);
	}
	CHECK_EQ(sampler.samples, SAMPLES);
	CHECK_EQ(module_stat(HANDLED) - handled, SAMPLES);
	CHECK_NEAR(event_read(sampler.fd).value, SAMPLES * PERIOD + PERIOD / 2, 1000);
	sampler_close(&sampler);
}

TEST(cycle_counter, .tag = "exact", IN_RUST)
{
	check_exact(hw_event(PERF_COUNT_HW_CPU_CYCLES));
}

TEST(every_counter, .tag = "exact", IN_RUST)
{
	for (int taken = 0; taken < pmu_counters(); taken++) {
		context("beside %d other events", taken);
		check_exact(instructions());
		event_open(instructions(), SELF, -1);
	}
}

/* With 32-bit counters, the instructions are counted by a chained pair. */
TEST(long_events, .tag = "arm64", IN_RUST)
{
	struct perf_event_attr attrs[] = { instructions(), hw_event(PERF_COUNT_HW_CPU_CYCLES) };

	for (int i = 0; i < ARRAY_SIZE(attrs); i++) {
		attrs[i].config1 = ARM64_LONG;
		check_exact(attrs[i]);
	}
}

/* Cycles are nanoseconds and go on while the CPU sleeps, so this takes no host time. */
TEST(period_beyond_32_bits, .tag = "arm64", IN_RUST)
{
	struct perf_event_attr attr = hw_event(PERF_COUNT_HW_CPU_CYCLES);
	struct sampler samplers[2];

	/* Of each width, the first event gets the cycle counter and the second does not. */
	for (int width = 0; width <= ARM64_LONG; width++) {
		attr.config1 = width;
		for (int i = 0; i < 2; i++) {
			samplers[i] = sampler_open(attr, 5 * SECOND, on_cpu(0), -1);
			event_enable(samplers[i].fd);
		}
		sleep_ns(16 * SECOND);
		for (int i = 0; i < 2; i++) {
			struct reading reading = event_read(samplers[i].fd);

			context("config1 %d, event %d", width, i);
			CHECK_NEAR(reading.value, reading.running, MS);
			sampler_check_complete(&samplers[i], 0);
			CHECK_EQ(samplers[i].lost, 0);
			sampler_close(&samplers[i]);
		}
	}
}

TEST(count_survives_wraps, .tag = "arm64", IN_RUST)
{
	int fd = event_open(hw_event(PERF_COUNT_HW_CPU_CYCLES), on_cpu(0), -1);
	struct reading reading;

	sleep_ns(10 * SECOND);
	reading = event_read(fd);
	CHECK_GE(reading.running, 10 * SECOND);
	CHECK_NEAR(reading.value, reading.running, MS);
}

TEST(counter_pair, .tag = "amd", IN_RUST)
{
	struct perf_event_attr attr = instructions();

	attr.type = PERF_TYPE_RAW;
	attr.config = AMD_PAIR_EVENT;
	check_exact(attr);
}
