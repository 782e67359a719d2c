// SPDX-License-Identifier: GPL-2.0
/* How well a short run is measured when full groups multiplex. The figures are percentages. */
#include "bench.h"

#define REGION		(3 * MS)
#define REGIONS		8
#define RUN		(100 * MS)
#define CYCLE_STEP	(250 * US)

/* Each needs every general counter. They are enabled together. */
static void open_full_groups(int *fds, int count, struct target target)
{
	int size = general_counters();

	for (int i = 0; i < count; i++) {
		struct perf_event_attr attr = disabled(counting(i * size));

		attr.exclude_kernel = 1;
		fds[i] = group_open(attr, target, size);
	}
	events_enable_all();
}

/* The regions start at different points of an interval. */
SCENARIO(short_region, "GROUPS")
{
	double least = 1;
	int fds[arg[0]];

	CHECK(arg[0]);
	set_mux_interval(4);
	for (int region = 0; region < REGIONS; region++) {
		sleep_ns(20 * MS - now_ns() % (4 * MS) + region * 4 * MS / REGIONS);
		open_full_groups(fds, arg[0], SELF);
		spin(REGION);
		events_disable_all();
		CHECK_GT(events_total(fds, arg[0]), 0);
		for (int i = 0; i < arg[0]; i++) {
			double share = share_of(event_read(fds[i]));

			least = share < least ? share : least;
		}
		closefrom(fds[0]);
	}
	figure("least share, %", 100 * least);
}

/* As perf scales: a group that never ran reads as 0. */
static double error_of(int fd, long truth)
{
	struct reading reading = event_read(fd);
	double ratio = reading.running ? reading.value / share_of(reading) / truth : 0;

	return ratio > 1 ? ratio - 1 : 1 - ratio;
}

/* The CPU is busy for half of each cycle and idle for the other half. */
SCENARIO(two_phases, "GROUPS SHORTEST_CYCLE_MS LONGEST_CYCLE_MS")
{
	double sum = 0, worst = 0;
	int fds[arg[0]], counts = 0;

	CHECK(arg[0] && arg[1] && arg[1] <= arg[2]);
	set_mux_interval(4);
	for (long cycle = arg[1] * MS; cycle <= arg[2] * MS; cycle += CYCLE_STEP) {
		long truth = 0;

		sleep_ns(20 * MS);
		open_full_groups(fds, arg[0], on_cpu(0));
		for (; 2 * truth < RUN; truth += cycle / 2) {
			spin(cycle / 2);
			sleep_ns(cycle / 2);
		}
		events_disable_all();
		CHECK_GT(events_total(fds, arg[0]), 0);
		for (int i = 0; i < arg[0]; i++, counts++) {
			double error = error_of(fds[i], truth);

			sum += error;
			worst = error > worst ? error : worst;
		}
		closefrom(fds[0]);
	}
	figure("mean error, %", 100 * sum / counts);
	figure("worst error, %", 100 * worst);
}
