/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PAIR_H
#define PAIR_H

#include "test.h"

/* A job of 20 ms with a context switch every 100,000 instructions. */
#define SLICE		100000L
#define ROUNDS		200L
#define JOB		worker_cost(SLICE, ROUNDS)

/* More events than any PMU has counters. */
#define CROWD		40

/* Two workers on CPU 0, in the cgroups top/a and top/b. */
struct pair {
	struct worker workers[2];
	struct target task[2];
	struct target cgroup[2];
	struct target parent;
};

/* Also sets a multiplexing interval of 1 ms. */
struct pair pair_start(void);
/* One JOB each, in turns. */
void pair_run(struct pair *pair);

/* An event of user instructions, in a group of its own. */
int count_on(struct target target);
/* The same, but unlike() any other. */
int count_unlike(struct target target);
/* Takes @count counters of CPU 0 for good, the general ones first. */
void occupy_counters(int count);

#endif /* PAIR_H */
