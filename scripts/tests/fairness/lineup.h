/* SPDX-License-Identifier: GPL-2.0 */
/* A line-up is a set of groups that compete for the counters of CPU 0. */
#ifndef LINEUP_H
#define LINEUP_H

#include "pair.h"

#define COUNTERS	6
#define MAX_GROUPS	64

enum place {
	TASK,		/* the first worker, on any CPU */
	TASK_HERE,	/* the first worker, on CPU 0 */
	CPU,
	CPU_PINNED,
	CGROUP_A,
	CGROUP_B,
	PARENT,
};

struct lineup {
	struct pair pair;
	bool two_workers;
	long round;		/* in which each worker has one slice */
	int count;
	int fds[MAX_GROUPS];
	int sizes[MAX_GROUPS];
	/* Of the last lineup_run(): */
	double shares[MAX_GROUPS];
	double counters_busy;
};

/* The least and the greatest of some shares. */
struct spread {
	double least;
	double most;
};

struct lineup *lineup_start(int interval_ms);
/* Opens @copies groups of @size, and returns the index of the first. */
int lineup_add(struct lineup *lineup, enum place place, int size, int copies);
/* Keeps the CPU busy for @ms: with both workers if there are cgroup events. */
void lineup_run(struct lineup *lineup, int ms);
struct spread lineup_spread(struct lineup *lineup, int first, int count);

#endif /* LINEUP_H */
