// SPDX-License-Identifier: GPL-2.0
/*
 * Several processes use perf_event_open(2) at random while the case itself
 * unplugs CPUs and loads, unloads and reconfigures the module, and resctrl
 * comes and goes.
 *
 * SEED picks the run, which lasts for at least OPERATIONS operations and, with
 * the module, LOADS loads. Each operation draws its choices from the seed, its
 * process and its number alone.
 */
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "model.h"
#include "stress.h"

#define BRIEF 5000
#define REPORT_EVERY 25000
/* A run in which something is still too rare goes on for up to this many operations. */
#define GRACE 30000
#define A_DAY (24 * 60 * 60)

#ifdef __x86_64__
static int rmid_count(void)
{
	unsigned int eax, ebx, highest, edx;

	__cpuid_count(0xf, 1, eax, ebx, highest, edx);
	return highest + 1;
}
#endif

static struct arena *new_arena(long reloads, int slowdown)
{
	struct arena *arena = shared_alloc(sizeof(*arena));

	arena->seed = test_setting("SEED", 1);
	arena->slowdown = slowdown;
	arena->cpus = cpu_count() < MAX_CPUS ? cpu_count() : MAX_CPUS;
	arena->emulated = *test_guest;
#ifdef __x86_64__
	arena->has_rdt = arena->emulated && model_has_rdt();
	arena->has_spare_rmids = arena->has_rdt && rmid_count() > 2 * arena->cpus;
#endif
	arena->reloads = reloads;
	arena->uses_module = reloads || module_is_loaded();
	return arena;
}

static bool has_reached_all(struct arena *arena, long operations)
{
	if (arena->stay % 2)
		tally_module(arena);
	return !tally_lacking(arena, operations);
}

static void run_stress(long operations, long wanted_loads, int slowdown)
{
	long wanted = test_setting("OPERATIONS", operations), done = 0, loads = 0, limit = 0;
	struct arena *arena = new_arena(wanted_loads, slowdown);
	struct rng rng = { ~arena->seed };
	uint64_t start = now_ns();
	const char *lacking;

	context("SEED=%lu", arena->seed);
	CHECK_GT(wanted, 0);
	cgroup_make("a");
	find_tracepoints(arena);
	overflows_start(arena);
	users_start(arena);
	resctrl_start(arena);
	run_realtime();
	machine_start(arena);

	while (!limit || (done < limit && !has_reached_all(arena, wanted))) {
		long before = done;

		sleep_ns(rng_below(&rng, (5 + 6 * slowdown) * MS));
		done = users_watch(arena);
		context("SEED=%lu, after %ld operations", arena->seed, done);
		/* A warning on the console can then be placed in the run. */
		if (done / REPORT_EVERY != before / REPORT_EVERY)
			file_write("/dev/kmsg",
				   format("stress: %ld operations, %ld loads, %ld storms\n",
					  done, loads, load(arena->storms)));
		/* Until interrupts are delayed, nothing excuses an NMI of unknown reason. */
		overflows_watch(arena, done > wanted / 5);
		loads = machine_disturb(arena, &rng, done, wanted);
		if (!limit && done >= wanted && loads >= wanted_loads)
			limit = done + GRACE;
	}
	users_stop(arena);
	resctrl_stop();
	machine_stop(arena);
	overflows_stop(arena);

	note("SEED=%lu: %ld operations and %ld loads in %.1f s", arena->seed, done, loads,
	     (double)(now_ns() - start) / SECOND);
	tally_print(arena);
	check_hardware_counted(arena);
	lacking = tally_lacking(arena, wanted);
	if (lacking)
		FAIL("too few %s", lacking);
}

/* The control: a fault found here is not the module's. */
TEST(c_alone, .modes = UNLOADED, .timeout = A_DAY)
{
	run_stress(BRIEF, 0, 1);
}

TEST(module_stays, .modes = LOADED, .proof = "rotations", .params = "check=1", .timeout = A_DAY)
{
	run_stress(BRIEF, 0, 1);
}

TEST(module_comes_and_goes, .modes = MANUAL, .timeout = A_DAY)
{
	run_stress(BRIEF, test_setting("LOADS", 10), 1);
}

/* At their usual rates, timers would take half the time of an emulated debug kernel. */
TEST(soak, .tag = "soak", .modes = MANUAL, .timeout = A_DAY)
{
	long slowdown = test_setting("SLOWDOWN", 10);

	CHECK_RANGE(slowdown, 1, 100);
	set_mux_interval(4 * slowdown);
	if (slowdown > 1)
		file_try_write("/sys/kernel/debug/sched/features", "NO_HRTICK");
	run_stress(1000000, test_setting("LOADS", 1000), slowdown);
	if (module_is_loaded())
		module_unload();
	cgroup_remove_all();
	check_no_leak();
}
