/* SPDX-License-Identifier: GPL-2.0 */
#ifndef STRESS_H
#define STRESS_H

#include "test.h"

#define USERS		6
#define MAX_EVENTS	48
#define MAX_CPUS	64

/* What all processes of a run share. */
struct arena {
	uint64_t seed;
	int cpus;
	int tracepoint;
	/* What the clock drives comes this many times more rarely. */
	int slowdown;
	pid_t pids[USERS];
	long operations[USERS];
	long opened[USERS];
	long counted[USERS];
	bool stop;
};

struct event {
	int fd;			/* 0: empty */
	struct perf_event_attr attr;
	struct target target;
	int cgroup;
	struct ring ring;
	struct reading last;
};

/* One process that opens and uses events. The last is unprivileged. */
struct user {
	struct arena *arena;
	int index;
	struct rng rng;
	struct event events[MAX_EVENTS];
};

/* attr.c */
struct perf_event_attr random_attr(struct user *user, const struct event *leader);
uint64_t random_period(struct user *user, bool freq);
void damage_attr(struct rng *rng, struct perf_event_attr *attr);

/* events.c: operations on one of the user's slots, which for all but the first is in use */
void op_open(struct user *user, struct event *event);
void op_close(struct user *user, struct event *event);
void op_read(struct user *user, struct event *event);
void op_ioctl(struct user *user, struct event *event);
void op_map(struct user *user, struct event *event);
void op_fdinfo(struct user *user, struct event *event);

/* tasks.c: operations whose slot may be empty */
void op_work(struct user *user, struct event *event);
void op_migrate(struct user *user, struct event *event);
void op_fork(struct user *user, struct event *event);
void op_thread(struct user *user, struct event *event);
void op_cgroup(struct user *user, struct event *event);
void op_toggle_all(struct user *user, struct event *event);

#define CGROUPS 8
const char *cgroup_path(int cgroup);

#endif /* STRESS_H */
