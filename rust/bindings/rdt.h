/* SPDX-License-Identifier: GPL-2.0 */
/* Shims for the rust_rdt PMU. */
#ifndef RUST_PERF_RDT_H
#define RUST_PERF_RDT_H

#ifdef CONFIG_X86_CPU_RESCTRL

#include <linux/perf_event.h>
#include <linux/perf_lazy_pmu.h>
#include <linux/perf_shared_pmu.h>
#include <linux/resctrl_claim.h>
#include <linux/resctrl_loan.h>
#include <linux/spinlock_types.h>

/* What the shims call in Rust. */
struct rust_perf_rdt_ops {
	int (*event_init)(struct perf_event *event);
	int (*add)(struct perf_event *event, int flags);
	void (*del)(struct perf_event *event, int flags);
	void (*start)(struct perf_event *event, int flags);
	void (*stop)(struct perf_event *event, int flags);
	void (*read)(struct perf_event *event);
	void (*pmu_disable)(struct pmu *pmu);
	void (*pmu_enable)(struct pmu *pmu);
	struct perf_lazy_ops lazy;
	int (*cpu_online)(unsigned int cpu);
	int (*cpu_offline)(unsigned int cpu);
	/* On a CPU that has been kicked, once before its events are rescheduled and once after. */
	void (*kicked)(bool is_done);
	/* On any CPU if @cpu has gone offline meanwhile. */
	void (*poll)(unsigned int cpu);
	void (*grow)(void);
	/* On the boot CPU, while no other is online. */
	void (*set_asleep)(bool is_asleep);
};

/* @events has a bit for each event ID to be listed in sysfs. */
int rust_perf_rdt_register(const struct rust_perf_rdt_ops *ops, u32 events);
void rust_perf_rdt_unregister(void);
u32 rust_perf_rdt_type(void);
u32 rust_perf_rdt_events(void);
bool rust_perf_rdt_is_amd(void);

/* A pointer of Rust's for each CPU. It starts as NULL, as which a bad @cpu reads too. */
void *rust_perf_rdt_local(void);
void *rust_perf_rdt_local_of(unsigned int cpu);
void rust_perf_rdt_set_local(unsigned int cpu, void *local);

void rust_perf_rdt_lock_init(raw_spinlock_t *lock);
unsigned long rust_perf_rdt_lock(raw_spinlock_t *lock);
void rust_perf_rdt_unlock(raw_spinlock_t *lock, unsigned long flags);
bool rust_perf_rdt_can_lock(void);

/* Changes the RMID in PQR_ASSOC, and nothing else. */
void rust_perf_rdt_tag(u32 rmid);
/* The same, and changes it back. */
void rust_perf_rdt_touch(u32 rmid);
u32 rust_perf_rdt_current_group(void);
u64 rust_perf_rdt_clock(void);
unsigned int rust_perf_rdt_cpus_per_package(void);

unsigned int rust_perf_rdt_recent_cpu(void);
bool rust_perf_rdt_is_housekeeping(unsigned int cpu);

/* These do nothing for a CPU that is not online. */
void rust_perf_rdt_kick(unsigned int cpu);
void rust_perf_rdt_poll_in(unsigned int cpu, unsigned int ms);
int rust_perf_rdt_call_on(unsigned int cpu, void (*function)(void *), void *argument);

void rust_perf_rdt_grow_later(void);

bool rust_perf_rdt_has_exclude_flag(struct perf_event *event);
u32 rust_perf_rdt_target_pid(struct perf_event *event);
u64 rust_perf_rdt_cgroup_id(struct perf_event *event);
u32 rust_perf_rdt_current_tgid(void);
void rust_perf_rdt_log(const char *message);

/* The kinds of target in the tracepoint. */
#define RUST_PERF_RDT_SYSTEM	0
#define RUST_PERF_RDT_CPU	1
#define RUST_PERF_RDT_CGROUP	2
#define RUST_PERF_RDT_TASK	3

void rust_perf_rdt_trace_recycle(u32 domain, u32 rmid, u32 from_kind, u64 from,
				 u32 to_kind, u64 to);

#endif /* CONFIG_X86_CPU_RESCTRL */

#endif
