// SPDX-License-Identifier: GPL-2.0
/* The times of children, cgroups and mapped events; a cgroup's priority over clones. */
#include <sched.h>

#include "pair.h"

#define WORK		(5 * MS)

/* With an event that is not inherited, parent and child never swap their contexts. */
static void keep_own_context(void)
{
	event_open(sw_event(PERF_COUNT_SW_DUMMY), SELF, -1);
}

static void work_briefly(void *unused)
{
	spin_for(200 * US);
}

static void run_children(void *gate)
{
	char go;

	SYS(read(*(int *)gate, &go, 1));
	for (int i = 0; i < 30; i++)
		join(spawn(work_briefly, NULL));
}

/* "perf: Give the parent a child's final count and times" */
TEST(children_that_exit_give_all_their_enabled_time, .proof = "contexts_inherited")
{
	int gate[2], fds[CROWD], always;
	struct target parent;

	SYS(pipe(gate));
	parent = on_task(spawn(run_children, &gate[0]), -1);
	sleep_ns(10 * MS);
	always = event_open(inherited(pinned(instructions())), parent, -1);
	events_open(fds, CROWD, inherited(unlike(instructions())), parent);
	SYS(write(gate[1], "", 1));
	join(parent.pid);
	CHECK_GE(event_read(always).running, 30 * 200 * US);
	for (int i = 0; i < CROWD; i++) {
		context("event %d", i);
		CHECK_NEAR((double)event_read(fds[i]).enabled / event_read(always).running, 1, 0.001);
	}
}

static void work_and_exec(void *unused)
{
	spin(WORK);
	spin_for(WORK);
	SYS(execlp("sleep", "sleep", "0", NULL));
}

/* The same patch. */
TEST(child_that_execs_gives_the_count_and_time_of_removed_events, .proof = "contexts_inherited")
{
	struct perf_event_attr attr = inherited(user_instructions());
	struct reading last[CROWD], before, counted;
	int fds[CROWD], always;

	set_mux_interval(1000);
	run_realtime();
	keep_own_context();
	attr.remove_on_exec = 1;
	always = event_open(pinned(attr), SELF, -1);
	events_open(fds, CROWD, unlike(attr), SELF);
	for (int i = 0; i < CROWD; i++)
		last[i] = event_read(fds[i]);
	before = event_read(always);
	join(spawn(work_and_exec, NULL));

	counted = event_delta(always, &before);
	CHECK_GE(counted.value, WORK);
	CHECK_GE(counted.running, WORK);
	CHECK_EQ(counted.enabled, counted.running);
	for (int i = 0; i < CROWD; i++) {
		context("event %d", i);
		/* They are removed one after the other. */
		CHECK_NEAR((double)event_delta(fds[i], &last[i]).enabled / counted.enabled, 1, 0.05);
	}
}

static void check_first_event(const char *path, bool by_enable)
{
	struct target target = in_cgroup(path, 0);
	struct reading reading;
	uint64_t start;
	int fd;

	sleep_ns(100 * MS);
	start = now_ns();
	fd = event_open(by_enable ? disabled(instructions()) : instructions(), target, -1);
	if (by_enable)
		event_enable(fd);
	spin_for(WORK);
	sleep_ns(MS);
	spin_for(WORK);
	reading = event_read(fd);
	context("%s, %s", path, by_enable ? "enabled later" : "opened enabled");
	CHECK_RANGE(reading.enabled, 2 * WORK, now_ns() - start);
	/* Taking a task's events off advances the cgroup's clock before its event is on. */
	CHECK_RANGE(reading.running, reading.enabled - 10 * US, reading.enabled);
	close(fd);
}

/*
 * "perf: Start and stop the cgroup clocks with a CPU's cgroup events"
 *
 * A context that is already active updates those clocks, started or not.
 */
static void check_first_events_beside(struct target other)
{
	run_realtime();
	count_on(other);
	for (int by_enable = 0; by_enable < 2; by_enable++) {
		cgroup_join(cgroup_make("own%d", by_enable), 0);
		check_first_event(cgroup_make("own%d", by_enable), by_enable);
		cgroup_join(cgroup_make("above%d/leaf", by_enable), 0);
		check_first_event(cgroup_make("above%d", by_enable), by_enable);
	}
}

TEST(first_cgroup_event_starts_at_zero_beside_a_cpu_event)
{
	check_first_events_beside(on_cpu(0));
}

TEST(first_cgroup_event_starts_at_zero_beside_a_task_event)
{
	check_first_events_beside(SELF);
}

static void check_watched_again(const char *home, const char *watched)
{
	struct target target = in_cgroup(watched, 0);
	int fd;

	cgroup_join(home, 0);
	fd = count_on(target);
	sleep_ns(MS);
	spin_for(MS);
	CHECK_GE(event_read(fd).enabled, MS);
	close(fd);
	cgroup_join(CGROUP_ROOT, 0);

	fd = count_on(target);
	for (int i = 0; i < 2; i++) {
		spin_for(WORK);
		context("%s", watched);
		CHECK_EQ(event_read(fd).enabled, 0);
		sleep_ns(WORK);
	}
	close(fd);
}

/* The same patch. The clock was running when the CPU's last cgroup event was closed. */
TEST(idle_cgroup_that_is_watched_again_gains_no_time)
{
	run_realtime();
	for (int beside_cpu_event = 0; beside_cpu_event < 2; beside_cpu_event++) {
		char *top = cgroup_make("top%d", beside_cpu_event);
		char *leaf = cgroup_make("top%d/leaf", beside_cpu_event);

		if (beside_cpu_event)
			count_on(on_cpu(0));
		check_watched_again(leaf, leaf);
		check_watched_again(leaf, top);
	}
}

static void take_turns(void *gate)
{
	char go;

	SYS(read(*(int *)gate, &go, 1));
	for (int i = 0; i < ROUNDS; i++) {
		spin_for(SLICE);
		sched_yield();
	}
}

/* "perf: Do not swap cloned contexts across a cgroup switch" */
static void check_priority_over_clones(struct perf_event_attr attr)
{
	int count = general_counters(), own[count], watching[count];
	char *const homes[] = { cgroup_make("unwatched"), cgroup_make("watched") };
	pid_t children[2];
	int gate[2];

	run_realtime();
	SYS(pipe(gate));
	events_open(watching, count, unlike(attr), in_cgroup(homes[1], 0));
	events_open(own, count, inherited(unlike(instructions())), SELF);
	for (int i = 0; i < 2; i++) {
		children[i] = spawn(take_turns, &gate[0]);
		cgroup_join(homes[i], children[i]);
	}
	SYS(write(gate[1], "go", 2));
	for (int i = 0; i < 2; i++)
		join(children[i]);
	for (int i = 0; i < count; i++) {
		context("event %d", i);
		CHECK_GE(share_of(event_read(watching[i])), 0.99);
		/* The task's events have the counters whenever the cgroup does not run. */
		CHECK_GE(share_of(event_read(own[i])), 0.45);
	}
}

TEST(flexible_cgroup_events_precede_those_of_cloned_contexts)
{
	check_priority_over_clones(instructions());
}

TEST(pinned_cgroup_events_precede_those_of_cloned_contexts)
{
	check_priority_over_clones(pinned(instructions()));
}

static void read_forever(void *fd)
{
	pin_to_cpu(1);
	for (;;)
		event_read(*(int *)fd);
}

/* Each read brings the times up to date. The witness has the same clock, and is left alone. */
TEST(mapping_leaves_the_times_alone, .tag = "racing", .modes = UNLOADED | FAIR)
{
	struct perf_event_attr attr = sw_event(PERF_COUNT_SW_DUMMY);
	int witness = event_open(disabled(attr), on_cpu(1), -1);
	int fd = event_open(attr, on_cpu(1), witness);

	/* Or each new mapping would wait for a whole grace period. */
	rcu_expedite();
	event_enable(witness);
	spawn(read_forever, &fd);
	for (int i = 0; i < 3000; i++) {
		struct ring ring = ring_map(fd, 0);

		ring_unmap(&ring);
	}
	event_disable(witness);
	rcu_restore();
	CHECK_EQ(event_read(fd).enabled, event_read(witness).enabled);
	CHECK_EQ(event_read(fd).running, event_read(witness).running);
}
