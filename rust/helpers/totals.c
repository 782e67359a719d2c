// SPDX-License-Identifier: GPL-2.0
/* The inline functions and macros that the totals of every cgroup need. */

#include "totals.h"

#ifdef CONFIG_CGROUP_PERF

#include <linux/cpuhotplug.h>
#include <linux/percpu.h>
#include <linux/seqlock.h>
#include <linux/smp.h>
#include <linux/suspend.h>

DEFINE_MUTEX(rust_perf_totals_setting_mutex);
DEFINE_MUTEX(rust_perf_totals_machine_mutex);

static DEFINE_PER_CPU(void *, totals_local);
static DEFINE_PER_CPU(seqcount_t, totals_sequence) = SEQCNT_ZERO(totals_sequence);

void **rust_perf_totals_local(void)
{
	return this_cpu_ptr(&totals_local);
}

struct perf_cgroup *rust_perf_totals_current_cgroup(void)
{
	return perf_cgroup_from_task(current, NULL);
}

u64 __percpu *rust_perf_totals_alloc(size_t words)
{
	return __alloc_percpu(array_size(words, sizeof(u64)), sizeof(u64));
}

void rust_perf_totals_free(u64 __percpu *words)
{
	free_percpu(words);
}

void rust_perf_totals_write_begin(void)
{
	lockdep_assert_irqs_disabled();
	raw_write_seqcount_begin(this_cpu_ptr(&totals_sequence));
}

void rust_perf_totals_write_end(void)
{
	raw_write_seqcount_end(this_cpu_ptr(&totals_sequence));
}

unsigned int rust_perf_totals_read_begin(unsigned int cpu)
{
	return raw_read_seqcount_begin(per_cpu_ptr(&totals_sequence, cpu));
}

bool rust_perf_totals_read_retry(unsigned int cpu, unsigned int start)
{
	return read_seqcount_retry(per_cpu_ptr(&totals_sequence, cpu), start);
}

int rust_perf_totals_call_on(unsigned int cpu, void (*function)(void *), void *argument)
{
	return smp_call_function_single(cpu, function, argument, true);
}

int rust_perf_totals_hotplug_add(int (*online)(unsigned int), int (*offline)(unsigned int))
{
	return cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "perf/cgroup_events:online", online, offline);
}

void rust_perf_totals_hotplug_remove(int state)
{
	cpuhp_remove_state(state);
}

static void (*totals_set_asleep)(bool);

static int totals_pm_notify(struct notifier_block *block, unsigned long action, void *data)
{
	totals_set_asleep(action == PM_SUSPEND_PREPARE || action == PM_HIBERNATION_PREPARE ||
			  action == PM_RESTORE_PREPARE);
	return NOTIFY_OK;
}

static struct notifier_block totals_pm_block = { .notifier_call = totals_pm_notify };

void rust_perf_totals_sleep_add(void (*set_asleep)(bool))
{
	totals_set_asleep = set_asleep;
	register_pm_notifier(&totals_pm_block);
}

void rust_perf_totals_sleep_remove(void)
{
	unregister_pm_notifier(&totals_pm_block);
}

void rust_perf_totals_resched(void)
{
	cond_resched();
}

#endif /* CONFIG_CGROUP_PERF */
