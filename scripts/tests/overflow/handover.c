// SPDX-License-Identifier: GPL-2.0
/* An NMI during a hand-over that reloads the counter leaves that counter running. */
#include <sched.h>

#include "pair.h"
#include "sampler.h"

#define FIXED_CTR0	0x309
#define COUNTER_RANGE	(1ULL << 48)
/* A counting event with only this much left of its period is reloaded when handed over. */
#define NEARLY_OVER	(1ULL << 29)
#define KERNEL_PERIOD	4001
#define SWITCHES	1000
#define WORK		1000

static void work_in(void *cgroup)
{
	cgroup_join(cgroup, 0);
	for (;;) {
		spin(WORK);
		sched_yield();
	}
}

static uint64_t left_on_fixed_counter(void)
{
	return COUNTER_RANGE - msr_read(FIXED_CTR0);
}

/* Both cgroups count user instructions on the first fixed counter. */
TEST(nmi_lands_in_a_reload, .tag = "intel", .modes = STOCK, .proof = "groups_handed_over")
{
	struct perf_event_attr attr = pinned(hw_event(PERF_COUNT_HW_CPU_CYCLES));
	char *ours = cgroup_make("ours"), *theirs = cgroup_make("theirs");
	struct rng rng = { .state = 1 };
	struct reading last = {};
	struct sampler sampler;
	uint64_t turn;
	int fd;

	run_realtime();
	forbid_throttling();
	cgroup_join(ours, 0);
	spawn(work_in, theirs);
	sched_yield();
	count_on(in_cgroup(ours, 0));
	fd = count_on(in_cgroup(theirs, 0));
	sched_yield();
	turn = event_delta(fd, &last).value;
	CHECK_GT(turn, WORK);

	sampler = sampler_open(attr, KERNEL_PERIOD, on_cpu(0), -1);
	event_enable(sampler.fd);

	for (int i = 0; i < SWITCHES; i++) {
		/* Keeps the NMIs from falling into step with the switches. */
		spin(2 * rng_below(&rng, KERNEL_PERIOD / 2));
		msr_write(FIXED_CTR0, COUNTER_RANGE - NEARLY_OVER);
		sched_yield();

		context("switch %d", i);
		CHECK_GT(left_on_fixed_counter(), NEARLY_OVER);
		CHECK_EQ(event_delta(fd, &last).value, turn);
		sampler_drain(&sampler);
	}
	CHECK_GE(module_stat("groups_handed_over"), 2 * SWITCHES);
	CHECK_GE(module_stat(HANDLED), SWITCHES);
}
