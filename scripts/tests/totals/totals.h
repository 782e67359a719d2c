/* SPDX-License-Identifier: GPL-2.0 */
/* What the cases of this suite have in common. */
#ifndef TOTALS_H
#define TOTALS_H

#include "test.h"

/* The event whose count is known exactly. */
#define USER		"instructions:u"

/* A job of 2 ms with a context switch every 100,000 instructions. */
#define SLICE		100000L
#define ROUNDS		20L
#define JOB		worker_cost(SLICE, ROUNDS)

/* For a case that sets its own list, and for one that starts with USER in it. */
#define CHARGED		.modes = FAIR, .proof = "cgroup_charges"
#define LISTED		CHARGED, .params = "cgroup_events=" USER

/* A worker that sleeps in a cgroup, and has run no instruction there yet. */
struct tenant {
	struct worker worker;
	char *path;
};

struct tenant tenant_start(const char *name, int cpu);
/* One JOB, waited for. */
void tenant_run(struct tenant *tenant);
/* Ends the worker outside its cgroup, and removes that. */
void tenant_remove(struct tenant *tenant);

/* What the cgroup's line has gained since @last, which is then brought up to date. */
struct reading total_delta(const char *cgroup, const char *name, struct reading *last);
/* Each listed event has counted @value, and has run whenever it was enabled. */
void check_exact_at(struct site site, const char *cgroup, uint64_t value);
#define CHECK_EXACT(cgroup, value)	check_exact_at(HERE, cgroup, value)

/* The rows of the debugfs table "events" that belong to the list and contain @part. */
int listed_counters(const char *part);
/* Takes each general counter of CPU 0 with a pinned event, of kind 0 and up. */
void pin_all_counters(int *fds);
/* The interrupts of @cpu so far, on the lines of /proc/interrupts that contain @name. */
long interrupts_of(int cpu, const char *name);

#endif /* TOTALS_H */
