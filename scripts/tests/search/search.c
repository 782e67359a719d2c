// SPDX-License-Identifier: GPL-2.0
/*
 * Plays each history under C and then under the fair policy. SEED is the first
 * seed and SEEDS their number; WITHOUT is a mask of groups to leave out.
 */
#include "search.h"

#define DEFAULT_SEEDS	8

struct tally {
	int waits, twins, priorities;
	int broken, broken_by_c;
	uint64_t rotations, subscriptions;
};

static void try_history(const struct history *history, struct trace *traces, struct tally *tally)
{
	struct trace *under_c = &traces[0], *under_fair = &traces[1];
	struct verdict verdict;

	context("%s", history_text(history));
	play(history, 0, under_c);
	module_load(format("policy=fair sharing=%d", history->sharing));
	play(history, under_c->steps, under_fair);
	CHECK_STR(module_get("state"), "attached");
	CHECK_GT(module_stat("sched_ins") + module_stat("quick_placements"), 0);
	tally->rotations += module_stat("rotations");
	tally->subscriptions += module_stat("groups_shared");
	module_unload();

	verdict = judge(history, under_fair, under_c);
	if (verdict.broken)
		note("%s\n%s", history_text(history), verdict.broken);
	tally->broken += !!verdict.broken;
	tally->waits += verdict.waits;
	tally->twins += verdict.twins;
	tally->priorities += verdict.priorities;
	/* The control: C makes no such promises, and the judge must see that. */
	if (!tally->broken_by_c)
		tally->broken_by_c = !!judge(history, under_c, under_c).broken;
}

TEST(random_histories_keep_the_promises, .modes = MANUAL, .timeout = 86400)
{
	long first = test_setting("SEED", 1), seeds = test_setting("SEEDS", DEFAULT_SEEDS);
	struct trace *traces = shared_alloc(2 * sizeof(*traces));
	struct tally tally = {};

	set_mux_interval(INTERVAL / MS);
	/* The first event of a task patches the kernel, which takes many intervals. */
	event_open(disabled(sw_event(PERF_COUNT_SW_DUMMY)), SELF, -1);
	for (long seed = first; seed < first + seeds; seed++) {
		struct history history = history_make(seed, test_setting("WITHOUT", 0));

		try_history(&history, traces, &tally);
	}
	context("%ld histories from SEED=%ld", seeds, first);
	note("judged the waits of %d groups, %d pairs of twins and %d least shares", tally.waits,
	     tally.twins, tally.priorities);
	CHECK_EQ(tally.broken, 0);
	if (seeds >= DEFAULT_SEEDS) {
		CHECK_GT(tally.rotations, 0);
		CHECK_GT(tally.subscriptions, 0);
		CHECK_GT(tally.waits, 0);
		CHECK_GT(tally.priorities, 0);
		CHECK(tally.broken_by_c);
	}
}
