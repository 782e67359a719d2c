/* SPDX-License-Identifier: GPL-2.0 */
/* What the cases of this suite have in common. */
#ifndef SHARING_H
#define SHARING_H

#include "test.h"

#define WORK		200000L
#define JOB		worker_cost(WORK, 1)
/* More events than any PMU has counters. */
#define COPIES		12
/* Twice as many kinds as any of our PMUs holds, at least. */
#define MAX_KINDS	16

/* For a case whose events need sharing, and for one whose events fit without. */
#define SHARED		.modes = FAIR, .proof = "groups_shared"
#define SHARED_OR_NOT	.modes = UNLOADED | FAIR, .proof = "groups_shared"
/* For a case in which each counter has only the subscriber that started it. */
#define STARTED		.modes = FAIR, .proof = "counters_started"

/* A worker in a cgroup of its own. */
struct tenant {
	struct worker worker;
	char *path;
	struct target cgroup;
	struct target task;
};

struct tenant tenant_start(const char *name, int cpu);

/* User-mode instructions, as kind number @kind. */
struct perf_event_attr user_kind(int kind);
struct perf_event_attr sampling(struct perf_event_attr attr, long period);
/* @count events, each a group of its own. */
void copies_open(int *fds, int count, struct perf_event_attr attr, struct target target);

/* Each event has counted @value, and has run whenever it was enabled. */
void check_exact_at(struct site site, const int *fds, int count, uint64_t value);
#define CHECK_ALL_EXACT(fds, value)	check_exact_at(HERE, fds, ARRAY_SIZE(fds), value)
#define CHECK_EXACT(fd, value)		check_exact_at(HERE, (int []){ fd }, 1, value)

/* The value of "rust_perf.@key". */
char *info_field(int fd, const char *key);
bool is_shared(int fd);
/* Injects an error, and waits until C has taken over. */
void fall_back(void);
/* The overflow interrupts of @cpu while it sleeps for longer than 32 bits of cycles. */
uint64_t interrupts_while_idle(int cpu);

#endif /* SHARING_H */
