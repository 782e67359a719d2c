// SPDX-License-Identifier: GPL-2.0
/* Plays seeded histories, in which every reading must be the ledger's. */
#include "history.h"

#define STEPS	250

enum interruption { SHARING_OFF, POLICY_STOCK, UNLOAD, FALLBACK, LATE_FALLBACK, INTERRUPTIONS };

static void unload(struct history *history)
{
	history->groups_shared += module_stat("groups_shared");
	history->counters_evicted += module_stat("counters_evicted");
	module_unload();
}

static void stop_sharing(struct history *history, enum interruption how)
{
	if (how == SHARING_OFF)
		module_set("sharing", "off");
	else if (how == POLICY_STOCK)
		module_set("policy", "stock");
	else if (how == UNLOAD)
		unload(history);
	else if (how == FALLBACK)
		fall_back();
	else
		file_write(MODULE_DEBUGFS "/fail", "sched_in");
}

static void resume_sharing(struct history *history, enum interruption how)
{
	if (how >= FALLBACK)
		unload(history);
	if (how == SHARING_OFF)
		module_set("sharing", "on");
	else if (how == POLICY_STOCK)
		module_set("policy", "fair");
	else
		module_load("policy=fair");
	CHECK_STR(module_get("state"), "attached");
}

static void meddle(struct history *history)
{
	int choice = rng_below(&history->rng, 10);

	sleep_ns(rng_below(&history->rng, 200) * US);
	if (choice < 4) {
		move_visit(history);
	} else if (choice < 6) {
		move_map(history);
	} else if (choice < 8 && !history->is_crowded && module_is_loaded()) {
		module_try_set("sharing", "off");
		module_try_set("sharing", "on");
	}
}

static void move_work(struct history *history)
{
	int cast = 1 + rng_below(&history->rng, (1 << ACTORS) - 1);

	if (history->is_short)
		return;
	for (int i = 0; i < ACTORS; i++) {
		struct actor *actor = &history->actors[i];
		struct act act;

		if (!(cast & 1 << i))
			continue;
		act.count = 2 * rng_below(&history->rng, 100000);
		act.rounds = 1 + rng_below(&history->rng, 4);
		act.forks = rng_percent(&history->rng, 15);
		trace(history, NULL, format("task %d in cgroup %d on CPU %d runs %ld, its child %ld",
					    actor->worker.pid, actor->cgroup, actor->cpu,
					    actor_cost(act), child_cost(act)));
		actor_post(&actor->worker, act);
		ledger_charge(history, actor, act);
	}
	meddle(history);
	for (int i = 0; i < ACTORS; i++)
		if (cast & 1 << i)
			worker_wait(&history->actors[i].worker);
}

#define MOVE(name, weight) { #name, move_##name, weight }

static const struct move {
	const char *name;
	void (*make)(struct history *history);
	int percent;
} moves[] = {
	MOVE(work, 20), MOVE(open, 16), MOVE(add_sibling, 11), MOVE(close, 12), MOVE(toggle, 11),
	MOVE(reset, 5), MOVE(read, 10), MOVE(map, 4), MOVE(change_cgroup, 5), MOVE(migrate, 5),
	MOVE(replace_actor, 1),
};

static void make_move(struct history *history, int step)
{
	int choice = rng_below(&history->rng, 100);
	const struct move *move = moves;

	while (choice >= move->percent)
		choice -= move++->percent;
	context("seed %ld, step %d: %s", history->seed, step, move->name);
	move->make(history);
}

static void interrupt_sharing(struct history *history, int step)
{
	enum interruption how = rng_below(&history->rng, INTERRUPTIONS);

	context("seed %ld, step %d: interruption %d", history->seed, step, how);
	history->is_short = history->is_crowded;
	trace(history, NULL, format("interruption %d", how));
	stop_sharing(history, how);
	for (int left = rng_below(&history->rng, 12); left; left--)
		make_move(history, step);
	trace(history, NULL, "sharing resumes");
	resume_sharing(history, how);
	if (history->is_short) {
		/* A group that was waiting is put on at the next rotation, at the latest. */
		sleep_ns(20 * MS);
		for_each_entry(entry, history)
			ledger_excuse_wait(entry);
	}
	history->is_short = false;
}

static void play(struct history *history)
{
	static const char *const names[CGROUPS] = { "", "a", "a/b", "a/b/c", "a/d", "e" };

	history->paths[0] = CGROUP_ROOT;
	for (int i = 1; i < CGROUPS; i++)
		history->paths[i] = cgroup_make("%s", names[i]);
	for (int i = 0; i < ACTORS; i++)
		cast_actor(history, i);
	for (int i = 0; i < MAX_EVENTS / 2; i++)
		move_open(history);

	for (int step = 0; step < STEPS; step++) {
		if (test_mode == MANUAL && rng_percent(&history->rng, 2))
			interrupt_sharing(history, step);
		make_move(history, step);
	}

	context("seed %ld, at the end", history->seed);
	for_each_entry(entry, history)
		ledger_check(history, entry);
	for_each_entry(entry, history)
		close_entry(history, entry);
	for (int i = 0; i < ACTORS; i++) {
		worker_stop(&history->actors[i].worker);
		close(history->actors[i].anchor);
	}
}

static void play_seeds(bool is_crowded)
{
	long first = test_setting("SEED", 1), seeds = test_setting("SEEDS", 3);
	long readings = 0, evictions = 0;

	actor_calibrate();
	for (long seed = first; seed < first + seeds; seed++) {
		struct history history = { .seed = seed, .rng = { seed } };

		history.is_crowded = is_crowded;
		if (test_mode == MANUAL)
			module_load("policy=fair");
		play(&history);
		if (test_mode == MANUAL) {
			CHECK_STR(module_get("state"), "attached");
			unload(&history);
			CHECK_GT(history.groups_shared, 0);
		}
		readings += history.readings;
		evictions += history.counters_evicted;
	}
	note("%ld readings above zero, %ld evictions", readings, evictions);
	CHECK(evictions || !is_crowded || seeds == 1);
	CHECK_GT(readings, 0);
}

/* Under C, this shows that the ledger is right. */
TEST(history_that_fits_is_exact, .modes = UNLOADED | MANUAL, .tag = "smp", .timeout = 3600)
{
	play_seeds(false);
}

TEST(crowded_history_is_exact, .modes = MANUAL, .tag = "smp", .timeout = 3600)
{
	play_seeds(true);
}
