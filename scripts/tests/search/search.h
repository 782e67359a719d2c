/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A history is a set of groups, each of which changes to a rhythm, and a series
 * of steps, in each of which one actor runs or none. Playing it gives a trace.
 */
#ifndef SEARCH_H
#define SEARCH_H

#include "test.h"

#define INTERVAL	MS
#define MAX_GROUPS	10
#define MAX_MEMBERS	6
#define MAX_STEPS	3000
#define CPUS		2
#define ANY_CPU		-1

/* needs.c */

enum need {
	GENERAL,
	CYCLES,		/* arm64 and Intel: a counter of its own, or a general one */
	INSTRUCTIONS,	/* Intel: the same */
	REFERENCE,	/* Intel: only a counter of its own */
	SECOND_ONLY,	/* Intel: only general counter 1 */
	FIRST_FOUR,	/* Intel: only general counters 0 to 3 */
	PAIR,		/* arm64 and AMD: an even counter and the next */
	NEEDS,
};

#define NEED_LETTERS	"gcir14P"

/* A demand is the sum of this over some events: a byte for each need. */
#define DEMAND(need)		(1ULL << 8 * (need))
#define DEMAND_FOR(all, need)	((int)((all) >> 8 * (need) & 0xff))

/* One of those that this guest's PMU has, other than GENERAL. */
enum need constrained_need(struct rng *rng);
struct perf_event_attr event_with_need(enum need need, int kind);
/* Whether the driver takes all of it on an empty PMU. This opens events. */
bool demand_fits(uint64_t demand);
/* What one group adds to a sum that is to be given to demand_shared(). */
uint64_t demand_to_share(uint64_t demand);
/* What is left of such a sum when like events share a counter. */
uint64_t demand_shared(uint64_t demand);

/* history.c */

enum place { CPU_WIDE, PARENT, CGROUP, TASK };

/* Each has its own cgroup below the parent. A also makes the changes and reads. */
enum actor { ACTOR_A, ACTOR_B, NOBODY };

enum change {
	STEADY,
	TOGGLES,	/* is disabled and enabled */
	FLICKERS,	/* the same, for a moment, several times in each step */
	REOPENS,	/* is closed and opened */
	MEMBERS_TOGGLE,
	MEMBERS_REOPEN,
	STARTS_AT_EXEC,
	ENDS_AT_EXEC,
};

struct group {
	enum place place;
	enum actor actor;	/* of a CGROUP or a TASK */
	int cpu;
	bool pinned;
	bool twin;		/* like the group before it in all but its kinds */
	int kind;		/* of the leader */
	int size;
	int least_size;
	enum need needs[MAX_MEMBERS];
	enum change change;
	int on, off;		/* steps */
};

struct history {
	long seed;
	const char *cast;	/* who runs: 'a', 'b', or '-' for nobody */
	bool regular;		/* in that order and for equal times, or else at random */
	long slice;
	bool sharing;		/* the module's setting */
	int stay;		/* steps between two migrations, or 0 */
	int exec_step;		/* before which actor B execs, or 0 */
	int count;
	struct group groups[MAX_GROUPS];
};

struct scene {
	enum actor actor;
	int cpu;
	long length;
};

/* Bit n of @without leaves out group n. */
struct history history_make(long seed, unsigned long without);
char *history_text(const struct history *history);
struct scene scene_at(const struct history *history, int step);
/* How many members are enabled. */
int members_at(const struct history *history, const struct group *group, int step);
uint64_t demand_of(const struct group *group, int members);
/* Whether the group wants counters in that scene, if it is enabled. */
bool is_present(const struct group *group, struct scene scene);
/* Whether it is one and the same group until the history ends. */
bool is_lasting(const struct group *group);
/* How long a group must have competed before its share is judged. */
uint64_t time_to_settle(const struct history *history);

/* play.c */

struct gain {
	uint32_t enabled;
	uint32_t running;
	bool ran_before;	/* during the changes that precede the step */
};

struct trace {
	int steps;
	/* Over the steps in which the group was present: */
	uint64_t competed[MAX_GROUPS];
	uint64_t ran[MAX_GROUPS];
	struct gain gains[MAX_STEPS][MAX_GROUPS];
};

/* @trace is shared memory. With @steps 0, plays until the shares can be judged. */
void play(const struct history *history, int steps, struct trace *trace);

/* judge.c */

struct verdict {
	char *broken;		/* a line for each broken promise, or NULL */
	/* What there was to judge: */
	int waits;
	int twins;
	int priorities;
};

struct verdict judge(const struct history *history, const struct trace *trace,
		     const struct trace *under_c);

#endif /* SEARCH_H */
