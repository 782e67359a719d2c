/* SPDX-License-Identifier: GPL-2.0 */
/* Shims for the scheduler. */
#ifndef RUST_PERF_SCHED_H
#define RUST_PERF_SCHED_H

#include "core.h"

#include <linux/perf_hooks.h>

/* bindgen cannot expand BIT(). */
enum {
	RUST_PERF_CAP_SOFTWARE = PERF_EV_CAP_SOFTWARE,
};

/* The owners of an event that are no process. */
enum {
	RUST_PERF_OWNER_GONE = -1,
	RUST_PERF_OWNER_KERNEL = -2,
	RUST_PERF_OWNER_CGROUP_EVENTS = -3,
};

/* sched.c */
u64 rust_perf_cgroup_id(const struct perf_cgroup *cgrp);
void rust_perf_cgroup_name(const struct perf_cgroup *cgrp, char *name, size_t size);
int rust_perf_context_pid(const struct perf_event_context *ctx);
int rust_perf_event_target(const struct perf_event *event);
int rust_perf_event_owner(const struct perf_event *event);
bool rust_perf_cpu_online(unsigned int cpu);
unsigned int rust_perf_active_oncpu(struct pmu *pmu, unsigned int cpu);
struct perf_cpu_pmu_context *rust_perf_this_cpc(struct pmu *pmu);
struct rb_node *rust_perf_rb_first(const struct rb_root *root);
void rust_perf_hlist_add_rcu(struct hlist_node *node, struct hlist_head *head);
void rust_perf_hlist_del_rcu(struct hlist_node *node);
void rust_perf_report_later(void);
void rust_perf_report_sync(void);

/* Defined in Rust. Called in interrupt context after rust_perf_report_later(). */
void rust_perf_report(void);

/* trace.c */
void rust_perf_trace_sched_in(const struct perf_cpu_pmu_context *cpc,
			      const struct perf_event_pmu_context *epc, bool pinned);
void rust_perf_trace_rotate(const struct perf_cpu_pmu_context *cpc, s64 next);
void rust_perf_trace_cgroup_switch(const struct perf_cpu_pmu_context *cpc,
				   const struct perf_cgroup *cgrp,
				   const char *way, size_t length);
void rust_perf_trace_fallback(const char *reason);

#endif
