/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a benchmark scenario needs beyond the tests' library. Under --icount a
 * nanosecond of guest time is one instruction, which is how costs are counted.
 */
#ifndef BENCH_H
#define BENCH_H

#include "test.h"

struct scenario {
	const char *name;
	const char *usage;	/* one word for each argument */
	void (*run)(const long *arg);
	struct scenario *next;
};

void scenario_register(struct scenario *scenario);

/* "bench ID NUMBER..." runs the block that follows, on CPU 0, with the numbers in arg[]. */
#define SCENARIO(id, words)						\
	static void scenario_##id(const long *arg);			\
	static void __attribute__((__constructor__)) register_##id(void) \
	{								\
		static struct scenario scenario = { #id, words, scenario_##id }; \
		scenario_register(&scenario);				\
	}								\
	static void scenario_##id(const long *arg)

/* The register accesses are those of CPU 0, and all 0 in a QEMU without our models. */
struct cost {
	double instructions;
	double pmu_reads, pmu_writes;
	double rdt_reads, rdt_writes;
	/* Those of rdt_reads that are of QM_CTR. */
	double rdt_counter_reads;
};

/* The running totals. */
struct cost cost_now(void);
/* (@after - @before) / @units */
struct cost cost_per(struct cost after, struct cost before, double units);
/* The cheapest of three calls of @work(@amount), which leaves background work out. */
struct cost baseline(void (*work)(long), long amount);
/* The same, as a section. */
struct cost measure(void (*work)(long), long amount);

/* Bracket what the profile and the longest stretch with interrupts off cover. */
void section_begin(void);
void section_end(void);

/* Adds a line to the table. */
void figure(const char *name, double value);
/* The figures "instructions", "PMU reads" and "PMU writes". */
void cost_figures(struct cost cost);

/*
 * The event of that kind, which counts instructions. Only our QEMU has kinds:
 * elsewhere this is instructions().
 */
struct perf_event_attr counting(int kind);

/* A cgroup four levels down, as a container's is. */
char *container(int number);
/* Opens the same @events on each of @cgroups containers, and returns the first event of number 0. */
int watch_containers(int cgroups, int events);
/* Opens @events for each of @cpus, as perf record does, and returns CPU 0's first. */
int watch_self(int cpus, int events, struct perf_event_attr attr);

/* Starts a process on CPU 0 that only yields, in @cgroup if that is not NULL. */
void partner_start(const char *cgroup);
/* Work for measure(): with a partner, each round is two context switches. */
void yield_rounds(long rounds);
/* Ends the run unless the event has counted: not counting would be cheap. */
void require_counted(int fd);
/* Slab, per-CPU and vmalloc memory. */
double kib_in_use(void);

#define SWITCH_ROUNDS	1000

/* Cgroups are ordered by age. Makes them so that container 0 is not at an end. */
void make_containers(int count);
/* The cgroup @depth levels below container @number. */
char *nested(int number, int depth);
/* Starts to take turns with a process in @partner, and returns what that costs with no events. */
struct cost start_switching(const char *partner);
/* The figures of one such switch, above @idle. */
void switch_figures(struct cost idle);

#endif /* BENCH_H */
