// SPDX-License-Identifier: GPL-2.0
/*
 * Inline functions and macros that the overflow handlers call.
 */
#include "compat.h"
#include "overflow.h"

void rust_perf_overflow_sample(struct perf_event *event, u64 period, struct pt_regs *regs)
{
	struct perf_sample_data data;

	perf_sample_data_init(&data, 0, period);
	perf_event_overflow(event, &data, regs);
}

#ifdef CONFIG_ARM64

#include <linux/perf/arm_pmuv3.h>

u64 rust_perf_read_pmevcntr(unsigned int idx)
{
	return read_pmevcntrn(idx);
}

void rust_perf_write_pmevcntr(unsigned int idx, u64 value)
{
	write_pmevcntrn(idx, value);
}

#else

#include <asm/hardirq.h>
#include <asm/msr.h>

u64 rust_perf_pmu_rdmsr(u32 msr)
{
	u64 value;

	rdmsrq(msr, value);
	return value;
}

void rust_perf_pmu_wrmsr(u32 msr, u64 value)
{
	wrmsrq(msr, value);
}

u64 rust_perf_rdpmc(int counter)
{
	return rdpmc(counter);
}

void rust_perf_count_pmi(void)
{
	inc_perf_irq_stat();
}

#endif
