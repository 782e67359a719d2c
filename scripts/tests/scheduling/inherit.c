// SPDX-License-Identifier: GPL-2.0
/* Inheritance by processes and threads. */
#include <pthread.h>
#include <sched.h>

#include "pair.h"

#define CHILDREN 3

static void work(void *unused)
{
	for (int i = 0; i < ROUNDS / 4; i++) {
		spin(SLICE);
		sched_yield();
	}
}

static void *thread_work(void *unused)
{
	work(NULL);
	return NULL;
}

static void fork_children(void (*child)(void *))
{
	pid_t pids[CHILDREN];

	for (int i = 0; i < CHILDREN; i++)
		pids[i] = spawn(child, NULL);
	work(NULL);
	for (int i = 0; i < CHILDREN; i++)
		join(pids[i]);
}

static void run_processes(void *unused)
{
	fork_children(work);
}

static void run_threads(void *unused)
{
	pthread_t threads[CHILDREN];

	for (int i = 0; i < CHILDREN; i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, thread_work, NULL), 0);
	work(NULL);
	for (int i = 0; i < CHILDREN; i++)
		CHECK_EQ(pthread_join(threads[i], NULL), 0);
}

static void run_generations(void *unused)
{
	fork_children(run_threads);
}

/* The family's cgroup, watched by one pinned counter, gives the true total. */
static void check_family(void (*family)(void *), int tasks, int events)
{
	struct perf_event_attr attr = disabled(user_instructions());
	int free = general_counters() - 1, fds[CROWD], truth;
	char *home = cgroup_make("family");

	set_mux_interval(1);
	cgroup_join(home, 0);
	truth = event_open(pinned(unlike(attr)), in_cgroup(home, 0), -1);
	for (int i = 0; i < events; i++)
		fds[i] = event_open(inherited(unlike(attr)), on_task(0, i % 2 ? 0 : -1), -1);
	events_enable_all();
	family(NULL);
	events_disable_all();

	CHECK_RANGE(event_count(truth), tasks * JOB / 4 * 0.99, tasks * JOB / 4 * 1.01);
	CHECK_EQ(rotated_total(fds, events), (events < free ? events : free) * event_count(truth));
}

TEST(children_inherit)
{
	check_family(run_processes, 1 + CHILDREN, 2);
}

TEST(threads_inherit)
{
	check_family(run_threads, 1 + CHILDREN, 2);
}

TEST(generations_inherit_while_multiplexing, .proof = "rotations")
{
	check_family(run_generations, 1 + CHILDREN * (1 + CHILDREN), 12);
}

TEST(inherit_thread_leaves_out_processes)
{
	struct perf_event_attr attr = inherited(user_instructions());
	struct reading last = {};
	int fd;

	attr.inherit_thread = 1;
	fd = event_open(attr, SELF, -1);
	run_processes(NULL);
	CHECK_NEAR(event_delta(fd, &last).value, JOB / 4, SLICE);
	run_threads(NULL);
	CHECK_NEAR(event_delta(fd, &last).value, JOB, SLICE);
}

static void fault_pages(void *unused)
{
	touch_pages(500);
}

TEST(children_inherit_mixed_groups, .proof = "groups_placed")
{
	struct perf_event_attr faults = inherited(sw_event(PERF_COUNT_SW_PAGE_FAULTS));
	int leader = event_open(faults, SELF, -1);
	int hardware = event_open(inherited(user_instructions()), SELF, leader);
	int last = event_open(faults, SELF, leader);

	join(spawn(fault_pages, NULL));
	join(spawn(work, NULL));
	CHECK_RANGE(event_count(leader), 500, 600);
	CHECK_RANGE(event_count(last), 500, 600);
	CHECK_NEAR(event_count(hardware), JOB / 4, SLICE);
}

TEST(closing_the_parent_event_spares_the_others)
{
	int fds[4];
	struct worker child;
	struct reading last;

	events_open(fds, ARRAY_SIZE(fds), inherited(unlike(user_instructions())), SELF);
	child = worker_start(NULL, 0);
	events_close(fds, 3);
	last = event_read(fds[3]);
	worker_spin(&child, 10 * MS);
	CHECK_RANGE(event_delta(fds[3], &last).value, 10 * MS, 10 * MS + 2000);
}

/* So many events that intervals end while a child is inheriting them. */
TEST(rotation_is_held_while_a_child_inherits, .proof = "rotations_held")
{
	int fds[400];

	set_mux_interval(1);
	events_open(fds, ARRAY_SIZE(fds), inherited(unlike(instructions())), SELF);
	for (int i = 0; i < 10; i++) {
		struct worker child = worker_start(NULL, 0);
		uint64_t before = events_total(fds, ARRAY_SIZE(fds));

		worker_spin(&child, 5 * MS);
		CHECK_GE(events_total(fds, ARRAY_SIZE(fds)) - before, general_counters() * 5 * MS);
		worker_stop(&child);
	}
}

TEST(parent_rotates_after_forking, .proof = "rotations")
{
	struct reading last[12];
	int fds[12];

	set_mux_interval(1);
	events_open(fds, ARRAY_SIZE(fds), inherited(unlike(instructions())), SELF);
	run_processes(NULL);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		last[i] = event_read(fds[i]);
	spin_for(120 * MS);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		CHECK_NEAR(share_of(event_delta(fds[i], &last[i])),
			   general_counters() / 12.0, 0.15);
}

static void exec_when_told(void *gate)
{
	char go;

	SYS(read(*(int *)gate, &go, 1));
	SYS(execlp("sleep", "sleep", "0", NULL));
}

TEST(exec_enables_and_removes)
{
	struct perf_event_attr starts = disabled(user_instructions()), ends = user_instructions();
	int gate[2], before, after, sibling, always;
	struct target child;

	SYS(pipe(gate));
	child = on_task(spawn(exec_when_told, &gate[0]), -1);
	sleep_ns(10 * MS);
	starts.enable_on_exec = 1;
	ends.remove_on_exec = 1;
	before = event_open(ends, child, -1);
	sibling = event_open(user_instructions(), child, before);
	after = event_open(starts, child, -1);
	always = count_on(child);
	SYS(write(gate[1], "", 1));
	join(child.pid);
	CHECK_GT(event_count(before), 0);
	CHECK_GT(event_count(after), 0);
	CHECK_EQ(event_count(before) + event_count(after), event_count(always));
	CHECK_EQ(event_count(sibling), event_count(always));
}
