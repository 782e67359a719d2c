// SPDX-License-Identifier: GPL-2.0
/* Who shares a counter with whom, and for how much of the time each counts. */
#include "sharing.h"

#ifdef __aarch64__
#define RAW_INSTRUCTIONS	0x08
#else
#define RAW_INSTRUCTIONS	0xc0
#endif

#define AGENTS		3
#define LEVELS		4

TEST(every_event_runs_if_the_kinds_fit, SHARED)
{
	struct tenant tenant = tenant_start("pod/container", 0);
	struct tenant other = tenant_start("other", 0);
	struct target levels[LEVELS] = {
		on_cpu(0), in_cgroup(cgroup_make("pod"), 0), tenant.cgroup, tenant.task
	};
	int fds[LEVELS][AGENTS][MAX_KINDS], kinds = general_counters();

	for (int level = 0; level < LEVELS; level++) {
		for (int kind = 0; kind < kinds; kind++) {
			int *leader = &fds[level][0][0];

			fds[level][0][kind] = event_open(user_kind(kind), levels[level],
							 kind ? *leader : -1);
		}
		for (int agent = 1; agent < AGENTS; agent++)
			events_open(fds[level][agent], kinds, user_kind(0), levels[level]);
	}
	workers_take_turns((struct worker []){ tenant.worker, other.worker }, 2, WORK, 50);

	for (int agent = 0; agent < AGENTS; agent++) {
		for (int kind = 0; kind < kinds; kind++) {
			struct reading machine = event_read(fds[0][agent][kind]);

			CHECK_GT(machine.value, 2 * worker_cost(WORK, 50));
			CHECK_EQ(machine.running, machine.enabled);
		}
		for (int level = 1; level < LEVELS; level++)
			check_exact_at(HERE, fds[level][agent], kinds, worker_cost(WORK, 50));
	}
	CHECK_EQ(module_stat("counters_started"), kinds);
}

TEST(kinds_take_turns_with_all_their_events, SHARED)
{
	struct tenant tenant = tenant_start("home", 0);
	int fds[AGENTS][MAX_KINDS], kinds = 2 * general_counters();
	const long work = 100 * MS;

	set_mux_interval(1);
	for (int agent = 0; agent < AGENTS; agent++)
		events_open(fds[agent], kinds, user_kind(0), agent ? tenant.cgroup : tenant.task);
	worker_spin(&tenant.worker, work);

	for (int agent = 0; agent < AGENTS; agent++) {
		context("agent %d", agent);
		for (int kind = 0; kind < kinds; kind++) {
			CHECK_NEAR(share_of(event_read(fds[agent][kind])), 0.5, 0.05);
			CHECK_EQ(event_count(fds[agent][kind]), event_count(fds[0][kind]));
		}
		CHECK_EQ(events_total(fds[agent], kinds),
			 general_counters() * worker_cost(work, 1));
	}
}

TEST(names_and_read_formats_do_not_matter, SHARED)
{
	struct perf_event_attr raw = user_instructions(), bare = user_instructions();
	struct tenant tenant = tenant_start("home", 0);
	uint64_t value_and_id[2];
	int fds[3];

	raw.type = PERF_TYPE_RAW;
	raw.config = RAW_INSTRUCTIONS;
	bare.read_format = PERF_FORMAT_ID;
	fds[0] = event_open(user_instructions(), tenant.task, -1);
	fds[1] = event_open(raw, tenant.cgroup, -1);
	fds[2] = event_open(bare, tenant.cgroup, -1);
	worker_spin(&tenant.worker, WORK);

	CHECK_EQ(module_stat("counters_started"), 1);
	check_exact_at(HERE, fds, 2, JOB);
	SYS(read(fds[2], value_and_id, sizeof(value_and_id)));
	CHECK_EQ(value_and_id[0], JOB);
}

TEST(exclude_bits_matter, STARTED)
{
	struct perf_event_attr attrs[] = { user_kind(0), user_kind(0), user_kind(0), user_kind(0) };
	struct tenant tenant = tenant_start("home", 0);
	int fds[ARRAY_SIZE(attrs)];

	attrs[1].exclude_guest = 1;
	attrs[2].exclude_kernel = 0;
	attrs[3].exclude_kernel = 0;
	attrs[3].exclude_user = 1;
	for (int i = 0; i < ARRAY_SIZE(attrs); i++)
		fds[i] = event_open(attrs[i], tenant.task, -1);
	worker_spin(&tenant.worker, WORK);

	CHECK_EQ(module_stat("counters_started"), ARRAY_SIZE(attrs));
	for (int i = 0; i < ARRAY_SIZE(attrs); i++)
		CHECK(!is_shared(fds[i]));
	check_exact_at(HERE, fds, 2, JOB);
	CHECK_GT(event_count(fds[2]), JOB);
	CHECK_RANGE(event_count(fds[3]), 1, WORK / 2);
}

static void count_as_nobody(void *unused)
{
	struct worker worker;
	int fds[MAX_KINDS];

	become_user(65534);
	worker = worker_start(NULL, 0);
	events_open(fds, general_counters(), user_kind(0), on_task(worker.pid, -1));
	worker_spin(&worker, WORK);
	check_exact_at(HERE, fds, general_counters(), JOB);
	CHECK(is_shared(fds[0]));
	worker_stop(&worker);
}

TEST(user_shares_with_root_who_fills_the_pmu, SHARED)
{
	int fds[MAX_KINDS];

	events_open(fds, general_counters(), pinned(user_kind(0)), on_cpu(0));
	join(spawn(count_as_nobody, NULL));
	CHECK_EQ(module_stat("counters_started"), general_counters());
}

TEST(copies_do_not_crowd_out_a_sampler, SHARED)
{
	struct tenant tenant = tenant_start("home", 0);
	int machine[COPIES], fds[COPIES], sampler;
	struct ring ring;

	copies_open(machine, COPIES, user_kind(0), on_cpu(0));
	copies_open(fds, COPIES, user_kind(0), tenant.cgroup);
	sampler = event_open(sampling(user_kind(0), WORK), tenant.task, -1);
	ring = ring_map(sampler, 1);
	worker_spin(&tenant.worker, 100 * WORK);

	CHECK_EQ(ring_count(&ring, PERF_RECORD_SAMPLE), 100);
	CHECK_EXACT(sampler, worker_cost(100 * WORK, 1));
	CHECK_ALL_EXACT(fds, worker_cost(100 * WORK, 1));
	CHECK(!is_shared(sampler));
}

/*
 * A counter of its own is stopped for a part of each switch, and a shared one
 * runs on. So a subscriber gains a part of each: under 1,000 instructions.
 */
TEST(kernel_mode_is_off_by_less_than_a_switch, .modes = MANUAL)
{
	const long rounds = 200, bound_per_round = 2000;
	struct tenant tenant = tenant_start("home", 0), other = tenant_start("other", 0);
	struct worker both[] = { tenant.worker, other.worker };
	struct target targets[] = { tenant.task, tenant.cgroup };
	uint64_t counts[2][ARRAY_SIZE(targets)];

	for (int loaded = 0; loaded < 2; loaded++) {
		if (loaded)
			module_load("policy=fair");
		for (int i = 0; i < ARRAY_SIZE(targets); i++) {
			int fd = event_open(of_kind(instructions(), 0), targets[i], -1);

			workers_take_turns(both, 2, WORK / 10, rounds);
			counts[loaded][i] = event_count(fd);
			close(fd);
		}
	}
	for (int i = 0; i < ARRAY_SIZE(targets); i++) {
		note("%s: %+ld a round", i ? "cgroup" : "task",
		     (long)(counts[1][i] - counts[0][i]) / rounds);
		CHECK_GT(counts[1][i], worker_cost(WORK / 10, rounds));
		CHECK_NEAR(counts[1][i], counts[0][i], rounds * bound_per_round);
	}
	module_prove("groups_shared");
}

/* Unshared, the two large groups are first and second in one turn of three, which leaves two. */
TEST(task_that_keeps_sleeping_gets_its_turns_beside_groups_that_fit_only_shared, SHARED)
{
	int size = general_counters() - 2, task;
	char *home = cgroup_make("pod");

	cgroup_join(home, 0);
	set_mux_interval(4);
	for (int group = 0; group < 3; group++) {
		int first = group < 2 ? 0 : size, end = group < 2 ? size : size + 2;
		int leader = event_open(user_kind(first), in_cgroup(home, 0), -1);

		for (int kind = first + 1; kind < end; kind++)
			event_open(user_kind(kind), in_cgroup(home, 0), leader);
	}
	task = event_open(user_kind(size + 2), SELF, -1);
	for (int i = 0; i < 6000; i++) {
		spin(100 * US);
		sleep_ns(300 * US);
	}
	/* C gives about 0.3. So few ticks find the task that a run varies by some hundredths. */
	CHECK_GT(share_of(event_read(task)), 0.2);
}

/* Unshared, the two groups take turns, and each leaves the task two counters. */
TEST(groups_that_fit_only_shared_leave_a_task_its_counters, SHARED)
{
	struct tenant tenant = tenant_start("pod", 0);
	int size = general_counters() - 2, leaders[2], task;
	struct reading reading;

	for (int group = 0; group < 2; group++) {
		leaders[group] = event_open(user_kind(2 * group), on_cpu(0), -1);
		for (int member = 1; member < size; member++)
			event_open(user_kind(2 * group + member), on_cpu(0), leaders[group]);
	}
	task = event_open(user_kind(size + 2), tenant.task, -1);
	worker_spin(&tenant.worker, 200 * MS);

	reading = event_read(task);
	CHECK_GT(reading.running, reading.enabled * 97 / 100);
	for (int group = 0; group < 2; group++) {
		reading = event_read(leaders[group]);
		CHECK_GT(reading.running, reading.enabled * 47 / 100);
	}
}
