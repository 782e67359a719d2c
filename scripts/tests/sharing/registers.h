/* SPDX-License-Identifier: GPL-2.0 */
/* The PMU's registers, as a task with access reads them. */
#ifndef REGISTERS_H
#define REGISTERS_H

#include "sharing.h"

/* A driver starts a counter at 1 in these bits, or clears it. */
#define COUNT_BITS	((1 << 30) - 1)

/* One setting gives tasks access that have asked for it, and on x86 one gives it to all. */
#ifdef __aarch64__
#define ACCESS_FILE	"/proc/sys/kernel/perf_user_access"
#define BY_DEFAULT	"0"
#define WIDER		"1"
#else
#define ACCESS_FILE	pmu_file("rdpmc")
#define BY_DEFAULT	"1"
#define WIDER		"2"
#endif

/* Gives the caller a mapped event of @kind. */
static inline void ask_for_access(int kind)
{
	struct perf_event_attr attr = user_kind(kind);

#ifdef __aarch64__
	attr.config1 = 2;
#endif
	ring_map(event_open(attr, SELF, -1), 0);
}

/* General counter @index. A user page's index is one more. */
static inline uint64_t register_read(unsigned int index)
{
#ifdef __aarch64__
	uint64_t value;

	asm volatile("msr pmselr_el0, %1\n isb\n mrs %0, pmxevcntr_el0"
		     : "=r"(value) : "r"((uint64_t)index));
	return value;
#else
	return __builtin_ia32_rdpmc(index);
#endif
}

/* The counter that is for cycles alone, or 0 if there is none. */
static inline uint64_t cycle_register_read(void)
{
#ifdef __aarch64__
	uint64_t value;

	asm volatile("mrs %0, pmccntr_el0" : "=r"(value));
	return value;
#else
	return __builtin_cpu_is("intel") ? register_read(1 << 30 | 1) : 0;
#endif
}

static inline uint64_t highest_register(void)
{
	uint64_t highest = cycle_register_read() & COUNT_BITS;

	for (int i = 0; i < general_counters(); i++) {
		uint64_t count = register_read(i) & COUNT_BITS;

		highest = count > highest ? count : highest;
	}
	return highest;
}

#endif /* REGISTERS_H */
