/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A seeded history, and a ledger of what each of its events must read.
 *
 * The case runs on CPU 0 and outside the cgroups, so an event that could count
 * it is opened only on CPU 1. Every instruction that the events see is thus an
 * actor's, and the ledger knows it.
 */
#ifndef HISTORY_H
#define HISTORY_H

#include "sharing.h"

#define CPUS		2
#define ACTORS		4
#define CGROUPS		6
#define MAX_EVENTS	48
#define MAX_MEMBERS	4
#define MAX_TRACED	4000
#define FIRST_LEAF	3
#define MAX_OWNED	2
/*
 * All events of this actor are inherited, so the core swaps its context with its
 * child's. Which of the two then has an event is not known, so they stay single
 * and are not reset. Nor do they have inherit_stat: C pairs the events of the two
 * by their places in lists that differ in order, and so exchanges their counts.
 */
#define CLONED		0

/* actor.c: a worker that can also fork a child, which does the same job and exits. */

struct actor {
	struct worker worker;
	int anchor;	/* an event that is not inherited, or -1 */
	int cgroup;
	int cpu;
};

struct act {
	long count;
	long rounds;
	bool forks;
};

/* Must be called before the module is loaded. */
void actor_calibrate(void);
struct worker actor_start(void);
void actor_post(struct worker *worker, struct act act);
long actor_cost(struct act act);
long child_cost(struct act act);

/* ledger.c */

enum scope { CPU_WIDE, CGROUP, TASK };

struct entry {
	bool is_open;
	int fd;
	uint64_t id;
	struct perf_event_attr attr;
	enum scope scope;
	int cgroup;
	struct target target;
	struct entry *leader;
	bool is_enabled;
	bool is_on_hardware;	/* it is or was in a group with a hardware event */
	struct ring ring;
	bool may_own;		/* its group samples, or has been mapped */
	uint64_t own;		/* what a reset clears */
	uint64_t of_children;
	uint64_t waited;	/* while counters were short */
};

struct history {
	long seed;
	struct rng rng;
	/* It has more events than counters, so its actors work only while those are shared. */
	bool is_crowded;
	bool is_short;
	char *paths[CGROUPS];
	struct actor actors[ACTORS];
	struct entry entries[MAX_EVENTS];
	uint64_t groups_shared;
	uint64_t counters_evicted;
	long readings;
	char *lines[MAX_TRACED];
	int traced;
};

/* The first open entry after @last, which may be NULL. */
struct entry *next_entry(struct history *history, struct entry *last);

#define for_each_entry(each, history) \
	for (struct entry *each = next_entry(history, NULL); each; each = next_entry(history, each))

bool is_hardware(const struct entry *entry);
/* With TRACE=1, keeps what is done to @entry, for a failure to print. */
void trace(struct history *history, const struct entry *entry, const char *what);
void ledger_charge(struct history *history, const struct actor *actor, struct act act);
void ledger_check(struct history *history, struct entry *entry);
/* Takes the time that the event has waited so far as given. */
void ledger_excuse_wait(struct entry *entry);

/* moves.c: each does nothing if the history has no event or room for it. */

void cast_actor(struct history *history, int index);
void close_entry(struct history *history, struct entry *entry);
void move_open(struct history *history);
void move_add_sibling(struct history *history);
void move_close(struct history *history);
void move_toggle(struct history *history);
void move_reset(struct history *history);
void move_read(struct history *history);
void move_map(struct history *history);
void move_visit(struct history *history);
void move_change_cgroup(struct history *history);
void move_migrate(struct history *history);
void move_replace_actor(struct history *history);

#endif /* HISTORY_H */
