/* SPDX-License-Identifier: GPL-2.0 */
/* The PMU's registers, as a task with access reads them. */
#ifndef REGISTERS_H
#define REGISTERS_H

#include "sharing.h"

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

#endif /* REGISTERS_H */
