// SPDX-License-Identifier: GPL-2.0
/* What multiplexing does to a measurement: short runs, and the rate of samples. */
#include <fcntl.h>

#include "lineup.h"

#define MAX_SAMPLERS	18

static void open_full_groups(int *fds, int count, struct target target)
{
	for (int i = 0; i < count; i++)
		fds[i] = group_open(disabled(unlike(user_instructions())), target, COUNTERS);
	for (int i = 0; i < count; i++)
		event_enable(fds[i]);
}

static void check_region(struct target target, int groups)
{
	int fds[groups];

	open_full_groups(fds, groups, target);
	spin(3 * MS);
	for (int i = 0; i < groups; i++)
		CHECK_GE(event_count(fds[i]), 100 * US);
	closefrom(fds[0]);
}

/* Each region finds the timer as the one before has left it. */
TEST(every_group_counts_in_a_region_of_three_milliseconds, .modes = FAIR, .proof = "rotations")
{
	const struct target targets[] = { SELF, on_cpu(0), in_cgroup(CGROUP_ROOT, 0) };

	for (int interval = 4; interval <= 10; interval += 6) {
		set_mux_interval(interval);
		for (int i = 0; i < 4 * ARRAY_SIZE(targets); i++) {
			int target = i % ARRAY_SIZE(targets), groups = 2 + i / ARRAY_SIZE(targets);

			context("interval %d, target %d, %d groups", interval, target, groups);
			check_region(targets[target], groups);
			sleep_ns(i * 700 * US);
		}
	}
}

static void stay_in_kernel(long ns)
{
	static char buffer[64 * 1024];
	uint64_t end = now_ns() + ns;
	int zero = SYS(open("/dev/zero", O_RDONLY));

	while (now_ns() < end)
		SYS(read(zero, buffer, sizeof(buffer)));
	close(zero);
}

/* For half of each @cycle there are user instructions, and during @pause next to none. */
static void check_two_phases(struct target target, long cycle, void (*pause)(long))
{
	long truth = 0;
	int fds[3];

	open_full_groups(fds, ARRAY_SIZE(fds), target);
	for (; 2 * truth < 100 * MS; truth += cycle / 2) {
		spin(cycle / 2);
		pause(cycle / 2);
	}
	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		struct reading reading = event_read(fds[i]);

		context("a cycle of %ld us, group %d", cycle / US, i);
		CHECK_NEAR(reading.value / share_of(reading) / truth, 1, 0.1);
	}
	closefrom(fds[0]);
}

TEST(scaled_counts_of_a_short_run_on_a_cpu_are_within_a_tenth, .modes = FAIR, .proof = "rotations")
{
	set_mux_interval(4);
	for (long cycle = 3 * MS; cycle <= 12 * MS; cycle += 250 * US)
		check_two_phases(on_cpu(0), cycle, sleep_ns);
}

TEST(scaled_counts_of_a_short_task_are_within_a_tenth, .modes = FAIR, .proof = "rotations")
{
	set_mux_interval(4);
	for (long cycle = 3 * MS; cycle <= 12 * MS; cycle += 3 * MS)
		check_two_phases(SELF, cycle, stay_in_kernel);
}

static void check_frequency(struct target target, int count, int hertz)
{
	struct perf_event_attr attr = disabled(unlike(user_instructions()));
	struct ring rings[MAX_SAMPLERS];
	double samples = 0, running = 0;
	int fds[MAX_SAMPLERS];

	attr.freq = 1;
	attr.sample_freq = hertz;
	events_open(fds, count, attr, target);
	for (int i = 0; i < count; i++) {
		rings[i] = ring_map(fds[i], 8);
		event_enable(fds[i]);
	}
	spin(SECOND);
	events_disable_all();
	for (int i = 0; i < count; i++) {
		samples += ring_count(&rings[i], PERF_RECORD_SAMPLE);
		running += event_read(fds[i]).running;
		ring_unmap(&rings[i]);
	}
	events_close(fds, count);
	note("%d samplers at %d Hz: %.0f Hz", count, hertz, samples / running * SECOND);
	/* C itself is 5% low with 18 samplers. */
	CHECK_NEAR(samples / running * SECOND / hertz, 1, test_mode == UNLOADED ? 0.1 : 0.05);
}

TEST(samplers_that_multiplex_keep_their_frequency, .modes = UNLOADED | FAIR, .proof = "rotations")
{
	set_mux_interval(4);
	check_frequency(SELF, 12, 1000);
	check_frequency(on_cpu(0), MAX_SAMPLERS, 1000);
}
