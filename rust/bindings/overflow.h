/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the overflow handlers use of the kernel, and their C shims.
 */
#ifndef RUST_PERF_OVERFLOW_H
#define RUST_PERF_OVERFLOW_H

#include <linux/perf_event.h>

void rust_perf_overflow_sample(struct perf_event *event, u64 period, struct pt_regs *regs);

#ifdef CONFIG_ARM64

#include <linux/perf/arm_pmu_hooks.h>

u64 rust_perf_read_pmevcntr(unsigned int idx);
void rust_perf_write_pmevcntr(unsigned int idx, u64 value);

#else

#include <asm/perf_pmi_hooks.h>

u64 rust_perf_pmu_rdmsr(u32 msr);
void rust_perf_pmu_wrmsr(u32 msr, u64 value);
u64 rust_perf_rdpmc(int counter);
void rust_perf_count_pmi(void);

#endif

#endif /* RUST_PERF_OVERFLOW_H */
