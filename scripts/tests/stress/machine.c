// SPDX-License-Identifier: GPL-2.0
/* CPUs that go and come, and a module that is loaded, reconfigured and unloaded, also at once. */
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>

#include "stress.h"

#define RDT_TYPE "/sys/bus/event_source/devices/rust_rdt/type"
#define REPLUG_EVERY 1000
/* For how many operations the setting "sharing" stays as it is. */
#define SHARING_ON_FOR 400
#define SHARING_OFF_FOR 50

/* A job for the process that replugs CPUs. */
struct replug {
	int cpu;
	long wait;
	long offline_for;
};

static pid_t plugger;
static int orders[2];
static long ordered, loads;

/* Keeps the module's tracepoint registered, as find_tracepoints() does the kernel's. */
static int tracepoint_holder;
static uint64_t leaving_since;

static void set_online(struct arena *arena, int cpu, bool online)
{
	add(arena->hotplug, 1);
	cpu_set_online(cpu, online);
	add(arena->hotplug, 1);
}

static void replug_cpus(void *arg)
{
	struct arena *arena = arg;
	struct replug replug;
	cpu_set_t all;

	memset(&all, 0xff, sizeof(all));
	SYS(sched_setaffinity(0, sizeof(all), &all));
	close(orders[1]);
	while (SYS(read(orders[0], &replug, sizeof(replug)))) {
		sleep_ns(replug.wait);
		add(arena->away[replug.cpu], 1);
		set_online(arena, replug.cpu, false);
		sleep_ns(replug.offline_for);
		set_online(arena, replug.cpu, true);
		add(arena->away[replug.cpu], 1);
		add(arena->tallies[REPLUGS], 1);
	}
}

/* It starts at some time @within from now, unless the last one is still going on. */
static void order_replug(struct arena *arena, struct rng *rng, long within)
{
	struct replug replug = { .wait = within / 1000 * rng_below(rng, 1000) };

	if (arena->cpus == 1 || ordered > load(arena->tallies[REPLUGS]))
		return;
	replug.cpu = 1 + rng_below(rng, arena->cpus - 1);
	replug.offline_for = rng_below(rng, 10 * MS);
	SYS(write(orders[1], &replug, sizeof(replug)));
	ordered++;
}

/* An open that began before its process was told to close such events may still succeed. */
static void unload(void)
{
	while (syscall(SYS_delete_module, "rust_perf", O_NONBLOCK)) {
		CHECK_EQ(errno, EWOULDBLOCK);
		CHECK_LT(now_ns() - leaving_since, STUCK);
		sleep_ns(MS);
	}
}

/* The list comes last in @params. */
static void load_module(const char *params)
{
	if (!module_try_load(params))
		return;
	if (!lacks_an_rmid(params, errno))
		FAIL("loading the module with \"%s\": %m", params);
	module_load(strndup(params, strstr(params, "cgroup_events=") - params));
}

/* Loads the module with @params or, with none, unloads it. One time in four, a CPU goes too. */
static void change_hands(struct arena *arena, struct rng *rng, const char *params)
{
	static long took[2];
	bool loading = params;
	uint64_t start;
	long hotplug;

	if (loads % 4 == (loading ? 1 : 2))
		order_replug(arena, rng, took[loading]);
	start = now_ns();
	hotplug = load(arena->hotplug);
	if (loading)
		load_module(params);
	else
		unload();
	if (hotplug % 2 || hotplug != load(arena->hotplug))
		arena->tallies[loading ? LOADS_IN_HOTPLUG : UNLOADS_IN_HOTPLUG]++;
	took[loading] = now_ns() - start;
}

/* The tracepoint is on in one stay of three, since the module does less while it is off. */
static void begin_stay(struct arena *arena)
{
	add(arena->stay, 1);
	if (arena->has_rdt)
		store(arena->rdt_type, atoi(file_read(RDT_TYPE)));
	if (loads % 3 == 0) {
		int id = tracepoint_id("rust_perf/rust_perf_sched_in");

		tracepoint_holder = event_open(disabled(tracepoint_event(id)), on_cpu(0), -1);
		store(arena->module_tracepoint, id);
	}
}

/* Has the module's own events closed. Returns whether they all are. */
static bool release_module(struct arena *arena)
{
	int references;

	if (!leaving_since)
		leaving_since = now_ns();
	store(arena->rdt_type, 0);
	store(arena->module_tracepoint, 0);
	if (tracepoint_holder)
		close(tracepoint_holder);
	tracepoint_holder = 0;

	references = atoi(file_read("/sys/module/rust_perf/refcnt"));
	if (references && now_ns() - leaving_since > STUCK) {
		note("%s", file_read(MODULE_DEBUGFS "/events"));
		note("%s", run_shell("echo t >/proc/sysrq-trigger; dmesg | grep -v ' ? '", NULL));
		FAIL("the module still has %d references", references);
	}
	return !references;
}

static const char *random_setting(struct rng *rng, const char **value)
{
	static const char *const settings[][2] = {
		{ "policy", "stock" }, { "policy", "fair" }, { "policy", "fair" },
		{ "policy", "fair" },
		{ "rotation", "on" }, { "rotation", "on" }, { "rotation", "off" },
		{ "task_share", "0" }, { "task_share", "50" }, { "task_share", "100" },
		{ "sharing", "on" }, { "sharing", "off" },
	};
	int choice = rng_below(rng, ARRAY_SIZE(settings));

	*value = settings[choice][1];
	return settings[choice][0];
}

static void disturb_module(struct arena *arena, struct rng *rng, bool may_unload)
{
	const char *value, *name = random_setting(rng, &value);

	if (arena->stay % 2 == 0) {
		const char *list = rng_percent(rng, 60) ? random_list(arena, rng) : "";

		change_hands(arena, rng, format("check=%d %s=%s cgroup_events=%s",
						rng_percent(rng, 70), name, value, list));
		begin_stay(arena);
		return;
	}
	if (rng_percent(rng, 20))
		module_set(name, value);
	/* A stay counts only if the module has scheduled in it. */
	if (!leaving_since && !(may_unload && module_stat("sched_ins")))
		return;
	if (!release_module(arena))
		return;
	CHECK_STR(module_get("state"), "attached");
	tally_module(arena);
	add(arena->stay, 1);
	change_hands(arena, rng, NULL);
	leaving_since = 0;
	loads++;
}

static void flip_sharing(struct arena *arena, long done)
{
	static long last_flip;
	char *value = module_get("sharing");
	bool is_on = !strcmp(value, "on");

	free(value);
	if (done - last_flip < (is_on ? SHARING_ON_FOR : SHARING_OFF_FOR))
		return;
	module_set("sharing", is_on ? "off" : "on");
	tally(arena, SHARING_FLIPS);
	last_flip = done;
}

void machine_start(struct arena *arena)
{
	/* Or most operations would pass while a load or an unload waits for grace periods. */
	rcu_expedite();
	SYS(pipe(orders));
	plugger = spawn(replug_cpus, arena);
	if (module_is_loaded())
		begin_stay(arena);
}

long machine_disturb(struct arena *arena, struct rng *rng, long done, long wanted)
{
	static long stay, stay_began;

	if (stay != arena->stay)
		stay_began = done;
	stay = arena->stay;
	if (stay % 2) {
		CHECK_STR(module_get("state"), "attached");
		flip_sharing(arena, done);
	}
	/* Even if the loads are behind, each stay has half of its share of the operations. */
	if (arena->reloads)
		disturb_module(arena, rng, (loads + 1) * wanted <= arena->reloads * done &&
			       2 * (done - stay_began) * arena->reloads >= wanted);
	if (ordered * REPLUG_EVERY + REPLUG_EVERY / 2 < done)
		order_replug(arena, rng, 0);
	return loads;
}

void machine_stop(struct arena *arena)
{
	events_close(orders, 2);
	join(plugger);
	rcu_restore();
	if (arena->stay % 2 == 0)
		return;
	while (!release_module(arena))
		sleep_ns(10 * MS);
	CHECK_STR(module_get("state"), "attached");
	tally_module(arena);
}
