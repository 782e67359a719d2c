// SPDX-License-Identifier: GPL-2.0
/*
 * The fair policy's promise, on seeded line-ups: among N flexible groups that
 * compete, one that can fit waits at most 2 * N intervals of its own enabled
 * time; like groups get like shares; and one that cannot fit never runs.
 */
#include "lineup.h"

#define RUN_MS		300
#define IDLE_CGROUPS	3
#define IDLE_GROUPS	12

struct watch {
	struct reading first;
	struct reading last;
	uint64_t waited;
	uint64_t longest_wait;
};

/* A wait is counted from the first look that finds no progress, so it is never overstated. */
static void look(struct lineup *lineup, struct watch *watches)
{
	for (int i = 0; i < lineup->count; i++) {
		struct watch *watch = &watches[i];
		struct reading gain = event_delta(lineup->fds[i], &watch->last);

		watch->waited = gain.running ? 0 : watch->waited + gain.enabled;
		if (watch->waited > watch->longest_wait)
			watch->longest_wait = watch->waited;
	}
}

static int groups_at(struct lineup *lineup, enum place place)
{
	int count = 0;

	for (int i = 0; i < lineup->count; i++)
		count += lineup->places[i] == place;
	return count;
}

/* N for a group at @place. Only one of the two cgroups runs at a time. */
static int competitors(struct lineup *lineup, enum place place)
{
	int a = groups_at(lineup, CGROUP_A), b = groups_at(lineup, CGROUP_B);

	if (place == CGROUP_A)
		return lineup->count - b;
	if (place == CGROUP_B)
		return lineup->count - a;
	return lineup->count - (a < b ? a : b);
}

/* Their groups are older than any of the line-up, and must lengthen no wait. */
static void add_idle_cgroups(void)
{
	int fds[IDLE_GROUPS];

	for (int i = 0; i < IDLE_CGROUPS; i++)
		events_open(fds, IDLE_GROUPS, unlike(instructions()),
			    in_cgroup(cgroup_make("top/idle%d", i), 0));
}

static void check_lineup(struct lineup *lineup, uint64_t seed)
{
	static const enum place task_places[] = { TASK, TASK_HERE, TASK, TASK_HERE };
	static const enum place cpu_places[] = { CPU, PARENT, CGROUP_A, CGROUP_B };
	struct rng rng = { seed };
	const enum place *places = rng_percent(&rng, 40) ? task_places : cpu_places;
	int taken = rng_below(&rng, 3), twins = 2 + rng_below(&rng, 5);
	bool like_cgroups = seed % 2;
	struct watch watches[MAX_GROUPS] = {};
	char *description = "";

	occupy_counters(taken);
	add_idle_cgroups();
	for (int i = 0; i < twins; i++) {
		int place = places[rng_below(&rng, 4)], size = 1 + rng_below(&rng, COUNTERS);
		bool both = like_cgroups && (place == CGROUP_A || place == CGROUP_B);

		if (both)
			lineup_add_to_both(lineup, size, 2);
		else
			lineup_add(lineup, place, size, 2);
		description = format("%s, 2 of %d at %s", description, size,
				     both ? "both cgroups" : format("place %d", place));
	}
	/* A group may have run before its last member joined. */
	for (int i = 0; i < lineup->count; i++)
		watches[i].first = watches[i].last = event_read(lineup->fds[i]);
	for (int ms = 0; ms < RUN_MS; ms += 2) {
		workers_take_turns(lineup->pair.workers, 2, 250 * US, 4);
		look(lineup, watches);
	}

	for (int i = 0; i < lineup->count; i++) {
		long bound = 2 * competitors(lineup, lineup->places[i]) * MS;

		context("SEED=%lu, group %d: %d pinned%s", seed, i, taken, description);
		if (lineup->sizes[i] > COUNTERS - taken) {
			CHECK_EQ(watches[i].last.running, watches[i].first.running);
			continue;
		}
		CHECK_LE(watches[i].longest_wait, bound);
		/* A look misses the ends of a wait, which the module's own account has. */
		CHECK_LE(fd_figure(lineup->fds[i], "longest_wait_us") * US, bound);
		CHECK_NEAR(share_of(watches[i].last), share_of(watches[i ^ 1].last), 0.05);
	}
}

static void check_seed(void *seed)
{
	struct lineup *lineup = lineup_start(1);

	check_lineup(lineup, *(long *)seed);
	for (int i = 0; i < 2; i++)
		worker_stop(&lineup->pair.workers[i]);
}

TEST(random_lineups_keep_the_promise, .modes = FAIR, .proof = "rotations", .timeout = 3600)
{
	long first = test_setting("SEED", 1);

	for (long seed = first; seed < first + test_setting("SEEDS", 20); seed++)
		join(spawn(check_seed, &seed));
}
