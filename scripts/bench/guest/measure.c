// SPDX-License-Identifier: GPL-2.0
/* Costs, sections and figures. */
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "bench.h"
#include "model.h"

#define REPEATS		3
#define HYPERVISOR_LEAF	0x40000000

static sigjmp_buf no_model;
static bool has_model;

static void on_illegal_instruction(int signal)
{
	siglongjmp(no_model, 1);
}

/* A real x86 CPU answers an unknown CPUID leaf with the data of another. */
static bool may_have_model(void)
{
#ifdef __x86_64__
	unsigned int leaves, name[3];

	__cpuid(HYPERVISOR_LEAF, leaves, name[0], name[1], name[2]);
	return !memcmp(name, "TCGTCGTCGTCG", sizeof(name));
#else
	return true;
#endif
}

static void __attribute__((__constructor__)) find_model(void)
{
	signal(SIGILL, on_illegal_instruction);
	if (!sigsetjmp(no_model, 1))
		has_model = may_have_model() && model_pmu_writes();
	signal(SIGILL, SIG_DFL);
}

struct cost cost_now(void)
{
	struct cost cost = { .instructions = now_ns() };

	if (has_model) {
		cost.pmu_reads = model_pmu_reads();
		cost.pmu_writes = model_pmu_writes();
	}
#ifdef __x86_64__
	if (model_has_rdt()) {
		cost.rdt_reads = model_rdt_reads();
		cost.rdt_writes = model_rdt_writes();
		cost.rdt_counter_reads = model_rdt_counter_reads();
	}
#endif
	return cost;
}

struct cost cost_per(struct cost after, struct cost before, double units)
{
	return (struct cost){
		.instructions = (after.instructions - before.instructions) / units,
		.pmu_reads = (after.pmu_reads - before.pmu_reads) / units,
		.pmu_writes = (after.pmu_writes - before.pmu_writes) / units,
		.rdt_reads = (after.rdt_reads - before.rdt_reads) / units,
		.rdt_writes = (after.rdt_writes - before.rdt_writes) / units,
		.rdt_counter_reads = (after.rdt_counter_reads - before.rdt_counter_reads) / units,
	};
}

struct cost baseline(void (*work)(long), long amount)
{
	struct cost best = {};

	for (int i = 0; i < REPEATS; i++) {
		struct cost before = cost_now(), cost;

		work(amount);
		cost = cost_per(cost_now(), before, 1);
		if (!i || cost.instructions < best.instructions)
			best = cost;
	}
	return best;
}

struct cost measure(void (*work)(long), long amount)
{
	struct cost cost;

	section_begin();
	cost = baseline(work, amount);
	section_end();
	return cost;
}

/* The emulator watches for these two system calls, which nothing else makes. */
void section_begin(void)
{
	getpgid(0);
}

void section_end(void)
{
	getsid(0);
	puts("section");
}

void figure(const char *name, double value)
{
	printf("figure %.3f %s\n", value, name);
}

void cost_figures(struct cost cost)
{
	figure("instructions", cost.instructions);
	figure("PMU reads", cost.pmu_reads);
	figure("PMU writes", cost.pmu_writes);
}

struct perf_event_attr counting(int kind)
{
	return has_model ? of_kind(instructions(), kind) : instructions();
}

static void yield_for_ever(void *unused)
{
	SYS(prctl(PR_SET_PDEATHSIG, SIGKILL));
	for (;;)
		sched_yield();
}

void partner_start(const char *cgroup)
{
	pid_t pid = spawn(yield_for_ever, NULL);

	if (cgroup)
		cgroup_join(cgroup, pid);
}

void yield_rounds(long rounds)
{
	while (rounds--)
		sched_yield();
}

void require_counted(int fd)
{
	CHECK_GT(event_count(fd), 0);
}

double kib_in_use(void)
{
	char *meminfo = file_read("/proc/meminfo");

	return atof(text_field(meminfo, "Slab")) + atof(text_field(meminfo, "Percpu")) +
	       atof(text_field(meminfo, "VmallocUsed"));
}
