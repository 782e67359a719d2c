/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A play is a seeded series of steps. In each, one of several actors does one
 * thing to the events and then sees one multiplexing interval end. What is on
 * the PMU is noted before and after that rotation.
 *
 * A play comes out the same each time. The actors are real-time tasks that run
 * one at a time, and with an interval of 1 ms the kernel rotates exactly on the
 * milliseconds of CLOCK_MONOTONIC, which the steps keep in time with.
 */
#ifndef PLAY_H
#define PLAY_H

#include "test.h"

#define ACTORS		4
#define MAX_EVENTS	36
#define STEPS		64

/* How often, in percent, a new group is of each kind. The rest are CPU-wide. */
struct mix {
	int task;
	int cgroup;

	int pinned;
	int exclusive;
	int software;
	int inherit;
};

/*
 * One letter for each event: R running, w waiting, - disabled or out of
 * context, E in error, and a dot for an empty slot.
 */
struct step {
	char action[96];
	char before[MAX_EVENTS + 1];
	char after[MAX_EVENTS + 1];
};

/* actors.c */

struct cast {
	pid_t pids[ACTORS];
	struct target cgroups[6];
};

extern struct cast cast;

void cast_start(void);
/* Has the actor run @fn, in this address space and with these descriptors. */
void actor_run(int actor, void (*fn)(void *), void *arg);
/* Likewise, in a new child of the caller, which inherits the caller's events. */
void child_run(void (*fn)(void *), void *arg);

/* play.c */

void play(const struct mix *mix, uint64_t seed, struct step *steps);

#endif /* PLAY_H */
