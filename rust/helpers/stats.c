// SPDX-License-Identifier: GPL-2.0
/* Per-CPU storage for the counters in sysfs. */

#include <linux/cpumask.h>
#include <linux/percpu.h>

#include "core.h"

static DEFINE_PER_CPU(u64[RUST_PERF_STATS], stats);

u64 *rust_perf_local_stats(void)
{
	return *this_cpu_ptr(&stats);
}

void rust_perf_stat_inc(unsigned int index)
{
	this_cpu_inc(stats[index]);
}

u64 rust_perf_stat_sum(unsigned int index)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu(stats, cpu)[index]);
	return sum;
}
