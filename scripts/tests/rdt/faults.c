// SPDX-License-Identifier: GPL-2.0
/* Readings that fail, and counters that restart. */
#include "rdt.h"

#define TAG "eight-rmids"

#define FOR_EVER	(1L << 40)
#define GAP		(30 * MS)

static const enum model_rdt_fault faults[] = {
	MODEL_RDT_UNAVAILABLE, MODEL_RDT_ERROR, MODEL_RDT_RESET,
};

RDT_TEST(failed_readings_show_as_unmeasured_time, TAG)
{
	for (int i = 0; i < ARRAY_SIZE(faults); i++) {
		int fd = event_open(rdt_event(TOTAL), SELF, -1);
		struct reading last = {}, gained;

		context("fault %d", faults[i]);
		model_rdt_traffic(1000, 0);
		CHECK_EXACT(event_delta(fd, &last), 1000);

		/* A switch or a poll may measure some more time before the readings fail. */
		model_rdt_fail_reads(faults[i], FOR_EVER);
		CHECK_EQ(event_delta(fd, &last).value, 0);
		model_rdt_traffic(200, 0);
		spin_for(GAP);
		gained = event_delta(fd, &last);
		model_rdt_fail_reads(faults[i], 0);
		CHECK_EQ(gained.value, 0);
		CHECK_GT(gained.enabled, 0);
		CHECK_EQ(gained.running, 0);

		/* The first good reading is only a baseline. */
		CHECK_EQ(event_delta(fd, &last).value, 0);
		model_rdt_traffic(30, 0);
		CHECK_EXACT(event_delta(fd, &last), 30);
		close(fd);
	}
	module_prove("rmid_readings_failed");
}

RDT_TEST(never_measured_is_not_zero, TAG)
{
	for (enum rdt_event event = OCCUPANCY; event <= LOCAL; event++) {
		struct reading reading;
		int fd;

		model_rdt_fail_reads(MODEL_RDT_UNAVAILABLE, FOR_EVER);
		fd = event_open(rdt_event(event), SELF, -1);
		for (int i = 0; i < 5; i++) {
			model_rdt_traffic(100, 0);
			sleep_ns(MS);
		}
		reading = event_read(fd);
		close(fd);
		model_rdt_fail_reads(MODEL_RDT_UNAVAILABLE, 0);
		CHECK_GT(reading.enabled, 0);
		CHECK_EQ(reading.running, 0);
	}
}

RDT_TEST(a_group_has_the_time_of_its_least_measured_member, TAG)
{
	struct perf_event_attr attr = disabled(sw_event(PERF_COUNT_SW_TASK_CLOCK));
	struct { uint64_t nr, enabled, running, values[2]; } group;
	int leader;

	attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			   PERF_FORMAT_TOTAL_TIME_RUNNING;
	leader = event_open(attr, SELF, -1);
	event_open(rdt_event(TOTAL), SELF, leader);
	model_rdt_fail_reads(MODEL_RDT_UNAVAILABLE, FOR_EVER);
	event_enable(leader);
	spin_for(GAP);
	CHECK_EQ(read(leader, &group, sizeof(group)), sizeof(group));
	model_rdt_fail_reads(MODEL_RDT_UNAVAILABLE, 0);
	CHECK_GT(group.enabled, 0);
	CHECK_EQ(group.running, 0);
}

RDT_TEST(a_passing_error_loses_nothing, TAG)
{
	int fd = event_open(rdt_event(TOTAL), SELF, -1);

	for (int i = 1; i <= 10; i++) {
		model_rdt_traffic(100, 0);
		model_rdt_fail_reads(MODEL_RDT_ERROR, 1);
		CHECK_EXACT(event_read(fd), 100 * i);
	}
	CHECK_EQ(module_stat("rmid_readings_failed"), 10);
}

RDT_TEST(a_silent_reset_is_not_a_wrap, TAG)
{
	int fd = event_open(rdt_event(TOTAL), SELF, -1);
	struct reading reading;

	model_rdt_traffic(MIB, 0);
	CHECK_EXACT(event_read(fd), MIB);
	model_rdt_zero_counters();
	reading = event_read(fd);
	CHECK_EQ(reading.value, MIB);
	CHECK_LT(reading.running, reading.enabled);
	model_rdt_traffic(5, 0);
	CHECK_EQ(event_count(fd), MIB + 5);
}

#define STORM_CGROUPS	12

static struct load storm_loads[STORM_CGROUPS];

static void run_storm_loads(void *done)
{
	run_loads(storm_loads, STORM_CGROUPS);
	*(_Atomic bool *)done = true;
}

RDT_TEST(random_faults_while_recycling_make_no_jump, TAG)
{
	_Atomic bool *done = shared_alloc(sizeof(*done));
	struct reading last[STORM_CGROUPS] = {};
	struct spread totals[STORM_CGROUPS];
	struct rng rng = { 1 };
	pid_t pid;

	for (int i = 0; i < STORM_CGROUPS; i++) {
		storm_loads[i] = (struct load){ cgroup_make("storm%d", i), i % 2, true, 100, 999 };
		totals[i] = spread_open(TOTAL, storm_loads[i].cgroup);
	}
	pid = spawn(run_storm_loads, done);
	while (!*done) {
		int i = rng_below(&rng, STORM_CGROUPS);
		struct reading now = spread_read(&totals[i]);

		CHECK_RANGE(now.value, last[i].value, load_bytes(&storm_loads[i], TOTAL));
		CHECK_LE(now.running, now.enabled);
		last[i] = now;
		model_rdt_fail_reads(faults[rng_below(&rng, 3)], rng_below(&rng, 6));
		sleep_ns(MS);
	}
	join(pid);
	model_rdt_fail_reads(MODEL_RDT_ERROR, 0);

	for (int i = 0; i < STORM_CGROUPS; i++) {
		struct reading end = spread_read(&totals[i]);
		uint64_t declared = load_bytes(&storm_loads[i], TOTAL);

		CHECK_GT(end.value, 0);
		check_loss_is_reported(end, declared, storm_loads[i].local);
	}
	module_prove("rmid_readings_failed");
}
