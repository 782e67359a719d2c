/* SPDX-License-Identifier: GPL-2.0 */
/* The machine of "--pmu big-little --cpus 4". */
#ifndef CORES_H
#define CORES_H

#include "test.h"

#define CPUS		4

enum core { BIG, LITTLE, CORES };

#define for_each_core(c)	for (enum core c = BIG; c < CORES; c++)

static inline enum core core_of(int cpu)
{
	return cpu / (CPUS / CORES);
}

static inline int first_cpu(enum core core)
{
	return core * (CPUS / CORES);
}

static inline int counters_of(enum core core)
{
	return general_counters_on(first_cpu(core));
}

/* @attr as an event that counts on @core alone. */
static inline struct perf_event_attr on_core(struct perf_event_attr attr, enum core core)
{
	return for_pmu_of(attr, first_cpu(core));
}

/* A tour of the CPUs, of which each step goes to the other kind of core. */
static inline int tour_cpu(int step)
{
	return first_cpu(step % CORES) + step / CORES % (CPUS / CORES);
}

#endif /* CORES_H */
