/* SPDX-License-Identifier: GPL-2.0 */
#ifndef STRESS_H
#define STRESS_H

#include "test.h"

#define USERS		6
#define LASTING_EVENTS	48
#define BURST_EVENTS	4
#define MAX_EVENTS	(LASTING_EVENTS + BURST_EVENTS)
#define MAX_CPUS	64
#define MAX_TRACEPOINTS	16
#define SHORT_PERIOD	1000
#define CGROUPS		8
/* The first cgroups are never removed. */
#define LASTING_CGROUPS	2
/* A few kinds are common, so that events of all targets and users share counters. */
#define COMMON_KINDS 3
/* Guest time without progress after which something counts as stuck. */
#define STUCK		(120 * SECOND)

#define load(shared)		__atomic_load_n(&(shared), __ATOMIC_RELAXED)
#define store(shared, value)	__atomic_store_n(&(shared), value, __ATOMIC_RELAXED)
#define add(shared, value)	__atomic_fetch_add(&(shared), value, __ATOMIC_RELAXED)

/* What a run was seen to do. tally.c names each, and says how often it must. */
enum tally {
	OPENED, OPENED_UNPRIVILEGED, DAMAGED_REFUSED,
	HARDWARE_COUNTED, SOFTWARE_COUNTED, MULTIPLEXED,
	LED_BY_SOFTWARE, LED_BY_TRACEPOINT, CROSS_CALL_TRACED,
	HARDWARE_RAN_OUT, SOFTWARE_RAN_OUT, TRACEPOINT_RAN_OUT,
	SHORT_SAMPLES, THROTTLES, LATE_INTERRUPTS, SIGTRAPS,
	PRCTL_STOPS, REMOVED_ON_EXEC, ENABLED_ON_EXEC, SWAPS,
	RDT_COUNTED, RDT_BESIDE_RESCTRL, BANDWIDTH_TOTALS, MODULE_TRACED,
	RESCTRL_MOUNTS, RESCTRL_GROUPS_MADE, RESCTRL_GROUPS_REMOVED, RESCTRL_MOVES, RMIDS_RETURNED,
	REPLUGS, LOADS_IN_HOTPLUG, UNLOADS_IN_HOTPLUG,
	ROTATIONS, QUICK_PLACEMENTS, FAST_SWITCHES, INHERITED, OVERFLOWS,
	SUBSCRIPTIONS, RESUMED, EVICTIONS, SHARING_FLIPS,
	SHARED_ON_CPU, SHARED_IN_CGROUP, SHARED_ON_TASK, SHARED_PINNED, SHARED_IN_GROUP,
	MAPPED_WHILE_SHARED,
	LISTS_SET, LISTS_EMPTIED, CHARGES, TOTALS_READ, TOTALS_GREW,
	CGROUPS_MADE, CGROUPS_REMOVED, CHARGED_AND_REMOVED,
	TALLIES
};

/* What all processes of a run share. */
struct arena {
	uint64_t seed;
	int cpus;
	/* What the clock drives comes this many times more rarely. */
	int slowdown;
	/* The machine is our QEMU, with its kinds of events and its test interface. */
	bool emulated;
	bool has_rdt;
	/* More than the module keeps from resctrl, for its CPUs and for occupancy. */
	bool has_spare_rmids;
	bool resctrl_mounted;
	bool uses_module;
	/* How many times the module is to come and go. */
	long reloads;
	pid_t pids[USERS];
	long operations[USERS];
	long tallies[TALLIES];
	bool stop;

	/* The first is at the start of each cross-call. */
	int tracepoints[MAX_TRACEPOINTS];
	int nr_tracepoints;

	/* Grows after each load and before each unload, so it is odd while the module is there. */
	long stay;
	/* The module's PMU and one of its tracepoints. While one is 0, its events must close. */
	int rdt_type;
	int module_tracepoint;

	/* Writes of the empty list to cgroup_events. */
	long emptyings_begun;
	long emptyings_ended;

	/* Odd while a CPU goes or comes. */
	long hotplug;
	/* For each CPU: odd from before it goes until it is back. */
	long away[MAX_CPUS];
	bool delays_allowed;
	long delays;
	long storms;
	/* For each CPU with a delay in store: 1 more than the interrupts that it had taken. */
	uint64_t delayed_from[MAX_CPUS];

	/* Readings in which a hardware event must have counted, and those in which it had not. */
	long counts_due;
	long counts_missing;
};

enum source { HARDWARE, SOFTWARE, TRACEPOINT, MODULE_TRACEPOINT, RDT };

struct event {
	int fd;			/* 0: empty */
	enum source source;
	struct perf_event_attr attr;
	struct target target;
	int cgroup;
	struct event *leader;
	/* Its group has had a sampling member, which can stop the others while their time runs. */
	bool in_rdt_context;
	bool may_stall;
	/* Another event has written to its ring. */
	bool shares_ring;
	struct ring ring;
	struct reading last;
	/* Its count may have been reset since that reading. */
	bool was_reset;
	long last_stay;
};

/* A line of perf_event.stat, with what tells whether it has started again since. */
struct last_total {
	struct reading total;
	long stay;
	long emptyings;
};

/*
 * One process that opens and uses events. The last is unprivileged.
 *
 * Now and then it starts a burst: for a few operations it works only on the last
 * BURST_EVENTS slots, mostly one group, whose events overflow as fast as they may.
 */
struct user {
	struct arena *arena;
	int index;
	struct rng rng;
	int burst_left;
	/* Taken during this operation. */
	int signals;
	struct event events[MAX_EVENTS];
	struct last_total totals[LASTING_CGROUPS];
};

/* The first slot in use from @slot on, or NULL. */
static inline struct event *open_from(struct user *user, struct event *slot)
{
	for (; slot < user->events + MAX_EVENTS; slot++)
		if (slot->fd)
			return slot;
	return NULL;
}

#define for_each_event(pos, user)						\
	for (struct event *pos = open_from(user, (user)->events); pos;		\
	     pos = open_from(user, pos + 1))

/* attr.c */
void find_tracepoints(struct arena *arena);
int tracepoint_id(const char *name);
struct perf_event_attr tracepoint_event(int id);
/* Whether all events on the task are inherited, so that its children's contexts are clones. */
bool makes_clones(struct user *user, pid_t pid);
/* Sets the source and the attributes of an event that has its target and its leader. */
void choose_attr(struct user *user, struct event *event);
/* Counts, and is of a kind that many other events have. */
struct perf_event_attr common_attr(struct user *user);
uint64_t random_period(struct user *user, const struct event *event);
void damage_attr(struct rng *rng, struct perf_event_attr *attr);

/* events.c: operations on one of the user's slots, which for all but the first is in use */
struct event *random_slot(struct user *user);
void op_open(struct user *user, struct event *event);
/* Leaves the slots of a burst in use. */
void open_alike(struct user *user);
void op_close(struct user *user, struct event *event);
void op_ioctl(struct user *user, struct event *event);
void op_toggle(struct user *user, struct event *event);
void op_refresh(struct user *user, struct event *event);
void op_map(struct user *user, struct event *event);
void op_fdinfo(struct user *user, struct event *event);

/* readings.c */
void op_read(struct user *user, struct event *event);
/* Whether fdinfo says that it shares a counter, or did when it last counted. */
bool is_shared(const struct event *event);
void read_records(struct user *user, struct event *event);
void check_hardware_counted(struct arena *arena);

/* tasks.c: operations whose slot may be empty */
void op_work(struct user *user, struct event *event);
void op_migrate(struct user *user, struct event *event);
void op_fork(struct user *user, struct event *event);
void op_exec(struct user *user, struct event *event);
void op_thread(struct user *user, struct event *event);
void op_cgroup(struct user *user, struct event *event);
void op_prctl(struct user *user, struct event *event);

const char *cgroup_path(int cgroup);

/* totals.c: operations whose slot may be empty */
void op_list(struct user *user, struct event *event);
void op_totals(struct user *user, struct event *event);
void op_visit(struct user *user, struct event *event);
/* For cgroup_events. It is never empty. */
char *random_list(struct arena *arena, struct rng *rng);
/* Whether @error says that @list has bandwidth in it while resctrl has every RMID. */
bool lacks_an_rmid(const char *list, int error);

/* overflows.c */
void catch_signals(struct user *user);
void ask_for_signals(const struct event *event);
void op_delay(struct user *user, struct event *event);
void overflows_start(struct arena *arena);
void overflows_watch(struct arena *arena, bool may_delay);
void overflows_stop(struct arena *arena);

/* users.c */
void users_start(struct arena *arena);
/* Fails the case if a process has failed or is stuck. Returns the operations so far. */
long users_watch(struct arena *arena);
void users_stop(struct arena *arena);

/* machine.c: what happens to the machine meanwhile */
void machine_start(struct arena *arena);
/* Keeps replugs and loads in step with the operations. Returns the loads so far. */
long machine_disturb(struct arena *arena, struct rng *rng, long done, long wanted);
void machine_stop(struct arena *arena);

/* resctrl.c: on a machine with RDT, from when the users have started until they have stopped */
void resctrl_start(struct arena *arena);
void resctrl_stop(void);

/* tally.c */
/* In a case with the module, this counts only while the module is there. */
void tally(struct arena *arena, enum tally what);
/* Adds what the module's own counters have gained since its load or the last call. */
void tally_module(struct arena *arena);
/* The name of something that is too rare for so many operations, or NULL. */
const char *tally_lacking(struct arena *arena, long operations);
void tally_print(struct arena *arena);

#endif /* STRESS_H */
