// SPDX-License-Identifier: GPL-2.0
/* The inline functions, macros and tracepoint that the rust_rdt PMU needs. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "rdt.h"

#ifdef CONFIG_X86_CPU_RESCTRL

#include <linux/sched/clock.h>
#include <linux/sched/isolation.h>
#include <linux/topology.h>

#include <asm/msr.h>

#define CREATE_TRACE_POINTS
#include "rdt_trace.h"

static DEFINE_PER_CPU(void *, rdt_local);
static DEFINE_PER_CPU(bool, rdt_locked);

bool rust_perf_rdt_is_amd(void)
{
	return boot_cpu_data.x86_vendor == X86_VENDOR_AMD ||
	       boot_cpu_data.x86_vendor == X86_VENDOR_HYGON;
}

void *rust_perf_rdt_local(void)
{
	return this_cpu_read(rdt_local);
}

void *rust_perf_rdt_local_of(unsigned int cpu)
{
	if (cpu >= nr_cpu_ids || !cpu_possible(cpu))
		return NULL;

	/* Pairs with rust_perf_rdt_set_local(). */
	return smp_load_acquire(&per_cpu(rdt_local, cpu));
}

void rust_perf_rdt_set_local(unsigned int cpu, void *local)
{
	if (WARN_ON_ONCE(cpu >= nr_cpu_ids || !cpu_possible(cpu)))
		return;

	/* Whoever sees the pointer sees what it points to. */
	smp_store_release(&per_cpu(rdt_local, cpu), local);
}

void rust_perf_rdt_lock_init(raw_spinlock_t *lock)
{
	raw_spin_lock_init(lock);
}

unsigned long rust_perf_rdt_lock(raw_spinlock_t *lock)
{
	unsigned long flags;

	local_irq_save(flags);
	__this_cpu_write(rdt_locked, true);
	raw_spin_lock(lock);
	return flags;
}

void rust_perf_rdt_unlock(raw_spinlock_t *lock, unsigned long flags)
{
	raw_spin_unlock(lock);
	__this_cpu_write(rdt_locked, false);
	local_irq_restore(flags);
}

bool rust_perf_rdt_can_lock(void)
{
	return !in_nmi() && !this_cpu_read(rdt_locked) && !resctrl_loan_is_locked();
}

/* Tools such as pqos set the class of service behind the kernel's back, so no copy will do. */
void rust_perf_rdt_tag(u32 rmid)
{
	struct msr assoc;

	lockdep_assert_irqs_disabled();
	assoc.q = native_rdmsrq(MSR_IA32_PQR_ASSOC);
	if (assoc.l != rmid)
		native_wrmsr(MSR_IA32_PQR_ASSOC, rmid, assoc.h);
}

void rust_perf_rdt_touch(u32 rmid)
{
	struct msr assoc;

	lockdep_assert_irqs_disabled();
	assoc.q = native_rdmsrq(MSR_IA32_PQR_ASSOC);
	native_wrmsr(MSR_IA32_PQR_ASSOC, rmid, assoc.h);
	native_wrmsrq(MSR_IA32_PQR_ASSOC, assoc.q);
}

u32 rust_perf_rdt_current_group(void)
{
	return resctrl_loan_group_of(current);
}

unsigned int rust_perf_rdt_recent_cpu(void)
{
	return raw_smp_processor_id();
}

bool rust_perf_rdt_is_housekeeping(unsigned int cpu)
{
	return housekeeping_cpu(cpu, HK_TYPE_TIMER) && housekeeping_cpu(cpu, HK_TYPE_DOMAIN);
}

u64 rust_perf_rdt_clock(void)
{
	return local_clock();
}

unsigned int rust_perf_rdt_cpus_per_package(void)
{
	return min(topology_num_threads_per_package(), num_possible_cpus());
}

int rust_perf_rdt_call_on(unsigned int cpu, void (*function)(void *), void *argument)
{
	return smp_call_function_single(cpu, function, argument, true);
}

bool rust_perf_rdt_has_exclude_flag(struct perf_event *event)
{
	return event_has_any_exclude_flag(event);
}

u32 rust_perf_rdt_target_pid(struct perf_event *event)
{
	return task_pid_nr(event->hw.target);
}

/* 0 if the event is not limited to a cgroup. */
u64 rust_perf_rdt_cgroup_id(struct perf_event *event)
{
#ifdef CONFIG_CGROUP_PERF
	if (event->cgrp)
		return cgroup_id(event->cgrp->css.cgroup);
#endif
	return 0;
}

u32 rust_perf_rdt_current_tgid(void)
{
	return task_tgid_nr(current);
}

void rust_perf_rdt_log(const char *message)
{
	pr_warn_ratelimited("%s\n", message);
}

void rust_perf_rdt_trace_recycle(u32 domain, u32 rmid, u32 from_kind, u64 from,
				 u32 to_kind, u64 to)
{
	trace_rust_perf_rmid_recycle(domain, rmid, from_kind, from, to_kind, to);
}

#endif /* CONFIG_X86_CPU_RESCTRL */
