// SPDX-License-Identifier: GPL-2.0
/*
 * Runs the same plays under C and under the stock policy, and compares what is
 * on the PMU at every step. SEED is the first seed and SEEDS their number.
 */
#include "play.h"

static const struct mix everything = {
	.task = 40, .cgroup = 40, .pinned = 10, .exclusive = 6, .software = 12,
};

static struct step *record(const struct mix *mix, long first, long count)
{
	struct step *steps = shared_alloc(count * STEPS * sizeof(*steps));

	for (long i = 0; i < count; i++)
		play(mix, first + i, steps + i * STEPS);
	return steps;
}

static void compare(const struct step *expected, const struct step *got, long seed)
{
	for (int at = 0; at < STEPS; at++) {
		if (!memcmp(&expected[at], &got[at], sizeof(*got)))
			continue;
		for (int i = 0; i <= at; i++)
			note("%2d %s > %s %s", i, expected[i].before, expected[i].after,
			     expected[i].action);
		note("   %s > %s %s", got[at].before, got[at].after, got[at].action);
		context("SEED=%ld SEEDS=1", seed);
		FAIL("step %d, repeated on the last line, differs from the first run under C", at);
	}
}

static void check_mix(struct mix mix)
{
	long first = test_setting("SEED", 1), count = test_setting("SEEDS", 16), rotated = 0;
	struct step *expected, *got;

	/* The first event of each kind patches the kernel, which takes many intervals. */
	cast_start();
	set_mux_interval(1);
	event_open(disabled(instructions()), SELF, -1);
	event_open(disabled(sw_event(PERF_COUNT_SW_DUMMY)), SELF, -1);

	expected = record(&mix, first, count);
	if (test_mode == MANUAL)
		module_load("policy=stock");
	got = record(&mix, first, count);

	for (long i = 0; i < count; i++)
		compare(expected + i * STEPS, got + i * STEPS, first + i);
	for (long i = 0; i < count * STEPS; i++)
		rotated += !!strcmp(expected[i].before, expected[i].after);
	context("plays in which little rotates prove little");
	CHECK_GT(rotated, count * STEPS / 20);
	if (test_mode == MANUAL)
		module_prove("rotations");
}

/* The control: a difference below is the module's, not the method's. */
TEST(c_agrees_with_itself, .modes = UNLOADED)
{
	struct mix mix = everything;

	mix.inherit = 70;
	check_mix(mix);
}

TEST(task_groups, .modes = MANUAL)
{
	check_mix((struct mix){ .task = 100, .software = 10 });
}

TEST(nested_cgroup_groups, .modes = MANUAL)
{
	check_mix((struct mix){ .cgroup = 85, .software = 10 });
}

TEST(pinned_groups, .modes = MANUAL)
{
	check_mix((struct mix){ .task = 30, .cgroup = 60, .pinned = 30, .software = 10 });
}

TEST(exclusive_groups, .modes = MANUAL)
{
	check_mix((struct mix){ .task = 40, .cgroup = 50, .pinned = 5, .exclusive = 25 });
}

TEST(every_kind_of_group, .modes = MANUAL)
{
	check_mix(everything);
}

TEST(inherited_groups, .modes = MANUAL)
{
	check_mix((struct mix){ .task = 90, .pinned = 5, .software = 15, .inherit = 80 });
}

/* With every event inherited, parent and child swap contexts instead of switching. */
TEST(cloned_contexts, .modes = MANUAL)
{
	check_mix((struct mix){ .task = 100, .software = 10, .inherit = 100 });
}
