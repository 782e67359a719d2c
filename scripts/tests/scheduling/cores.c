// SPDX-License-Identifier: GPL-2.0
/* Exact counts of tasks that migrate between two kinds of core, each with its own PMU. */
#include <sched.h>

#include "cores.h"
#include "pair.h"

#define TAG	"big-little"
#define MANY	9	/* more than either PMU holds */

static struct perf_event_attr work_on(enum core core)
{
	return unlike(on_core(user_instructions(), core));
}

static void open_many(int fds[CORES][MANY], struct target target)
{
	for_each_core(core)
		events_open(fds[core], MANY, work_on(core), target);
}

/* The work that events have seen, if they all had turns and kept the PMU of @core full. */
static long work_seen(const int *fds, enum core core)
{
	uint64_t total = rotated_total(fds, MANY);

	CHECK_EQ(total % counters_of(core), 0);
	return total / counters_of(core);
}

/* Moves a worker that is in mid-job, at no fixed point of an interval. */
static void chase(struct worker *worker, int steps)
{
	for (int step = 0; step < steps; step++) {
		worker_move(worker, tour_cpu(step));
		sleep_ns((300 + step * 370 % 1900) * US);
	}
}

TEST(each_pmu_counts_the_work_on_its_cores, .tag = TAG)
{
	struct worker worker = worker_start(NULL, 0);
	struct target task = on_task(worker.pid, -1);
	int flexible[CORES], fixed[CORES], here[CPUS];
	long work[CORES] = {};

	for_each_core(core) {
		flexible[core] = group_open(work_on(core), task, 2);
		fixed[core] = event_open(pinned(on_core(user_instructions(), core)), task, -1);
	}
	for (int cpu = 0; cpu < CPUS; cpu++)
		here[cpu] = count_on(on_task(worker.pid, cpu));
	for (int step = 0; step < 2 * CPUS; step++) {
		int cpu = tour_cpu(step);

		worker_move(&worker, cpu);
		worker_spin(&worker, (cpu + 1) * SLICE);
		work[core_of(cpu)] += worker_cost((cpu + 1) * SLICE, 1);
		for_each_core(core) {
			context("step %d, core %d", step, core);
			CHECK_EQ(event_count(flexible[core]), work[core]);
			CHECK_EQ(event_count(fixed[core]), work[core]);
			CHECK_EQ(events_total(here + first_cpu(core), CPUS / CORES), work[core]);
		}
	}
}

TEST(both_pmus_multiplex_without_loss, .tag = TAG, .proof = "rotations")
{
	struct worker worker = worker_start(NULL, 0);
	int fds[CORES][MANY];

	set_mux_interval(1);
	open_many(fds, on_task(worker.pid, -1));
	run_realtime();
	worker_post(&worker, SLICE, 5 * ROUNDS);
	chase(&worker, 60);
	worker_wait(&worker);
	CHECK_EQ(work_seen(fds[BIG], BIG) + work_seen(fds[LITTLE], LITTLE),
		 worker_cost(SLICE, 5 * ROUNDS));
}

/* Nothing may be placed, or fail to be pinned, on a PMU that this CPU does not have. */
TEST(events_change_while_the_task_is_on_the_other_core, .tag = TAG)
{
	run_realtime();
	for_each_core(core) {
		struct perf_event_attr attr = work_on(core);
		int fds[4], closed;

		context("core %d", core);
		pin_to_cpu(first_cpu(!core));
		closed = event_open(attr, SELF, -1);
		fds[0] = event_open(attr, SELF, -1);
		fds[1] = event_open(pinned(attr), SELF, -1);
		fds[2] = event_open(disabled(attr), SELF, -1);
		fds[3] = event_open(disabled(pinned(attr)), SELF, -1);
		event_enable(fds[2]);
		event_enable(fds[3]);
		close(closed);
		spin(10 * MS);
		for (int i = 0; i < ARRAY_SIZE(fds); i++)
			CHECK_EQ(event_read(fds[i]).running, 0);

		pin_to_cpu(first_cpu(core));
		spin(MS);
		pin_to_cpu(first_cpu(!core));
		CHECK_RANGE(event_count(fds[0]), MS, MS + 1000);
		for (int i = 1; i < ARRAY_SIZE(fds); i++)
			CHECK_EQ(event_count(fds[i]), event_count(fds[0]));
		events_close(fds, ARRAY_SIZE(fds));
	}
}

TEST(pinned_events_fail_only_on_the_smaller_pmu, .tag = TAG)
{
	struct worker worker = worker_start(NULL, 0);
	int count = counters_of(LITTLE) + 1, fds[CORES][MANY];

	for_each_core(core)
		events_open(fds[core], count, pinned(work_on(core)), on_task(worker.pid, -1));
	worker_spin(&worker, MS);
	CHECK(!event_in_error(fds[LITTLE][count - 1]));
	for (int step = 1; step <= 2; step++) {
		worker_move(&worker, tour_cpu(step));
		worker_spin(&worker, MS);
	}
	CHECK(event_in_error(fds[LITTLE][count - 1]));
	CHECK_EQ(events_total(fds[LITTLE], count - 1), (count - 1) * worker_cost(MS, 1));
	CHECK_EQ(events_total(fds[BIG], count), count * 2 * worker_cost(MS, 1));
}

TEST(mixed_group_belongs_to_one_kind_of_core, .tag = TAG, .proof = "mixed_groups_moved")
{
	int faults[CORES];

	for_each_core(core) {
		faults[core] = event_open(sw_event(PERF_COUNT_SW_PAGE_FAULTS), SELF, -1);
		event_open(work_on(core), SELF, faults[core]);
		CHECK_ERRNO(event_try(work_on(!core), SELF, faults[core]), EINVAL);
	}
	for_each_core(core) {
		struct reading own, other;

		pin_to_cpu(first_cpu(core));
		touch_pages(1);
		own = event_read(faults[core]);
		other = event_read(faults[!core]);
		touch_pages(50);
		CHECK_RANGE(event_delta(faults[core], &own).value, 50, 55);
		CHECK_EQ(event_delta(faults[!core], &other).running, 0);
	}
}

static void wander(void *first_step)
{
	for (int step = 0; step < 24; step++) {
		pin_to_cpu(tour_cpu(*(int *)first_step + step));
		for (int i = 0; i < 10; i++) {
			spin(SLICE);
			sched_yield();
		}
	}
}

/* The children meet on each CPU, where their cloned contexts are swapped. */
TEST(children_inherit_the_events_of_both_pmus, .tag = TAG, .proof = "contexts_inherited")
{
	int truth[CORES], fds[CORES][MANY];
	pid_t children[3];

	set_mux_interval(1);
	for_each_core(core) {
		struct perf_event_attr attr = disabled(inherited(work_on(core)));

		truth[core] = event_open(pinned(attr), SELF, -1);
		events_open(fds[core], MANY, next_kind(attr), SELF);
	}
	events_enable_all();
	for (int i = 0; i < ARRAY_SIZE(children); i++)
		children[i] = spawn(wander, &i);
	for (int i = 0; i < ARRAY_SIZE(children); i++)
		join(children[i]);
	events_disable_all();

	for_each_core(core) {
		context("core %d", core);
		CHECK_RANGE(event_count(truth[core]), 36 * MS, 36 * MS * 1.01);
		CHECK_EQ(rotated_total(fds[core], MANY),
			 (counters_of(core) - 1) * event_count(truth[core]));
	}
}

/* The cgroups have the same events, so a switch can hand counters over. */
TEST(cgroups_multiplex_on_both_pmus, .tag = TAG, .proof = "cgroup_cache_hits")
{
	struct perf_event_attr attr = unlike(user_instructions());
	struct worker workers[2];
	int fds[2][CPUS][MANY];

	set_mux_interval(1);
	for (int i = 0; i < 2; i++) {
		char *home = cgroup_make("%d", i);

		workers[i] = worker_start(home, 0);
		for (int cpu = 0; cpu < CPUS; cpu++)
			events_open(fds[i][cpu], MANY, attr, in_cgroup(home, cpu));
	}
	for (int step = 0; step < CPUS; step++) {
		for (int i = 0; i < 2; i++)
			worker_move(&workers[i], tour_cpu(step));
		workers_take_turns(workers, 2, SLICE, ROUNDS / 4);
		/* Turns in step with the timer could hide a cgroup from C's rotations. */
		for (int i = 0; i < 2; i++)
			worker_spin(&workers[i], MANY * MS);
	}
	for (int cpu = 0; cpu < CPUS; cpu++) {
		for (int i = 0; i < 2; i++) {
			context("CPU %d, cgroup %d", cpu, i);
			CHECK_EQ(work_seen(fds[i][cpu], core_of(cpu)),
				 worker_cost(SLICE, ROUNDS / 4) + worker_cost(MANY * MS, 1));
		}
	}
}

TEST(samples_come_from_both_pmus, .tag = TAG, .proof = "overflows_handled")
{
	struct worker worker = worker_start(NULL, 0);
	struct ring rings[CORES];
	int fds[CORES];

	for_each_core(core) {
		struct perf_event_attr attr = work_on(core);

		attr.sample_period = 3 * SLICE;
		fds[core] = event_open(attr, on_task(worker.pid, -1), -1);
		rings[core] = ring_map(fds[core], 1);
	}
	run_realtime();
	worker_post(&worker, SLICE, ROUNDS);
	chase(&worker, 12);
	worker_wait(&worker);
	CHECK_EQ(events_total(fds, CORES), JOB);
	for_each_core(core) {
		long samples = ring_count(&rings[core], PERF_RECORD_SAMPLE);

		CHECK_GT(samples, 0);
		CHECK_EQ(samples, event_count(fds[core]) / (3 * SLICE));
	}
}

TEST(every_little_core_goes_and_comes_back, .tag = TAG, .proof = "rotations")
{
	struct worker worker = worker_start(NULL, first_cpu(LITTLE));
	int fds[CORES][MANY];
	long before;

	set_mux_interval(1);
	open_many(fds, on_task(worker.pid, -1));
	worker_post(&worker, SLICE, 5 * ROUNDS);
	sleep_ns(15 * MS);
	for (int cpu = first_cpu(LITTLE); cpu < CPUS; cpu++)
		cpu_set_online(cpu, false);
	worker_wait(&worker);
	before = work_seen(fds[LITTLE], LITTLE);
	CHECK_EQ(before + work_seen(fds[BIG], BIG), worker_cost(SLICE, 5 * ROUNDS));

	cpu_set_online(CPUS - 1, true);
	worker_move(&worker, CPUS - 1);
	worker_spin(&worker, 5 * MS);
	CHECK_EQ(work_seen(fds[LITTLE], LITTLE) - before, worker_cost(5 * MS, 1));
}

/* Each policy is loaded with the task on each kind of core, and unloaded on the other. */
TEST(reloading_loses_no_count_on_either_pmu, .tag = TAG, .modes = MANUAL)
{
	static const char *const policies[] = { "policy=stock", "policy=fair" };
	struct worker worker = worker_start(NULL, 0);
	int fds[CORES][MANY];
	long jobs = 0;

	set_mux_interval(1);
	open_many(fds, on_task(worker.pid, -1));
	run_realtime();
	for (int i = 0; i < ARRAY_SIZE(policies); i++) {
		for_each_core(core) {
			uint64_t unloaded;

			context("%s, loaded on core %d", policies[i], core);
			worker_move(&worker, first_cpu(core));
			worker_post(&worker, SLICE, 10 * ROUNDS);
			sleep_ns(2 * MS);
			module_load(policies[i]);
			chase(&worker, 16);
			worker_move(&worker, first_cpu(!core));
			module_prove("rotations");
			module_unload();
			unloaded = events_total(fds[!core], MANY);
			worker_wait(&worker);
			/* The job outlasted the module. */
			CHECK_GT(events_total(fds[!core], MANY), unloaded);
			jobs += worker_cost(SLICE, 10 * ROUNDS);
			CHECK_EQ(work_seen(fds[BIG], BIG) + work_seen(fds[LITTLE], LITTLE), jobs);
		}
	}
}
