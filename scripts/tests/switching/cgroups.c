// SPDX-License-Identifier: GPL-2.0
/* Cgroup switches that keep counters running, for the same events or for like ones. */
#include "model.h"
#include "pair.h"
#include "resumed.h"

/* The two workers of a pair switch about twice a round. */
#define SWITCHES ROUNDS

/* The start of a list of events that is the same for every cgroup that opens it. */
static struct perf_event_attr common_list(void)
{
	return of_kind(user_instructions(), 0);
}

static void check_stat_at_least(const char *name, long least)
{
	context("%s", name);
	if (test_mode & LOADED)
		CHECK_GE(module_stat(name), least);
}

static void check_counted_all(int fd, long expected)
{
	CHECK_EQ(event_count(fd), expected);
	CHECK_EQ(share_of(event_read(fd)), 1);
}

/* The column COUNTER of the event's row in debugfs: its shared counter, or "-". */
static char *counter_of(int fd)
{
	char *row = text_field(file_read(MODULE_DEBUGFS "/events"), format("%lu", event_id(fd)));

	/* After the ID, ten more precede it. */
	for (int i = 0; i < 10; i++)
		strsep(&row, " ");
	return strsep(&row, " ");
}

static bool have_one_counter(int a, int b)
{
	CHECK(strcmp(counter_of(a), "-"));
	return !strcmp(counter_of(a), counter_of(b));
}

static bool has_shared(int fd)
{
	char *text = file_read(format("/proc/self/fdinfo/%d", fd));

	return strcmp(text_field(text, "rust_perf.shared"), "no");
}

TEST(like_events_resume, .proof = "cgroup_switches_fast")
{
	struct pair pair = pair_start();
	int singles[2], groups[2];

	for (int i = 0; i < 2; i++) {
		singles[i] = count_on(pair.cgroup[i]);
		groups[i] = group_open(common_list(), pair.cgroup[i], 3);
	}
	/* Unequal slices, so that a count charged to the wrong side shows. */
	worker_post(&pair.workers[0], SLICE, ROUNDS);
	worker_post(&pair.workers[1], SLICE - 2000, ROUNDS);
	for (int i = 0; i < 2; i++)
		worker_wait(&pair.workers[i]);
	for (int i = 0; i < 2; i++) {
		check_counted_all(singles[i], worker_cost(SLICE - 2000 * i, ROUNDS));
		check_counted_all(groups[i], worker_cost(SLICE - 2000 * i, ROUNDS));
		CHECK_RANGE(event_read(groups[i]).enabled, 0.97 * JOB, 1.2 * JOB);
	}
	check_resumed(2 * SWITCHES);
}

TEST(switch_that_resumes_all_writes_no_register, .modes = LOADED, .proof = "cgroup_switches_fast")
{
	struct pair pair = pair_start();
	uint64_t writes;

	count_on(pair.parent);
	for (int i = 0; i < 2; i++)
		group_open(common_list(), pair.cgroup[i], 3);
	writes = model_pmu_writes();
	workers_take_turns(pair.workers, 2, 1000, 2000);
	/* What is left is the few switches to and from this case and kernel threads. */
	if (resumes())
		CHECK_LE(model_pmu_writes() - writes, 1000);
	else
		CHECK_GE(model_pmu_writes() - writes, 3000);
	check_resumed(3000);
}

TEST(cpu_and_ancestor_events_stay_on, .proof = "groups_kept")
{
	struct pair pair = pair_start();
	int cpu = event_open(instructions(), on_cpu(0), -1);
	int parent = count_on(pair.parent), a = count_on(pair.cgroup[0]);
	struct reading last = event_read(cpu), gain;
	uint64_t start = now_ns();

	pair_run(&pair);
	gain = event_delta(cpu, &last);
	/* A full switch stops the clock of a CPU-wide event for its duration. */
	CHECK_NEAR(gain.enabled, now_ns() - start, test_mode & LOADED ? 50 * US : MS);
	CHECK_EQ(gain.running, gain.enabled);
	check_counted_all(parent, 2 * JOB);
	check_counted_all(a, JOB);
	check_stat_at_least("groups_kept", 2 * SWITCHES);
}

/* One chain's clock stops at the instant at which the other's starts. */
TEST(parent_time_is_the_sum_of_its_children, .modes = LOADED, .proof = "cgroup_switches_fast")
{
	struct pair pair = pair_start();
	int parent = count_on(pair.parent);
	int a = count_on(pair.cgroup[0]), b = count_on(pair.cgroup[1]);

	pair_run(&pair);
	CHECK_EQ(event_read(a).enabled + event_read(b).enabled, event_read(parent).enabled);
	check_resumed(SWITCHES);
}

TEST(events_that_differ_in_one_field_keep_their_counters, .proof = "cgroup_switches_fast")
{
	struct perf_event_attr variants[5];
	struct pair pair = pair_start();
	int a = count_on(pair.cgroup[0]);

	for (int i = 0; i < ARRAY_SIZE(variants); i++)
		variants[i] = user_instructions();
	variants[0].exclude_kernel = 0;
	variants[1].exclude_user = 1;
	variants[2].exclude_host = 1;
	variants[3].exclude_guest = 1;
	variants[4] = unlike(user_instructions());

	for (int i = 0; i < ARRAY_SIZE(variants); i++) {
		int b = event_open(variants[i], pair.cgroup[1], -1);

		context("variant %d", i);
		pair_run(&pair);
		CHECK_EQ(event_count(a), (i + 1) * JOB);
		if (i == 0)
			CHECK_RANGE(event_count(b), JOB + 100 * ROUNDS, 1.2 * JOB);
		else if (i == 1)
			CHECK_EQ(event_count(b), 0);
		else if (i >= 3)
			CHECK_EQ(event_count(b), JOB);
		if (test_mode == FAIR)
			CHECK(!have_one_counter(a, b));
		close(b);
	}
	if (test_mode == STOCK)
		CHECK_EQ(module_stat("groups_handed_over"), 0);
}

/* Every kind counts the same here, so only the module can tell who is on the wrong counter. */
TEST(members_that_differ_keep_their_counters, .proof = "cgroup_switches_fast")
{
	struct pair pair = pair_start();

	for (int odd = 0; odd < 3; odd++) {
		int fds[2][3];

		context("member %d", odd);
		for (int i = 0; i < 2; i++) {
			for (int m = 0; m < 3; m++) {
				int kind = i && m == odd ? 3 : m;

				fds[i][m] = event_open(of_kind(user_instructions(), kind),
						       pair.cgroup[i], m ? fds[i][0] : -1);
			}
		}
		pair_run(&pair);
		for (int m = 0; test_mode == FAIR && m < 3; m++)
			CHECK_EQ(have_one_counter(fds[0][m], fds[1][m]), m != odd);
		for (int i = 0; i < 2; i++) {
			for (int m = 0; m < 3; m++)
				check_counted_all(fds[i][m], JOB);
			events_close(fds[i], 3);
		}
	}
	if (test_mode == STOCK)
		CHECK_EQ(module_stat("groups_handed_over"), 0);
}

/* The twins come in opposite orders, and one event is there twice. */
TEST(twins_find_each_other, .proof = "cgroup_switches_fast")
{
	static const int kinds[2][4] = { { 0, 1, 2, 0 }, { 2, 1, 0, 0 } };
	struct pair pair = pair_start();
	int fds[2][4];

	for (int i = 0; i < 2; i++)
		for (int e = 0; e < 4; e++)
			fds[i][e] = event_open(of_kind(user_instructions(), kinds[i][e]),
					       pair.cgroup[i], -1);
	pair_run(&pair);
	for (int i = 0; i < 2; i++)
		for (int e = 0; e < 4; e++)
			check_counted_all(fds[i][e], JOB);
	check_resumed(4 * SWITCHES);
}

/* There are six kinds, for which every PMU has room. */
TEST(only_some_events_match, .proof = "cgroup_switches_fast")
{
	struct pair pair = pair_start();
	int a_group = group_open(common_list(), pair.cgroup[0], 2);
	int a_single = count_on(pair.cgroup[0]), b_single = count_on(pair.cgroup[1]);
	int b_group = group_open(common_list(), pair.cgroup[1], 4);
	int a_cycles = event_open(hw_event(PERF_COUNT_HW_CPU_CYCLES), pair.cgroup[0], -1);

	pair_run(&pair);
	check_counted_all(a_group, JOB);
	check_counted_all(a_single, JOB);
	check_counted_all(b_single, JOB);
	check_counted_all(b_group, JOB);
	CHECK_RANGE(event_count(a_cycles), JOB, 1.2 * JOB);
	check_resumed(SWITCHES);
}

TEST(disabled_member_gets_no_counter, .proof = "cgroup_switches_fast")
{
	struct pair pair = pair_start();
	int members[2];

	for (int i = 0; i < 2; i++)
		members[i] = event_open(common_list(), pair.cgroup[i], count_on(pair.cgroup[i]));
	pair_run(&pair);
	event_disable(members[0]);
	pair_run(&pair);
	event_enable(members[0]);
	event_disable(members[1]);
	pair_run(&pair);
	check_counted_all(members[0], 2 * JOB);
	check_counted_all(members[1], 2 * JOB);
	check_resumed(SWITCHES);
}

TEST(multiplexing_cgroups_follow_each_other, .proof = "rotations")
{
	struct pair pair = pair_start();
	int fds[2][10];

	for (int i = 0; i < 2; i++)
		events_open(fds[i], 10, common_list(), pair.cgroup[i]);
	workers_take_turns(pair.workers, 2, SLICE, 4 * ROUNDS);
	for (int i = 0; i < 2; i++)
		CHECK_EQ(rotated_total(fds[i], 10),
			 general_counters() * worker_cost(SLICE, 4 * ROUNDS));
	if (test_mode == FAIR) {
		/* A group that does not resume subscribes. Most switches start no counter. */
		CHECK_GT(module_stat("groups_handed_over"), 0);
		CHECK_GE(module_stat("groups_handed_over") + module_stat("groups_shared"),
			 4 * SWITCHES * general_counters());
		CHECK_LE(module_stat("counters_started"), 4 * SWITCHES * general_counters());
		check_stat_at_least("cgroup_switches_followed", 4 * SWITCHES);
	} else {
		check_stat_at_least("cgroup_full_multiplexing", SWITCHES);
	}
}

TEST(unlike_cgroups_multiplex_without_loss, .proof = "rotations")
{
	struct pair pair = pair_start();
	int fds[2][10];

	for (int i = 0; i < 2; i++)
		events_open(fds[i], 10, unlike(user_instructions()), pair.cgroup[i]);
	workers_take_turns(pair.workers, 2, SLICE, 4 * ROUNDS);
	for (int i = 0; i < 2; i++)
		CHECK_EQ(rotated_total(fds[i], 10),
			 general_counters() * worker_cost(SLICE, 4 * ROUNDS));
	for (int e = 0; (test_mode & LOADED) && e < 10; e++)
		CHECK(!has_shared(fds[0][e]) && !has_shared(fds[1][e]));
	if (test_mode == STOCK)
		CHECK_EQ(module_stat("groups_handed_over"), 0);
}

TEST(group_known_not_to_fit_is_not_retried, .modes = FAIR, .proof = "groups_skipped")
{
	struct pair pair = pair_start();
	int single;

	set_mux_interval(100);
	occupy_counters(1);
	group_open(unlike(user_instructions()), pair.cgroup[0], general_counters());
	single = count_unlike(pair.cgroup[0]);
	pair_run(&pair);
	check_counted_all(single, JOB);
	CHECK_LE(module_stat("groups_failed"), SWITCHES / 10);
}

TEST(pinned_group_arrives_at_a_full_pmu)
{
	struct pair pair = pair_start();
	int free = general_counters() - 1, parent[CROWD], a = count_unlike(pair.cgroup[0]), b;

	events_open(parent, free, unlike(user_instructions()), pair.parent);
	pair_run(&pair);
	b = group_open(pinned(unlike(user_instructions())), pair.cgroup[1], 4);
	pair_run(&pair);
	check_counted_all(b, JOB);
	check_counted_all(a, 2 * JOB);
	/* Under b, the pinned group leaves the parent all but four of the counters. */
	CHECK_EQ(events_total(parent, free), (3 * free + general_counters() - 4) * JOB);
}

/* Under a, the big CPU-wide group makes way for the small one. Neither has a cgroup, or a twin. */
TEST(cpu_groups_trade_places_at_a_cgroup_switch, .modes = FAIR, .proof = "cgroup_switches_fast")
{
	struct pair pair = pair_start();
	int a = event_open(pinned(unlike(user_instructions())), pair.cgroup[0], -1);
	int big = group_open(unlike(user_instructions()), on_cpu(0), general_counters());
	int small = count_unlike(on_cpu(0));

	pair_run(&pair);
	check_counted_all(a, JOB);
	CHECK_GT(event_count(big), 0);
	CHECK_GE(event_count(small), JOB);
	CHECK_EQ(module_stat("groups_handed_over"), 0);
}

TEST(cgroup_events_displace_task_events, .proof = "cgroup_switches")
{
	struct pair pair = pair_start();
	int tasks[2], cgroups[2];

	for (int i = 0; i < 2; i++) {
		tasks[i] = group_open(unlike(user_instructions()), pair.task[i], 3);
		cgroups[i] = group_open(unlike(user_instructions()), pair.cgroup[i],
					general_counters() - 3 + i);
	}
	pair_run(&pair);
	check_counted_all(cgroups[0], JOB);
	check_counted_all(cgroups[1], JOB);
	check_counted_all(tasks[0], JOB);
	CHECK_EQ(event_count(tasks[1]), 0);
}

TEST(exclusive_group_takes_the_full_switch, .proof = "cgroup_full_exclusive")
{
	struct pair pair = pair_start();
	int parent = count_on(pair.parent), a = count_on(pair.cgroup[0]);
	int b = event_open(pinned(exclusive(user_instructions())), pair.cgroup[1], -1);

	pair_run(&pair);
	check_counted_all(a, JOB);
	check_counted_all(b, JOB);
	CHECK_EQ(event_count(parent), JOB);
}

TEST(sampling_events_keep_their_own_periods, .proof = "cgroup_switches_fast")
{
	struct perf_event_attr attr = user_instructions();
	struct pair pair = pair_start();
	struct ring rings[2];
	int fds[2];

	attr.sample_period = 777777;
	attr.sample_type = PERF_SAMPLE_TID;
	for (int i = 0; i < 2; i++) {
		fds[i] = event_open(attr, pair.cgroup[i], -1);
		rings[i] = ring_map(fds[i], 1);
	}
	pair_run(&pair);
	for (int i = 0; i < 2; i++) {
		struct perf_event_header *record;
		long samples = 0;

		for (; (record = ring_next(&rings[i])); samples++)
			CHECK_EQ(*(pid_t *)(record + 1), pair.workers[i].pid);
		CHECK_EQ(samples, JOB / attr.sample_period);
		check_counted_all(fds[i], JOB);
	}
	if (test_mode & LOADED)
		CHECK_EQ(module_stat("groups_handed_over") + module_stat("groups_shared"), 0);
}

/* A counter of 32 bits wraps several times, now under one cgroup and now under the other. */
TEST(counter_wraps_between_switches, .proof = "cgroup_switches_fast")
{
	struct pair pair = pair_start();
	int a = count_on(pair.cgroup[0]), b = count_on(pair.cgroup[1]);

	workers_take_turns(pair.workers, 2, 2 * MS, 1300);
	check_counted_all(a, worker_cost(2 * MS, 1300));
	check_counted_all(b, worker_cost(2 * MS, 1300));
	check_resumed(1300);
}

/* The workers do little but switch, so the samples fall all over the switch. */
TEST(nmi_lands_in_a_switch, .proof = "cgroup_switches_fast")
{
	struct perf_event_attr attr = pinned(instructions());
	struct pair pair = pair_start();
	int sampler, fds[2];
	struct ring ring;
	long periods;

	attr.sample_period = 20011;
	sampler = event_open(attr, on_cpu(0), -1);
	ring = ring_map(sampler, 64);
	for (int i = 0; i < 2; i++)
		fds[i] = group_open(common_list(), pair.cgroup[i], 3);
	workers_take_turns(pair.workers, 2, 100, 8000);
	event_disable(sampler);
	for (int i = 0; i < 2; i++)
		check_counted_all(fds[i], worker_cost(100, 8000));
	periods = event_count(sampler) / attr.sample_period;
	CHECK_GE(periods, 500);
	CHECK_RANGE(ring_count(&ring, PERF_RECORD_SAMPLE), 0.99 * periods, periods);
	check_resumed(8000);
}

/* The cgroups' events are like some of the CPU's, with which they compete. */
TEST(cpu_and_cgroup_events_take_turns, .proof = "rotations", .params = "sharing=off")
{
	struct pair pair = pair_start();
	int fds[8 + 5 + 3];

	events_open(fds, 8, common_list(), on_cpu(0));
	events_open(fds + 8, 5, common_list(), pair.cgroup[0]);
	events_open(fds + 13, 3, common_list(), pair.cgroup[1]);
	workers_take_turns(pair.workers, 2, SLICE, 4 * ROUNDS);
	CHECK_NEAR(rotated_total(fds, ARRAY_SIZE(fds)),
		   general_counters() * 2 * worker_cost(SLICE, 4 * ROUNDS), SLICE);
	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		struct reading reading = event_read(fds[i]);

		CHECK_RANGE(reading.value, 0.8 * reading.running, reading.running);
	}
}

/* The same events. The CPU's have every kind, and a cgroup's count whenever their kind does. */
TEST(cpu_and_cgroup_events_share_counters, .modes = FAIR, .proof = "groups_shared")
{
	struct pair pair = pair_start();
	int cpu[8], a[5], b[3];

	events_open(cpu, 8, common_list(), on_cpu(0));
	events_open(a, 5, common_list(), pair.cgroup[0]);
	events_open(b, 3, common_list(), pair.cgroup[1]);
	workers_take_turns(pair.workers, 2, SLICE, 4 * ROUNDS);
	CHECK_NEAR(rotated_total(cpu, 8),
		   general_counters() * 2 * worker_cost(SLICE, 4 * ROUNDS), SLICE);
	for (int i = 0; i < 3; i++)
		CHECK_NEAR(event_count(a[i]) + event_count(b[i]), event_count(cpu[i]), SLICE);
	for (int i = 0; i < 5; i++) {
		struct reading reading = event_read(a[i]);

		CHECK_GT(reading.value, 0);
		CHECK_RANGE(reading.value, 0.8 * reading.running, reading.running);
	}
}
