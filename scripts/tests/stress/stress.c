// SPDX-License-Identifier: GPL-2.0
/*
 * Several processes use perf_event_open(2) at random while the case itself
 * unplugs CPUs and loads, unloads and reconfigures the module.
 *
 * SEED picks the run, which lasts for at least OPERATIONS operations and, with
 * the module, LOADS loads. Each operation draws its choices from the seed, its
 * process and its number alone.
 */
#include <sched.h>
#include <sys/wait.h>

#include "stress.h"

#define BRIEF 5000
#define REPLUG_EVERY 1000
#define REPORT_EVERY 25000
#define A_DAY (24 * 60 * 60)
/* Guest time without a single operation after which a process counts as stuck. */
#define STUCK (120 * SECOND)

static const struct operation {
	const char *name;
	void (*run)(struct user *user, struct event *event);
	int weight;
	bool needs_event;
} operations[] = {
	{ "open", op_open, 200 },
	{ "close", op_close, 50, true },
	{ "read", op_read, 250, true },
	{ "ioctl", op_ioctl, 140, true },
	{ "map", op_map, 50, true },
	{ "fdinfo", op_fdinfo, 15, true },
	{ "work", op_work, 210 },
	{ "migrate", op_migrate, 40 },
	{ "fork", op_fork, 12 },
	{ "thread", op_thread, 12 },
	{ "cgroup", op_cgroup, 18 },
	{ "toggle all", op_toggle_all, 3 },
};

static const struct operation *random_operation(struct rng *rng)
{
	const struct operation *operation = operations;
	int total = 0, draw;

	for (int i = 0; i < ARRAY_SIZE(operations); i++)
		total += operations[i].weight;
	for (draw = rng_below(rng, total); draw >= operation->weight; operation++)
		draw -= operation->weight;
	return operation;
}

static void use_events(void *arg)
{
	struct user *user = arg;
	struct arena *arena = user->arena;
	struct rng seeds = { arena->seed * USERS + user->index };

	if (user->index == USERS - 1)
		become_user(1000);
	for (long step = 0; !__atomic_load_n(&arena->stop, __ATOMIC_RELAXED); step++) {
		const struct operation *operation;
		struct event *event;

		user->rng.state = rng_next(&seeds);
		operation = random_operation(&user->rng);
		event = &user->events[rng_below(&user->rng, MAX_EVENTS)];
		if (operation->needs_event && !event->fd)
			continue;
		context("SEED=%lu, process %d, step %ld: %s", arena->seed, user->index, step,
			operation->name);
		operation->run(user, event);
		__atomic_fetch_add(&arena->operations[user->index], 1, __ATOMIC_RELAXED);
	}
}

static struct arena *start_users(int slowdown)
{
	struct arena *arena = shared_alloc(sizeof(*arena));

	arena->seed = test_setting("SEED", 1);
	arena->slowdown = slowdown;
	arena->cpus = cpu_count() < MAX_CPUS ? cpu_count() : MAX_CPUS;
	arena->tracepoint = atoi(file_read("/sys/kernel/tracing/events/sched/sched_switch/id"));
	cgroup_make("a");

	for (int i = 0; i < USERS; i++) {
		pin_to_cpu(i % arena->cpus);
		arena->pids[i] = spawn(use_events, &(struct user){ .arena = arena, .index = i });
	}
	pin_to_cpu(0);
	return arena;
}

static long total(const long *counts)
{
	long sum = 0;

	for (int i = 0; i < USERS; i++)
		sum += __atomic_load_n(&counts[i], __ATOMIC_RELAXED);
	return sum;
}

static void check_users_live(struct arena *arena)
{
	static uint64_t last_progress[USERS];
	static long seen[USERS];

	if (SYS(waitpid(-1, NULL, WNOHANG)))
		FAIL("one of the processes has failed");
	for (int i = 0; i < USERS; i++) {
		long done = __atomic_load_n(&arena->operations[i], __ATOMIC_RELAXED);

		if (done != seen[i] || !last_progress[i])
			last_progress[i] = now_ns();
		seen[i] = done;
		if (now_ns() - last_progress[i] > STUCK)
			FAIL("process %d is stuck", i);
	}
}

static void replug_cpu(struct arena *arena, struct rng *rng)
{
	int cpu = 1 + rng_below(rng, arena->cpus - 1);

	cpu_set_online(cpu, false);
	sleep_ns(rng_below(rng, 10 * MS));
	cpu_set_online(cpu, true);
}

static const char *random_setting(struct rng *rng, const char **value)
{
	static const char *const settings[][2] = {
		{ "policy", "stock" }, { "policy", "fair" }, { "policy", "fair" },
		{ "rotation", "on" }, { "rotation", "on" }, { "rotation", "off" },
		{ "task_share", "0" }, { "task_share", "50" }, { "task_share", "100" },
	};
	int choice = rng_below(rng, ARRAY_SIZE(settings));

	*value = settings[choice][1];
	return settings[choice][0];
}

/* Returns whether that ended a stay of the module in which it scheduled. */
static bool disturb_module(struct rng *rng, bool may_unload)
{
	const char *value, *name = random_setting(rng, &value);
	bool scheduled;

	if (!module_is_loaded()) {
		module_load(format("check=%d %s=%s", rng_percent(rng, 70), name, value));
		return false;
	}
	CHECK_STR(module_get("state"), "attached");
	if (rng_percent(rng, 10))
		module_set(name, value);
	if (!may_unload || rng_percent(rng, 75))
		return false;
	scheduled = module_stat("sched_ins");
	module_unload();
	return scheduled;
}

static void run_stress(long operations, long wanted_loads, int slowdown)
{
	long wanted = test_setting("OPERATIONS", operations), done = 0, loads = 0, replugs = 0;
	struct arena *arena = start_users(slowdown);
	struct rng rng = { ~arena->seed };

	context("SEED=%lu", arena->seed);
	run_realtime();
	while (done < wanted || loads < wanted_loads) {
		long before = done;

		sleep_ns(rng_below(&rng, 20 * MS));
		check_users_live(arena);
		done = total(arena->operations);
		/* A warning on the console can then be placed in the run. */
		if (done / REPORT_EVERY != before / REPORT_EVERY)
			file_write("/dev/kmsg", format("stress: %ld operations, %ld loads\n", done, loads));
		if (arena->cpus > 1 && done > (replugs + 1) * REPLUG_EVERY) {
			replug_cpu(arena, &rng);
			replugs++;
		} else if (wanted_loads) {
			/* In step with the operations. In between, the module stays. */
			loads += disturb_module(&rng, (loads + 1) * wanted <= wanted_loads * done);
		}
	}
	__atomic_store_n(&arena->stop, true, __ATOMIC_RELAXED);
	for (int i = 0; i < USERS; i++)
		join(arena->pids[i]);

	note("SEED=%lu: %ld operations, %ld events, %ld counts seen to grow, %ld replugs, %ld loads",
	     arena->seed, total(arena->operations), total(arena->opened), total(arena->counted),
	     replugs, loads);
	CHECK_GT(total(arena->opened), wanted / 20);
	CHECK_GT(total(arena->counted), wanted / 200);
	if (module_is_loaded())
		CHECK_STR(module_get("state"), "attached");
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
