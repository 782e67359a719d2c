// SPDX-License-Identifier: GPL-2.0
/* The rust_rdt PMU's registration, its sysfs files and its deferred work. */

#include "rdt.h"

#ifdef CONFIG_X86_CPU_RESCTRL

#include <linux/cpuhotplug.h>
#include <linux/irq_work.h>
#include <linux/module.h>
#include <linux/timer.h>
#include <linux/workqueue.h>

#include "compat.h"

static struct rust_perf_rdt_ops rdt_ops;
static u32 listed_events;
static int hotplug_state;

#define RDT_FILE(_name, _id, _text)						\
	(&((struct perf_pmu_events_attr[]) {{					\
		.attr = {							\
			.attr = { .name = _name, .mode = 0444 },		\
			.show = perf_event_sysfs_show,				\
		},								\
		.id = _id,							\
		.event_str = _text,						\
	}})[0].attr.attr)

static struct attribute *event_files[] = {
	RDT_FILE("llc_occupancy", 1, "event=0x01"),
	RDT_FILE("llc_occupancy.unit", 1, "Bytes"),
	RDT_FILE("llc_occupancy.snapshot", 1, "1"),
	RDT_FILE("total_bytes", 2, "event=0x02"),
	RDT_FILE("total_bytes.unit", 2, "Bytes"),
	RDT_FILE("local_bytes", 3, "event=0x03"),
	RDT_FILE("local_bytes.unit", 3, "Bytes"),
	NULL
};

static umode_t event_file_mode(struct kobject *kobj, struct attribute *attr, int index)
{
	u64 id = container_of(attr, struct perf_pmu_events_attr, attr.attr)->id;

	return listed_events & BIT(id) ? attr->mode : 0;
}

static const struct attribute_group events_group = {
	.name = "events",
	.attrs = event_files,
	.is_visible = event_file_mode,
};

PMU_FORMAT_ATTR(event, "config:0-7");

static struct attribute *format_files[] = { &format_attr_event.attr, NULL };

static const struct attribute_group format_group = {
	.name = "format",
	.attrs = format_files,
};

static const struct attribute_group *rdt_groups[] = { &events_group, &format_group, NULL };

static struct pmu rdt_pmu = {
	.module = THIS_MODULE,
	.attr_groups = rdt_groups,
	.task_ctx_nr = perf_hw_context,
	.capabilities = PERF_PMU_CAP_NO_INTERRUPT | PERF_PMU_CAP_NO_EXCLUDE,
};

u32 rust_perf_rdt_type(void)
{
	return rdt_pmu.type;
}

u32 rust_perf_rdt_events(void)
{
	return listed_events;
}

/* Rust asks under a run queue's lock, so all work begins with an irq_work. */
struct rdt_work {
	struct irq_work kick;
	struct irq_work arm_poller;
	struct timer_list poller;
	unsigned int poll_ms;
	unsigned int cpu;
};

static DEFINE_PER_CPU(struct rdt_work, rdt_work);
static bool is_stopping;

static void kicked(struct irq_work *work)
{
	rdt_ops.kicked(false);
	perf_pmu_resched(&rdt_pmu);
	rdt_ops.kicked(true);
}

void rust_perf_rdt_kick(unsigned int cpu)
{
	if (!WARN_ON_ONCE(cpu >= nr_cpu_ids || !cpu_online(cpu)) && !READ_ONCE(is_stopping))
		irq_work_queue_on(per_cpu_ptr(&rdt_work.kick, cpu), cpu);
}

static void poll_due(struct timer_list *timer)
{
	rdt_ops.poll(container_of(timer, struct rdt_work, poller)->cpu);
}

static void arm_poller(struct irq_work *irq_work)
{
	struct rdt_work *work = container_of(irq_work, struct rdt_work, arm_poller);

	/* The timer wheel can be late by an eighth. */
	mod_timer(&work->poller, jiffies + msecs_to_jiffies(work->poll_ms) * 7 / 8);
}

void rust_perf_rdt_poll_in(unsigned int cpu, unsigned int ms)
{
	if (WARN_ON_ONCE(cpu >= nr_cpu_ids || !cpu_online(cpu)) || READ_ONCE(is_stopping))
		return;

	per_cpu(rdt_work.poll_ms, cpu) = ms;
	irq_work_queue_on(per_cpu_ptr(&rdt_work.arm_poller, cpu), cpu);
}

static void grow_due(struct work_struct *work)
{
	rdt_ops.grow();
}

static DECLARE_WORK(grow_work, grow_due);

static void queue_grow(struct irq_work *work)
{
	queue_work(system_dfl_wq, &grow_work);
}

static DEFINE_IRQ_WORK(grow_irq_work, queue_grow);

void rust_perf_rdt_grow_later(void)
{
	if (!READ_ONCE(is_stopping))
		irq_work_queue(&grow_irq_work);
}

static int rdt_suspend(SYSCORE_PARAMETER)
{
	rdt_ops.set_asleep(true);
	return 0;
}

static void rdt_resume(SYSCORE_PARAMETER)
{
	rdt_ops.set_asleep(false);
}

static DEFINE_SYSCORE(rdt_syscore, .suspend = rdt_suspend, .resume = rdt_resume);

int rust_perf_rdt_register(const struct rust_perf_rdt_ops *ops, u32 events)
{
	int cpu, err;

	for_each_possible_cpu(cpu) {
		struct rdt_work *work = per_cpu_ptr(&rdt_work, cpu);

		work->kick = IRQ_WORK_INIT_HARD(kicked);
		work->arm_poller = IRQ_WORK_INIT_HARD(arm_poller);
		work->cpu = cpu;
		timer_setup(&work->poller, poll_due, TIMER_PINNED);
	}

	rdt_ops = *ops;
	listed_events = events;

	rdt_pmu.event_init = ops->event_init;
	rdt_pmu.add = ops->add;
	rdt_pmu.del = ops->del;
	rdt_pmu.start = ops->start;
	rdt_pmu.stop = ops->stop;
	rdt_pmu.read = ops->read;
	rdt_pmu.pmu_disable = ops->pmu_disable;
	rdt_pmu.pmu_enable = ops->pmu_enable;

	hotplug_state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "perf/rust_rdt:online",
					  ops->cpu_online, ops->cpu_offline);
	if (hotplug_state < 0)
		return hotplug_state;

	err = perf_lazy_register(&rdt_pmu, &rdt_ops.lazy);
	if (err)
		goto remove_state;

	err = perf_pmu_register(&rdt_pmu, "rust_rdt", -1);
	if (!err) {
		register_syscore(&rdt_syscore);
		return 0;
	}

	perf_lazy_unregister(&rdt_pmu);
remove_state:
	cpuhp_remove_state_nocalls(hotplug_state);
	return err;
}

void rust_perf_rdt_unregister(void)
{
	int cpu;

	unregister_syscore(&rdt_syscore);

	/* Whoever queues work has interrupts off. A kick must not find the PMU gone. */
	WRITE_ONCE(is_stopping, true);
	synchronize_rcu();
	for_each_possible_cpu(cpu) {
		struct rdt_work *work = per_cpu_ptr(&rdt_work, cpu);

		irq_work_sync(&work->kick);
		irq_work_sync(&work->arm_poller);
		timer_shutdown_sync(&work->poller);
	}
	irq_work_sync(&grow_irq_work);
	cancel_work_sync(&grow_work);

	perf_pmu_unregister(&rdt_pmu);
	perf_lazy_unregister(&rdt_pmu);
	cpuhp_remove_state_nocalls(hotplug_state);
}

#endif /* CONFIG_X86_CPU_RESCTRL */
