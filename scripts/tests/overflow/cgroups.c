// SPDX-License-Identifier: GPL-2.0
/* A counter that two cgroups use in turn is reloaded among NMIs, and goes on running. */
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

/*
 * Both cgroups count user instructions on the first fixed counter. Before each
 * switch it has @least of them to go, and up to @spread more.
 */
static void switch_before_overflow(uint64_t least, int spread)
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
	/* A cgroup's groups do not resume at its first arrival after a change. */
	sched_yield();
	CHECK_EQ(event_delta(fd, &last).value, turn);

	for (int i = 0; i < SWITCHES; i++) {
		/* Keeps the NMIs from falling into step with the switches. */
		spin(2 * rng_below(&rng, KERNEL_PERIOD / 2));
		msr_write(FIXED_CTR0, COUNTER_RANGE - least - rng_below(&rng, spread + 1));
		sched_yield();

		context("switch %d", i);
		CHECK_GT(left_on_fixed_counter(), NEARLY_OVER);
		CHECK_EQ(event_delta(fd, &last).value, turn);
		sampler_drain(&sampler);
	}
	CHECK_GE(module_stat("groups_handed_over"), 2 * SWITCHES);
	CHECK_GE(module_stat(HANDLED), SWITCHES);
}

TEST(nmi_lands_in_the_reload_of_a_hand_over, .tag = "handover", .modes = MANUAL)
{
	setenv("RUST_PERF_KO", "/usr/local/bin/rust_perf.ko", 1);
	module_load("policy=stock");
	switch_before_overflow(NEARLY_OVER, 0);
	module_prove("groups_handed_over");
}

/* It overflows on the way to the switch, or during the other cgroup's turn. */
TEST(shared_counter_overflows_at_a_switch, .tag = "intel", .modes = FAIR, .proof = "groups_shared")
{
	switch_before_overflow(1, WORK);
}
