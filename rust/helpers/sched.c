// SPDX-License-Identifier: GPL-2.0
/* Inline functions and macros that the scheduler needs. */

#include <linux/cgroup.h>
#include <linux/irq_work.h>
#include <linux/perf_cgroup_hooks.h>
#include <linux/rculist.h>

#include "sched.h"

#ifdef CONFIG_CGROUP_PERF
u64 rust_perf_cgroup_id(const struct perf_cgroup *cgrp)
{
	return cgroup_id(cgrp->css.cgroup);
}

void rust_perf_cgroup_name(const struct perf_cgroup *cgrp, char *name, size_t size)
{
	guard(rcu)();
	strscpy(name, rcu_dereference(cgrp->css.cgroup->kn->name), size);
}
#endif

int rust_perf_context_pid(const struct perf_event_context *ctx)
{
	return !ctx->task || (long)ctx->task == PERF_TASK_TOMBSTONE ? -1 : task_pid_nr(ctx->task);
}

int rust_perf_event_target(const struct perf_event *event)
{
	return event->hw.target ? task_pid_vnr(event->hw.target) : 0;
}

int rust_perf_event_owner(const struct perf_event *event)
{
	struct task_struct *owner;

#ifdef CONFIG_CGROUP_PERF
	if (perf_is_cgroup_counter(event))
		return RUST_PERF_OWNER_CGROUP_EVENTS;
#endif
	guard(rcu)();
	owner = READ_ONCE((event->parent ?: event)->owner);
	if ((long)owner == PERF_TASK_TOMBSTONE)
		return RUST_PERF_OWNER_KERNEL;
	return owner ? task_tgid_nr(owner) : RUST_PERF_OWNER_GONE;
}

bool rust_perf_cpu_online(unsigned int cpu)
{
	return cpu < nr_cpu_ids && cpu_online(cpu);
}

unsigned int rust_perf_active_oncpu(struct pmu *pmu, unsigned int cpu)
{
	if (WARN_ON_ONCE(cpu >= nr_cpu_ids || !cpu_possible(cpu)))
		return 0;
	return READ_ONCE((*per_cpu_ptr(pmu->cpu_pmu_context, cpu))->active_oncpu);
}

struct perf_cpu_pmu_context *rust_perf_this_cpc(struct pmu *pmu)
{
	return *this_cpu_ptr(pmu->cpu_pmu_context);
}

struct rb_node *rust_perf_rb_first(const struct rb_root *root)
{
	return rb_first(root);
}

void rust_perf_hlist_add_rcu(struct hlist_node *node, struct hlist_head *head)
{
	hlist_add_head_rcu(node, head);
}

void rust_perf_hlist_del_rcu(struct hlist_node *node)
{
	hlist_del_rcu(node);
}

static void report(struct irq_work *work)
{
	rust_perf_report();
}
static DEFINE_IRQ_WORK(report_work, report);

void rust_perf_report_later(void)
{
	irq_work_queue(&report_work);
}

void rust_perf_report_sync(void)
{
	irq_work_sync(&report_work);
}
