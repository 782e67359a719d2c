// SPDX-License-Identifier: GPL-2.0
/* The set-up that most scheduling cases share. */
#include "pair.h"

struct pair pair_start(void)
{
	struct pair pair = { .parent = in_cgroup(cgroup_make("top"), 0) };

	set_mux_interval(1);
	for (int i = 0; i < 2; i++) {
		char *path = cgroup_make("top/%c", 'a' + i);

		pair.workers[i] = worker_start(path, 0);
		pair.task[i] = on_task(pair.workers[i].pid, -1);
		pair.cgroup[i] = in_cgroup(path, 0);
	}
	return pair;
}

void pair_run(struct pair *pair)
{
	workers_take_turns(pair->workers, 2, SLICE, ROUNDS);
}

int count_on(struct target target)
{
	return event_open(user_instructions(), target, -1);
}

int count_unlike(struct target target)
{
	return event_open(unlike(user_instructions()), target, -1);
}

void occupy_counters(int count)
{
	struct perf_event_attr attr = pinned(instructions());

	for (int i = 0; i < count; i++)
		event_open(i < general_counters() ? unlike(attr) : attr, on_cpu(0), -1);
}
