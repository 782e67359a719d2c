/* SPDX-License-Identifier: GPL-2.0 */
/* What the cases of the rust_rdt PMU share. */
#ifndef RDT_H
#define RDT_H

#include "model.h"
#include "test.h"

#define RDT_SYSFS	"/sys/bus/event_source/devices/rust_rdt"
#define RECYCLE_TRACEPOINT "/sys/kernel/tracing/events/rust_perf/rust_perf_rmid_recycle"
#define KIB		1024L
#define MIB		(1024 * KIB)
#define MAX_CPUS	4

/* Long enough for the module to have polled. */
#define POLL_WAIT	(600 * MS)
/* The period of the poller, and a timer's slack. Only --icount keeps to it. */
#define ONE_POLL	(280 * MS)
/* resctrl looks at its limbo once a second. */
#define LIMBO_WAIT	(1200 * MS)

/* What the guest "nine-rmids" has beside RMID 0, and how much cache makes one of them dirty. */
#define USABLE_OF_NINE	8
#define DIRTY_OF_NINE	(2 * MIB)

/* A case that runs under the default policy, in the guests that list @guest_tag. */
#define RDT_TEST(id, guest_tag) \
	TEST(id, .tag = guest_tag, .modes = FAIR, .proof = "rmids_assigned")

enum rdt_event { OCCUPANCY = 1, TOTAL = 2, LOCAL = 3 };

/* One event on each CPU, as perf opens them for a cgroup or for the system. */
struct spread {
	int fds[MAX_CPUS];
	int count;
};

struct perf_event_attr rdt_event(uint64_t config);
/* @cgroup NULL is the system. */
struct spread spread_open(enum rdt_event event, const char *cgroup);
struct reading spread_read(const struct spread *spread);
void spread_close(const struct spread *spread);

/* A new cgroup, and its total_bytes. */
struct tenant {
	char *cgroup;
	struct spread total;
};

/* Each is watched on the first @cpus CPUs. */
struct tenant *tenants_watch(int count, int cpus);
/*
 * Declares local traffic in @cgroup on @cpu, and returns the RMID that it went to.
 * The caller ends in the root cgroup on CPU 0.
 */
uint32_t visit(const char *cgroup, int cpu, long bytes);

/* From then on, the caches keep what they are given. */
void empty_caches(void);
/* The same, and waits until what earlier cases left has come out of resctrl's limbo. */
void start_afresh(void);

/* @reading is @bytes, and all of its time was measured. */
#define CHECK_EXACT(reading, bytes) check_exact_at(HERE, reading, bytes)
void check_exact_at(struct site site, struct reading reading, uint64_t bytes);

/* A process that, in each round, declares its traffic and then yields. */
struct load {
	const char *cgroup;
	int cpu;
	bool hops;	/* moves to the next CPU after each round */
	int rounds;
	long local;
	long remote;
};

/* Starts all the loads at the same moment, and waits for them. */
void run_loads(const struct load *loads, int count);
uint64_t load_bytes(const struct load *load, enum rdt_event event);
/* @reading lacks no more of the @bytes than loads can declare in the time that it lacks. */
void check_loss_is_reported(struct reading reading, uint64_t bytes, uint64_t most_in_a_round);

/* More @cgroups than RMIDs take turns on every CPU, and each must get exactly its own traffic. */
void check_cgroups_taking_turns(int cgroups);
/*
 * A family of @children, and as many grandchildren, on every CPU.
 * Fails the case if more bytes are missing than the missing time explains.
 */
bool family_is_exact(int children);

/* groups.c: resctrl. A group is named by its path, and the root is "". */

#define RESCTRL		"/sys/fs/resctrl"

/* The mount ends with the case. */
void resctrl_mount(void);
void resctrl_unmount(void);
int resctrl_try_make(const char *group);
/* Waits for limbo if it must. Returns @group. */
const char *resctrl_make(const char *group);
/* Makes mon_groups/0 and so on until ENOSPC, and returns how many. */
int resctrl_fill(void);
void resctrl_remove(const char *group);
void resctrl_join(const char *group);
/* Summed over the domains. */
uint64_t resctrl_bytes(const char *group, enum rdt_event event);

#endif /* RDT_H */
