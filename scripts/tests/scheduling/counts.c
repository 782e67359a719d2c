// SPDX-License-Identifier: GPL-2.0
/* Exact counts for tasks, CPUs and cgroups. */
#include "pair.h"

/* Every other exact case trusts worker_cost(), so pin it to the loop itself. */
TEST(loop_has_known_length)
{
	struct worker worker = worker_start(NULL, 0);
	int fd = count_on(on_task(worker.pid, -1));
	struct reading last = {};

	CHECK_RANGE(worker_cost(0, 1), 64, 400);
	for (long count = 2; count < 100 * MS; count *= 7) {
		worker_spin(&worker, count);
		CHECK_EQ(event_delta(fd, &last).value, count + worker_cost(0, 1));
	}
}

TEST(task_counts_only_itself)
{
	struct pair pair = pair_start();
	int a = count_on(pair.task[0]), b = count_on(pair.task[1]);
	int a_here = count_on(on_task(pair.workers[0].pid, 0));

	pair_run(&pair);
	worker_spin(&pair.workers[1], MS);
	CHECK_EQ(event_count(a), JOB);
	CHECK_EQ(event_count(a_here), JOB);
	CHECK_EQ(event_count(b), JOB + worker_cost(MS, 1));
	CHECK_EQ(share_of(event_read(a)), 1);
}

TEST(cpu_and_root_cgroup_count_every_task)
{
	struct pair pair = pair_start();
	struct perf_event_attr attr = disabled(user_instructions());
	int cpu = event_open(attr, on_cpu(0), -1);
	int root = event_open(attr, in_cgroup(CGROUP_ROOT, 0), -1);
	int self = event_open(attr, SELF, -1);

	/* Lets whatever carries the output finish, so that nothing else runs. */
	sleep_ns(100 * MS);
	events_enable_all();
	pair_run(&pair);
	events_disable_all();
	CHECK_EQ(event_count(cpu), 2 * JOB + event_count(self));
	CHECK_EQ(event_count(root), event_count(cpu));
}

TEST(nested_cgroups_sum_their_children, .proof = "cgroup_cache_hits")
{
	/* n/p has no event of its own, so the walk has a gap to cross. */
	static const char *const homes[] = { "n/p/q/x", "n/p/q/y", "n/p", "n/r", "n", "other" };
	static const struct {
		const char *cgroup;
		int workers;
	} watched[] = {
		{ "n/p/q/x", 1 }, { "n/p/q/y", 1 }, { "n/p/q", 2 }, { "n/r", 1 },
		{ "n", 5 }, { "other", 1 }, { "n/p/q/x/empty", 0 },
	};
	struct worker workers[ARRAY_SIZE(homes)];
	int fds[ARRAY_SIZE(watched)];

	for (int i = 0; i < ARRAY_SIZE(homes); i++)
		workers[i] = worker_start(cgroup_make("%s", homes[i]), 0);
	for (int i = 0; i < ARRAY_SIZE(watched); i++)
		fds[i] = count_on(in_cgroup(cgroup_make("%s", watched[i].cgroup), 0));
	workers_take_turns(workers, ARRAY_SIZE(workers), SLICE, ROUNDS);

	for (int i = 0; i < ARRAY_SIZE(watched); i++) {
		struct reading reading = event_read(fds[i]);

		context("%s", watched[i].cgroup);
		CHECK_EQ(reading.value, watched[i].workers * JOB);
		CHECK_EQ(reading.running, reading.enabled);
		/* Its clock runs with its tasks, whose switches cost under a fifth more. */
		CHECK_RANGE(reading.enabled, reading.value, 1.2 * reading.value);
	}
}

TEST(deep_cgroup_chain_counts_at_every_level, .proof = "cgroup_cache_hits")
{
	int hardware[CROWD], software[CROWD];
	struct worker workers[2];
	char *name = "deep";

	set_mux_interval(1);
	workers[1] = worker_start(NULL, 0);
	for (int level = 1; level < CROWD; level++)
		name = format("%s/d", name);
	workers[0] = worker_start(cgroup_make("%s", name), 0);
	for (int level = 0; level < CROWD; level++) {
		struct target target = in_cgroup(cgroup_make("%.*s", 4 + 2 * level, name), 0);

		hardware[level] = count_unlike(target);
		software[level] = event_open(sw_event(PERF_COUNT_SW_CONTEXT_SWITCHES), target, -1);
	}
	workers_take_turns(workers, 2, SLICE, 4 * ROUNDS);
	/* Turns in step with the timer could hide the cgroup from most of C's rotations. */
	worker_spin(&workers[0], CROWD * MS);

	CHECK_EQ(rotated_total(hardware, CROWD),
		 general_counters() * (worker_cost(SLICE, 4 * ROUNDS) + worker_cost(CROWD * MS, 1)));
	for (int level = 0; level < CROWD; level++) {
		context("level %d", level);
		CHECK_GT(event_count(software[level]), 0);
		CHECK_EQ(event_count(software[level]), event_count(software[0]));
	}
}

TEST(task_moves_among_many_cgroups, .proof = "cgroup_cache_hits")
{
	struct worker worker = worker_start(NULL, 0);
	int fds[100];

	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = count_on(in_cgroup(cgroup_make("%d", i), 0));
	for (int i = 0; i < ARRAY_SIZE(fds); i += 3) {
		cgroup_join(cgroup_make("%d", i), worker.pid);
		worker_spin(&worker, 1000 * i);
	}
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		CHECK_EQ(event_count(fds[i]), i % 3 ? 0 : worker_cost(1000 * i, 1));
}

TEST(running_task_changes_cgroup, .proof = "cgroup_cache_hits")
{
	const char *paths[2] = { cgroup_make("a"), cgroup_make("b") };
	struct perf_event_attr attr = disabled(user_instructions());
	int self = event_open(attr, SELF, -1), fds[2];

	cgroup_join(paths[0], 0);
	for (int i = 0; i < 2; i++)
		fds[i] = event_open(attr, in_cgroup(paths[i], 0), -1);
	events_enable_all();
	for (int i = 0; i < 10; i++) {
		cgroup_join(paths[i % 2], 0);
		spin(MS);
	}
	events_disable_all();
	CHECK_EQ(events_total(fds, 2), event_count(self));
	CHECK_NEAR(event_count(fds[0]), 5 * MS, 100000);
}

TEST(removed_cgroup_keeps_its_count)
{
	struct pair pair = pair_start();
	int old = count_on(pair.cgroup[0]), parent = count_on(pair.parent), new;
	char *path = cgroup_make("top/a");

	pair_run(&pair);
	cgroup_join(cgroup_make("top"), pair.workers[0].pid);
	SYS(rmdir(path));
	new = count_on(in_cgroup(cgroup_make("top/a"), 0));
	cgroup_join(path, pair.workers[0].pid);
	pair_run(&pair);
	CHECK_EQ(event_count(old), JOB);
	close(old);
	pair_run(&pair);
	CHECK_EQ(event_count(new), 2 * JOB);
	CHECK_EQ(event_count(parent), 6 * JOB);
}

/* With single events the PMU is always full: each instruction is counted once a counter. */
static void check_multiplexing(struct pair *pair, struct target first, struct target second)
{
	int fds[12];

	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = count_unlike(i % 2 ? second : first);
	for (int i = 0; i < 3; i++) {
		worker_post(&pair->workers[0], SLICE, ROUNDS);
		worker_wait(&pair->workers[0]);
	}
	CHECK_EQ(events_total(fds, ARRAY_SIZE(fds)), general_counters() * 3 * JOB);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		CHECK_NEAR(share_of(event_read(fds[i])), general_counters() / 12.0, 0.1);
}

TEST(task_events_multiplex_without_loss, .proof = "rotations")
{
	struct pair pair = pair_start();

	check_multiplexing(&pair, pair.task[0], on_task(pair.workers[0].pid, 0));
}

TEST(cgroup_events_multiplex_without_loss, .proof = "rotations")
{
	struct pair pair = pair_start();

	check_multiplexing(&pair, pair.cgroup[0], pair.parent);
}

TEST(disabled_events_count_nothing)
{
	struct pair pair = pair_start();
	int fds[CROWD], last;

	events_open(fds, CROWD, disabled(unlike(user_instructions())), pair.cgroup[0]);
	last = count_unlike(pair.cgroup[0]);
	pair_run(&pair);
	event_enable(fds[7]);
	pair_run(&pair);
	event_disable(last);
	pair_run(&pair);
	CHECK_EQ(event_count(last), 2 * JOB);
	CHECK_EQ(event_count(fds[7]), 2 * JOB);
	CHECK_EQ(events_total(fds, CROWD), 2 * JOB);
}

/* A context that is switched in with every group off must rotate once they are on. */
TEST(events_enabled_while_running_rotate, .proof = "rotations")
{
	int fds[12];

	set_mux_interval(1);
	events_open(fds, ARRAY_SIZE(fds), disabled(unlike(instructions())), SELF);
	run_realtime();
	sleep_ns(MS);
	events_enable_all();
	spin_for(60 * MS);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		CHECK_NEAR(share_of(event_read(fds[i])), general_counters() / 12.0, 0.1);
}
