// SPDX-License-Identifier: GPL-2.0
/* Seeded sets of events on a tree of cgroups: each counts exactly the work below it. */
#include "pair.h"
#include "resumed.h"

#define NODES		9
#define MAX_PER_NODE	2

/* No path from the top is longer than three, so two events a node always fit. */
static const char *const nodes[NODES] = {
	"t", "t/a", "t/a/x", "t/a/y", "t/b", "t/b/x", "t/c", "u", "u/a",
};

static bool is_below(int node, int ancestor)
{
	return !strncmp(nodes[node], nodes[ancestor], strlen(nodes[ancestor]));
}

/* Mostly, the nodes of a level have the same events. Intel's sixth counter is a fixed one. */
static struct perf_event_attr pick_event(struct rng *rng, int node, int nth)
{
	int level = strlen(nodes[node]) / 2;

	if (!level && !nth)
		return user_instructions();
	return of_kind(user_instructions(),
		       rng_percent(rng, 25) ? rng_below(rng, 10) : level * MAX_PER_NODE + nth);
}

static int open_node(struct rng *rng, int node, struct target target, int *fds)
{
	int count = rng_below(rng, MAX_PER_NODE + 1);

	for (int i = 0; i < count; i++) {
		struct perf_event_attr attr = pick_event(rng, node, i);
		bool member = i && rng_percent(rng, 40);

		attr.pinned = !member && rng_percent(rng, 25);
		attr.exclude_guest = rng_percent(rng, 20);
		attr.sample_period = rng_percent(rng, 10) ? 100 * MS : 0;
		fds[i] = event_open(attr, target, member ? fds[0] : -1);
	}
	return count;
}

TEST(parents_equal_the_sum_of_their_children, .proof = "cgroup_switches_fast", .timeout = 3600)
{
	int fds[NODES][MAX_PER_NODE], counts[NODES];
	long first = test_setting("SEED", 1);
	struct worker workers[NODES];
	struct target targets[NODES];

	for (int n = 0; n < NODES; n++) {
		workers[n] = worker_start(cgroup_make("%s", nodes[n]), 0);
		targets[n] = in_cgroup(cgroup_make("%s", nodes[n]), 0);
	}
	for (long seed = first; seed < first + test_setting("SEEDS", 30); seed++) {
		struct rng rng = { seed };
		long work[NODES] = {};

		for (int n = 0; n < NODES; n++)
			counts[n] = open_node(&rng, n, targets[n], fds[n]);
		for (int n = 0; n < NODES; n++) {
			long slice = 2 * rng_below(&rng, 20000), rounds = rng_below(&rng, 20);

			worker_post(&workers[n], slice, rounds);
			for (int ancestor = 0; ancestor < NODES; ancestor++)
				if (is_below(n, ancestor))
					work[ancestor] += worker_cost(slice, rounds);
		}
		for (int n = 0; n < NODES; n++)
			worker_wait(&workers[n]);
		for (int n = 0; n < NODES; n++) {
			context("SEED=%ld, cgroup %s", seed, nodes[n]);
			for (int i = 0; i < counts[n]; i++)
				CHECK_EQ(event_count(fds[n][i]), work[n]);
			events_close(fds[n], counts[n]);
		}
	}
	check_resumed(1);
}
