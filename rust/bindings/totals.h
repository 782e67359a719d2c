/* SPDX-License-Identifier: GPL-2.0 */
/* Shims for the totals of every cgroup. */
#ifndef RUST_PERF_TOTALS_H
#define RUST_PERF_TOTALS_H

#ifdef CONFIG_CGROUP_PERF

#include <linux/mutex.h>
#include <linux/perf_cgroup_hooks.h>
#include <linux/perf_event.h>

/* Parameters are set before Rust could initialise a lock. */
extern struct mutex rust_perf_totals_setting_mutex;
extern struct mutex rust_perf_totals_machine_mutex;

/* This CPU's storage for Rust. It starts as NULL. */
void **rust_perf_totals_local(void);
struct perf_cgroup *rust_perf_totals_current_cgroup(void);

/* Zeroed per-CPU memory. */
u64 __percpu *rust_perf_totals_alloc(size_t words);
void rust_perf_totals_free(u64 __percpu *words);

/* A sequence count for each CPU. A writer has interrupts off. */
void rust_perf_totals_write_begin(void);
void rust_perf_totals_write_end(void);
unsigned int rust_perf_totals_read_begin(unsigned int cpu);
bool rust_perf_totals_read_retry(unsigned int cpu, unsigned int start);

/* Waits for the call. Fails for a CPU that is not online. */
int rust_perf_totals_call_on(unsigned int cpu, void (*function)(void *), void *argument);
int rust_perf_totals_hotplug_add(int (*online)(unsigned int), int (*offline)(unsigned int));
void rust_perf_totals_hotplug_remove(int state);
/* One callback, before the system goes to sleep and after it has woken. */
void rust_perf_totals_sleep_add(void (*set_asleep)(bool));
void rust_perf_totals_sleep_remove(void);
void rust_perf_totals_resched(void);

#endif /* CONFIG_CGROUP_PERF */

#endif
