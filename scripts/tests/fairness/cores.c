// SPDX-License-Identifier: GPL-2.0
/*
 * A task that migrates between two kinds of core. A group competes only where
 * its PMU is, though its time_enabled runs everywhere, so shares and waits are
 * measured against the time that the task spends there.
 */
#include <math.h>

#include "cores.h"
#include "lineup.h"

#define TAG	"big-little"
#define GROUPS	4	/* for each PMU: two pairs of like groups */
#define STEP	(500 * US)

struct entry {
	int size;
	bool bound;	/* to the first CPU of its kind */
};

struct tour {
	struct entry pairs[CORES][GROUPS / 2];
	long stay[CORES];
};

struct watch {
	int fd;
	bool bound;
	struct reading last;
	long waited;
};

struct outcome {
	double shares[CORES][GROUPS];
	long longest_waits[CORES][GROUPS];
	long reported_waits[CORES][GROUPS];	/* by the module */
};

static bool competes_on(const struct watch *watch, int cpu)
{
	return !watch->bound || cpu == first_cpu(core_of(cpu));
}

/* Only whole steps without progress count as a wait, so it is never overstated. */
static void stay_on(int cpu, long stay, struct watch *watches, long *longest_waits)
{
	pin_to_cpu(cpu);
	for (; stay > 0; stay -= STEP) {
		long step = stay < STEP ? stay : STEP;

		spin(step);
		for (int i = 0; i < GROUPS; i++) {
			struct watch *watch = &watches[i];

			if (event_delta(watch->fd, &watch->last).running)
				watch->waited = 0;
			else if (competes_on(watch, cpu))
				watch->waited += step;
			if (watch->waited > longest_waits[i])
				longest_waits[i] = watch->waited;
		}
	}
}

static struct outcome play(const struct tour *tour)
{
	/* Every group competes for 40 * N intervals. */
	long needed = 40 * GROUPS * MS, spent[CORES] = {};
	struct watch watches[CORES][GROUPS] = {};
	struct outcome outcome = {};
	int clocks[CPUS];

	for (int cpu = 0; cpu < CPUS; cpu++)
		clocks[cpu] = event_open(disabled(sw_event(PERF_COUNT_SW_DUMMY)), on_task(0, cpu), -1);
	for_each_core(core) {
		for (int i = 0; i < GROUPS; i++) {
			struct perf_event_attr attr = disabled(unlike(on_core(instructions(), core)));
			struct entry entry = tour->pairs[core][i / 2];
			struct target target = on_task(0, entry.bound ? first_cpu(core) : -1);

			watches[core][i].fd = group_open(attr, target, entry.size);
			watches[core][i].bound = entry.bound;
			if (entry.bound)
				needed = CPUS / CORES * 40 * GROUPS * MS;
		}
	}

	events_enable_all();
	for (int step = 0; spent[BIG] < needed || spent[LITTLE] < needed; step++) {
		enum core core = core_of(tour_cpu(step));

		stay_on(tour_cpu(step), tour->stay[core], watches[core], outcome.longest_waits[core]);
		spent[core] += tour->stay[core];
	}
	events_disable_all();

	for_each_core(core) {
		for (int i = 0; i < GROUPS; i++) {
			int fd = watches[core][i].fd;
			double there = 0;

			for (int cpu = 0; cpu < CPUS; cpu++)
				if (core_of(cpu) == core && competes_on(&watches[core][i], cpu))
					there += event_read(clocks[cpu]).running;
			outcome.shares[core][i] = event_read(fd).running / there;
			if (module_is_loaded())
				outcome.reported_waits[core][i] = fd_figure(fd, "longest_wait_us") * US;
		}
	}
	return outcome;
}

struct run {
	const struct tour *tour;
	struct outcome *outcome;
};

static void play_in_child(void *arg)
{
	const struct run *run = arg;

	*run->outcome = play(run->tour);
}

/* In a process of its own, whose exit closes every member of every group. */
static const struct outcome *outcome_of(const struct tour *tour)
{
	struct run run = { tour, shared_alloc(sizeof(*run.outcome)) };

	join(spawn(play_in_child, &run));
	return run.outcome;
}

static double least(const double *shares)
{
	double least = shares[0];

	for (int i = 1; i < GROUPS; i++)
		least = fmin(least, shares[i]);
	return least;
}

static char *listed(const double *shares)
{
	char *text = "";

	for (int i = 0; i < GROUPS; i++)
		text = format("%s %.2f", text, shares[i]);
	return text;
}

static void check_tour(const struct tour *tour)
{
	const struct outcome *c, *fair;

	set_mux_interval(1);
	c = outcome_of(tour);
	module_load("policy=fair");
	fair = outcome_of(tour);
	module_prove("rotations");

	for_each_core(core)
		note("%s: C%s, fair%s", core == BIG ? "big" : "little",
		     listed(c->shares[core]), listed(fair->shares[core]));
	for_each_core(core) {
		context("core %d", core);
		CHECK_GE(least(fair->shares[core]), least(c->shares[core]) - 0.03);
		for (int i = 0; i < GROUPS; i++) {
			context("core %d, group %d", core, i);
			CHECK_GT(fair->shares[core][i], 0);
			CHECK_NEAR(fair->shares[core][i], fair->shares[core][i ^ 1], 0.05);
			CHECK_LE(fair->longest_waits[core][i], 2 * GROUPS * MS);
		}
	}
	for_each_core(core) {
		for (int i = 0; i < GROUPS; i++) {
			context("core %d, group %d, seen to wait for %ld ns", core, i,
				fair->longest_waits[core][i]);
			CHECK_RANGE(fair->reported_waits[core][i], fair->longest_waits[core][i],
				    2 * GROUPS * MS);
		}
	}
}

#define UNLIKE_SIZES	{ [BIG] = { { 4 }, { 2 } }, [LITTLE] = { { 3 }, { 1 } } }

TEST(stays_shorter_than_an_interval_are_shared, .tag = TAG, .modes = MANUAL)
{
	check_tour(&(struct tour){ UNLIKE_SIZES, { 300 * US, 300 * US } });
}

TEST(stays_of_one_interval_are_shared, .tag = TAG, .modes = MANUAL)
{
	check_tour(&(struct tour){ UNLIKE_SIZES, { MS, MS } });
}

/* Each absence is longer than the bound on a wait. */
TEST(long_stays_are_shared, .tag = TAG, .modes = MANUAL)
{
	check_tour(&(struct tour){ UNLIKE_SIZES, { 9500 * US, 12500 * US } });
}

TEST(groups_for_one_cpu_share_with_those_for_its_kind, .tag = TAG, .modes = MANUAL)
{
	check_tour(&(struct tour){
		.pairs = { [BIG] = { { 6 }, { 6, true } }, [LITTLE] = { { 4, true }, { 4 } } },
		.stay = { 2500 * US, 2500 * US },
	});
}

/* Three groups take turns on each PMU, so each waits for two intervals at a time. */
TEST(time_on_the_other_core_is_no_wait, .tag = TAG, .modes = LOADED, .proof = "rotations")
{
	int fds[CORES][3];

	set_mux_interval(1);
	for_each_core(core) {
		for (int i = 0; i < 3; i++)
			fds[core][i] = group_open(unlike(on_core(instructions(), core)), SELF,
						  counters_of(core));
	}
	for (int step = 0; step < CPUS; step++) {
		pin_to_cpu(tour_cpu(step));
		spin(40 * MS);
	}
	/* The big groups are read in mid-absence. */
	for_each_core(core) {
		for (int i = 0; i < 3; i++) {
			context("core %d, group %d", core, i);
			CHECK_RANGE(fd_figure(fds[core][i], "longest_wait_us") * US, MS / 2, 2 * 3 * MS);
		}
	}
}

/* What one PMU refuses says nothing about the other. */
TEST(full_pmu_holds_up_no_group_of_the_other, .tag = TAG, .modes = FAIR, .proof = "rotations")
{
	set_mux_interval(1);
	for_each_core(full) {
		enum core free = !full;
		int blockers[6], starved, fds[2 * 6], count = 2 * counters_of(free);
		long work = 0;

		context("core %d is full", full);
		events_open(blockers, counters_of(full),
			    pinned(unlike(on_core(instructions(), full))), SELF);
		starved = event_open(unlike(on_core(instructions(), full)), SELF, -1);
		pin_to_cpu(first_cpu(full));
		events_open(fds, count, unlike(on_core(user_instructions(), free)), SELF);
		for (int step = 0; step < 60; step++) {
			pin_to_cpu(tour_cpu(step));
			spin(1700 * US);
			work += core_of(tour_cpu(step)) == free ? 1700 * US : 0;
		}
		CHECK_EQ(event_read(starved).running, 0);
		for (int i = 0; i < count; i++)
			CHECK_NEAR((double)event_count(fds[i]) / work, 0.5, 0.05);
		events_close(blockers, counters_of(full));
		events_close(fds, count);
		close(starved);
	}
}
