// SPDX-License-Identifier: GPL-2.0
/* The scheduler's tracepoints. declare_trace!() cannot name those of a module. */

#define CREATE_TRACE_POINTS
#include "trace.h"

/* Out of line, so that a switch sets up no frame for a tracepoint that is off. */
static noinline void sched_in(const struct perf_cpu_pmu_context *cpc,
			      const struct perf_event_pmu_context *epc, bool pinned)
{
	trace_rust_perf_sched_in(cpc, epc, pinned);
}

static noinline void cgroup_switch(const struct perf_cpu_pmu_context *cpc,
				   const struct perf_cgroup *cgrp,
				   const char *way, size_t length)
{
	trace_rust_perf_cgroup_switch(cpc, cgrp, way, length);
}

void rust_perf_trace_sched_in(const struct perf_cpu_pmu_context *cpc,
			      const struct perf_event_pmu_context *epc, bool pinned)
{
	if (trace_rust_perf_sched_in_enabled())
		sched_in(cpc, epc, pinned);
}

void rust_perf_trace_rotate(const struct perf_cpu_pmu_context *cpc, s64 next)
{
	trace_rust_perf_rotate(cpc, next);
}

void rust_perf_trace_cgroup_switch(const struct perf_cpu_pmu_context *cpc,
				   const struct perf_cgroup *cgrp,
				   const char *way, size_t length)
{
	if (trace_rust_perf_cgroup_switch_enabled())
		cgroup_switch(cpc, cgrp, way, length);
}

void rust_perf_trace_fallback(const char *reason)
{
	trace_rust_perf_fallback(reason);
}
