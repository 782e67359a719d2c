// SPDX-License-Identifier: GPL-2.0
/* What one sample costs, from the interrupt to the record in the ring buffer. */
#include "bench.h"

#define PERIOD	100000L
#define SAMPLES	500
#define PAGES	16

/* The others are counting events, which never overflow. Siblings are in the sampled group. */
static void measure_sample(int neighbours, int siblings)
{
	struct perf_event_attr attr = hw_event(PERF_COUNT_HW_CPU_CYCLES);
	struct cost idle = baseline(spin, SAMPLES * PERIOD);
	struct ring ring;
	int fd;

	attr.exclude_kernel = 1;
	attr.sample_period = PERIOD;
	attr.sample_type = PERF_SAMPLE_IP;
	for (int i = 0; i < neighbours; i++)
		event_open(user_instructions(), SELF, -1);
	fd = event_open(attr, SELF, -1);
	for (int i = 0; i < siblings; i++)
		event_open(user_instructions(), SELF, fd);
	ring = ring_map(fd, PAGES);

	cost_figures(cost_per(measure(spin, SAMPLES * PERIOD), idle, SAMPLES));
	event_disable(fd);
	CHECK_NEAR(ring_count(&ring, PERF_RECORD_SAMPLE), event_read(fd).value / PERIOD, 1);
}

SCENARIO(overflow, "NEIGHBOURS")
{
	measure_sample(arg[0], 0);
}

SCENARIO(overflow_group, "SIBLINGS")
{
	measure_sample(0, arg[0]);
}
