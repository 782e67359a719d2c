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

#endif /* REGISTERS_H */
