/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rust_perf

#if !defined(RUST_PERF_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RUST_PERF_TRACE_H

#include <linux/tracepoint.h>

#include "sched.h"

#define counters_in_use(cpc) \
	((cpc)->active_oncpu + ((cpc)->shared ? hweight32((cpc)->shared->live) : 0))

TRACE_EVENT(rust_perf_sched_in,
	TP_PROTO(const struct perf_cpu_pmu_context *cpc,
		 const struct perf_event_pmu_context *epc, bool pinned),
	TP_ARGS(cpc, epc, pinned),
	TP_STRUCT__entry(
		__string(pmu, epc->pmu->name)
		__field(int, pid)
		__field(int, counters)
		__field(bool, pinned)
		__field(bool, waiting)
	),
	TP_fast_assign(
		__assign_str(pmu);
		__entry->pid = rust_perf_context_pid(epc->ctx);
		__entry->counters = counters_in_use(cpc);
		__entry->pinned = pinned;
		__entry->waiting = epc->rotate_necessary;
	),
	TP_printk("pmu=%s pid=%d pinned=%d counters=%d waiting=%d", __get_str(pmu),
		  __entry->pid, __entry->pinned, __entry->counters, __entry->waiting)
);

TRACE_EVENT(rust_perf_rotate,
	TP_PROTO(const struct perf_cpu_pmu_context *cpc, s64 next),
	TP_ARGS(cpc, next),
	TP_STRUCT__entry(
		__string(pmu, cpc->epc.pmu->name)
		__field(s64, next_ns)
		__field(int, counters)
	),
	TP_fast_assign(
		__assign_str(pmu);
		__entry->next_ns = next;
		__entry->counters = counters_in_use(cpc);
	),
	TP_printk("pmu=%s counters=%d next_ns=%lld", __get_str(pmu),
		  __entry->counters, __entry->next_ns)
);

TRACE_EVENT(rust_perf_cgroup_switch,
	TP_PROTO(const struct perf_cpu_pmu_context *cpc, const struct perf_cgroup *cgrp,
		 const char *way, size_t length),
	TP_ARGS(cpc, cgrp, way, length),
	TP_STRUCT__entry(
		__string(pmu, cpc->epc.pmu->name)
		__string_len(way, way, length)
		__field(u64, cgroup)
		__field(int, counters)
	),
	TP_fast_assign(
		__assign_str(pmu);
		__assign_str(way);
		__entry->cgroup = IS_ENABLED(CONFIG_CGROUP_PERF) ? rust_perf_cgroup_id(cgrp) : 0;
		__entry->counters = counters_in_use(cpc);
	),
	TP_printk("pmu=%s cgroup=%llu counters=%d way=%s", __get_str(pmu),
		  __entry->cgroup, __entry->counters, __get_str(way))
);

TRACE_EVENT(rust_perf_fallback,
	TP_PROTO(const char *reason),
	TP_ARGS(reason),
	TP_STRUCT__entry(__string(reason, reason)),
	TP_fast_assign(__assign_str(reason);),
	TP_printk("reason=%s", __get_str(reason))
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
