// SPDX-License-Identifier: GPL-2.0
/*
 * A task that tours more CPUs than a history has. It has groups for each CPU, as
 * perf record opens them, and one for any CPU, as perf stat does.
 */
#include "search.h"

#define TOUR	(240 * MS)

struct tour {
	int groups;	/* for each CPU */
	long stay;
	double share;	/* of the group for any CPU */
	uint64_t longest_wait;
};

static int open_group_on(int cpu)
{
	return group_open(disabled(unlike(instructions())), on_task(0, cpu), 4);
}

static void make_tour(void *arg)
{
	int cpus = cpu_count(), any;
	struct tour *tour = arg;
	struct reading last = {};
	uint64_t wait = 0;

	for (int i = 0; i < cpus * tour->groups; i++)
		open_group_on(i / tour->groups);
	any = open_group_on(ANY_CPU);
	events_enable_all();
	for (int hop = 0; hop < TOUR / tour->stay; hop++) {
		struct reading gain;

		pin_to_cpu(hop % cpus);
		spin(tour->stay);
		gain = event_delta(any, &last);
		wait = gain.running ? 0 : wait + gain.enabled;
		if (wait > tour->longest_wait)
			tour->longest_wait = wait;
	}
	tour->share = share_of(last);
}

static void check_tour(int groups, long stay)
{
	struct tour *tour = shared_alloc(sizeof(*tour));

	*tour = (struct tour){ .groups = groups, .stay = stay };
	join(spawn(make_tour, tour));
	context("%d groups and %ld us on each CPU", groups, stay / US);
	CHECK_LE(tour->longest_wait, 2 * (groups + 1) * INTERVAL);
	/* One group runs at a time, and all have the same needs. */
	CHECK_NEAR(tour->share, 1.0 / (groups + 1), 0.06);
}

TEST(group_for_any_cpu_has_its_turns_on_a_tour, .tag = "tour", .modes = FAIR, .proof = "rotations")
{
	set_mux_interval(INTERVAL / MS);
	check_tour(2, MS);
	check_tour(1, 400 * US);
	check_tour(3, 2500 * US);
}
