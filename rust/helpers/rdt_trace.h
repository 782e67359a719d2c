/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rust_perf

#if !defined(RUST_PERF_RDT_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RUST_PERF_RDT_TRACE_H

#include <linux/tracepoint.h>

#include "rdt.h"

#define show_target_kind(kind)					\
	__print_symbolic(kind,					\
			 { RUST_PERF_RDT_SYSTEM, "system" },	\
			 { RUST_PERF_RDT_CPU, "cpu" },		\
			 { RUST_PERF_RDT_CGROUP, "cgroup" },	\
			 { RUST_PERF_RDT_TASK, "task" })

/* An RMID passes from one target to another. Each is the narrowest of its set of events. */
TRACE_EVENT(rust_perf_rmid_recycle,
	TP_PROTO(u32 domain, u32 rmid, u32 from_kind, u64 from, u32 to_kind, u64 to),

	TP_ARGS(domain, rmid, from_kind, from, to_kind, to),

	TP_STRUCT__entry(
		__field(u32, domain)
		__field(u32, rmid)
		__field(u32, from_kind)
		__field(u32, to_kind)
		__field(u64, from)
		__field(u64, to)
	),

	TP_fast_assign(
		__entry->domain = domain;
		__entry->rmid = rmid;
		__entry->from_kind = from_kind;
		__entry->to_kind = to_kind;
		__entry->from = from;
		__entry->to = to;
	),

	TP_printk("domain=%u rmid=%u from=%s:%llu to=%s:%llu",
		  __entry->domain, __entry->rmid,
		  show_target_kind(__entry->from_kind), __entry->from,
		  show_target_kind(__entry->to_kind), __entry->to)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE rdt_trace
#include <trace/define_trace.h>
