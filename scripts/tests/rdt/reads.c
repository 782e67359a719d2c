// SPDX-License-Identifier: GPL-2.0
/* Counts are credited lazily, and yet are exact at once, even for an event that is inactive. */
#include <sched.h>

#include "rdt.h"

#define TAG "nine-rmids"

static char *home;

/* The reader is on CPU 0. CPU 1 is in its domain, and CPU 3 is not. */
static void check_each_target(void (*check)(struct target target))
{
	start_afresh();
	home = cgroup_make("home");
	for (int cpu = 1; cpu < MAX_CPUS; cpu += 2) {
		context("a task on CPU %d", cpu);
		check(on_task(0, cpu));
		context("a cgroup on CPU %d", cpu);
		check(in_cgroup(home, cpu));
	}
}

/* A task's event for one CPU is enabled, and not running, while the task is on another. */
static void check_count(struct target target, struct reading reading, uint64_t bytes)
{
	CHECK_EQ(reading.value, bytes);
	CHECK_GT(reading.running, 0);
	if (target.flags)
		CHECK_EXACT(reading, bytes);
}

static void check_read(struct target target)
{
	int fd = event_open(rdt_event(TOTAL), target, -1);

	for (int i = 1; i <= 3; i++) {
		visit(home, target.cpu, 100);
		check_count(target, event_read(fd), 100 * i);
	}
	close(fd);
}

RDT_TEST(a_read_is_exact_at_once, TAG)
{
	check_each_target(check_read);
}

static void check_group_led_by(struct perf_event_attr leader, struct target target)
{
	struct {
		uint64_t members, enabled, running, values[3];
	} group;
	int fds[3];

	leader.read_format |= PERF_FORMAT_GROUP;
	fds[0] = event_open(leader, target, -1);
	fds[1] = event_open(rdt_event(TOTAL), target, fds[0]);
	fds[2] = event_open(rdt_event(LOCAL), target, fds[0]);
	for (int i = 1; i <= 3; i++) {
		visit(home, target.cpu, 100);
		CHECK_EQ(read(fds[0], &group, sizeof(group)), sizeof(group));
		CHECK_EQ(group.values[0], leader.type == PERF_TYPE_SOFTWARE ? 0 : 100 * i);
		CHECK_EQ(group.values[1], 100 * i);
		check_count(target, (struct reading){ group.values[2], group.enabled, group.running },
			    100 * i);
	}
	events_close(fds, ARRAY_SIZE(fds));
}

static void check_groups(struct target target)
{
	check_group_led_by(rdt_event(TOTAL), target);
	check_group_led_by(sw_event(PERF_COUNT_SW_DUMMY), target);
}

RDT_TEST(a_group_read_is_exact_at_once, TAG)
{
	check_each_target(check_groups);
}

static void check_reset(struct target target)
{
	int fd = event_open(rdt_event(TOTAL), target, -1);

	visit(home, target.cpu, 1000);
	event_reset(fd);
	visit(home, target.cpu, 20);
	check_count(target, event_read(fd), 20);
	sleep_ns(ONE_POLL);
	check_count(target, event_read(fd), 20);
	close(fd);
}

RDT_TEST(a_reset_drops_what_was_not_yet_credited, TAG)
{
	check_each_target(check_reset);
}

static void check_disable(struct target target)
{
	int fd = event_open(rdt_event(TOTAL), target, -1);
	uint32_t rmid = visit(home, target.cpu, 1000);

	event_disable(fd);
	check_count(target, event_read(fd), 1000);

	visit(home, target.cpu, 200);
	pin_to_cpu(target.cpu);
	CHECK(model_rdt_late_traffic(rmid, 30, 0));
	pin_to_cpu(0);
	sleep_ns(ONE_POLL);
	check_count(target, event_read(fd), 1000);

	event_enable(fd);
	visit(home, target.cpu, 4);
	check_count(target, event_read(fd), 1004);
	close(fd);
}

RDT_TEST(a_disabled_count_is_exact_and_stands_still, TAG)
{
	check_each_target(check_disable);
}

RDT_TEST(children_that_have_exited_are_exact_at_once, TAG)
{
	int fd;

	start_afresh();
	fd = event_open(inherited(rdt_event(TOTAL)), SELF, -1);
	for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
		run_loads(&(struct load){ .cpu = cpu, .rounds = 1, .local = 100 }, 1);
		CHECK_EXACT(event_read(fd), 100 * (cpu + 1));
	}
}

#define CHILDREN	3
#define TURNS		50

static int gate[2];

static void take_turns(void *bytes)
{
	char nothing;

	close(gate[1]);
	CHECK_EQ(read(gate[0], &nothing, 1), 0);
	for (int i = 0; i < TURNS; i++) {
		model_rdt_traffic((long)bytes, 0);
		sched_yield();
	}
}

/* The children swap contexts on CPU 1. One that swapped with its parent would leave no record. */
RDT_TEST(inherit_stat_is_exact_for_each_child, TAG)
{
	struct perf_event_attr attr = inherited(rdt_event(TOTAL));
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		struct reading reading;
	} *record;
	uint64_t counts[CHILDREN] = {}, sum = 0;
	pid_t pids[CHILDREN];
	struct ring ring;
	int fd;

	start_afresh();
	attr.inherit_stat = 1;
	fd = event_open(attr, on_task(0, 1), -1);
	ring = ring_map(fd, 1);
	run_realtime();
	SYS(pipe(gate));
	for (long i = 0; i < CHILDREN; i++) {
		pids[i] = spawn(take_turns, (void *)(1L << 8 * i));
		worker_move(&(struct worker){ .pid = pids[i] }, 1);
	}
	sleep_ns(10 * MS);
	events_close(gate, 2);
	for (int i = 0; i < CHILDREN; i++)
		join(pids[i]);

	while ((record = (void *)ring_next(&ring)))
		for (int i = 0; i < CHILDREN; i++)
			if (record->header.type == PERF_RECORD_READ && record->tid == pids[i])
				counts[i] += record->reading.value;
	for (int i = 0; i < CHILDREN; i++) {
		CHECK_EQ(counts[i], TURNS << 8 * i);
		sum += counts[i];
	}
	CHECK_EQ(event_count(fd), sum);
}
