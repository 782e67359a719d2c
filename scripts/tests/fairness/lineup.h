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
	enum place places[MAX_GROUPS];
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
/* Opens @groups of @size unlike events, and returns the index of the first. */
int lineup_add(struct lineup *lineup, enum place place, int size, int groups);
/* The same for CGROUP_A, and then those very events for CGROUP_B. */
int lineup_add_to_both(struct lineup *lineup, int size, int groups);
/* Keeps the CPU busy for @ms: with both workers if there are cgroup events. */
void lineup_run(struct lineup *lineup, int ms);
struct spread lineup_spread(struct lineup *lineup, int first, int count);

/* The event's fdinfo, and the number on its line "rust_perf.@name". */
char *fd_text(int fd);
double fd_figure(int fd, const char *name);

#endif /* LINEUP_H */
