// SPDX-License-Identifier: GPL-2.0
/* What events add to other work than a switch, above the same work without them. */
#include <pthread.h>
#include <sys/mman.h>

#include "bench.h"

#define ROUNDS		1000
#define INTERVALS	50
#define MAPPINGS	20
#define FORKS		400
#define FEW_FORKS	20
#define THREADS		200
#define CALLS		20

SCENARIO(rotation, "CPUS EVENTS")
{
	struct cost idle = baseline(spin, INTERVALS * MS), busy;
	int fd;

	CHECK(arg[0] && arg[1]);
	set_mux_interval(1);
	fd = watch_self(arg[0], arg[1], counting(0));
	/* The first turns are shorter than the interval. */
	spin(200 * MS);
	busy = measure(spin, INTERVALS * MS);
	cost_figures(cost_per(busy, idle, busy.instructions / MS));
	require_counted(fd);
}

static void map_executable(long count)
{
	while (count--) {
		void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		SYS(munmap(code, 1));
	}
}

/* One further event on each CPU asks for mmap records. */
SCENARIO(mmap, "CPUS EVENTS")
{
	struct perf_event_attr tracker = sw_event(PERF_COUNT_SW_DUMMY);
	struct cost idle = baseline(map_executable, MAPPINGS);
	struct ring ring;

	CHECK(arg[0] && arg[1]);
	set_mux_interval(1000);
	tracker.mmap = 1;
	ring = ring_map(watch_self(arg[0], 1, tracker), 16);
	watch_self(arg[0], arg[1], counting(0));
	cost_figures(cost_per(measure(map_executable, MAPPINGS), idle, MAPPINGS));
	CHECK_EQ(ring_count(&ring, PERF_RECORD_MMAP), 3 * MAPPINGS);
}

static void do_nothing(void *unused)
{
}

static void fork_children(long count)
{
	while (count--)
		join(spawn(do_nothing, NULL));
}

/* A child's whole life: fork, exit, wait and, over so many, the frees that RCU defers. */
SCENARIO(fork, "CPUS INHERITED_EVENTS_PER_CPU")
{
	long forks = arg[0] * arg[1] < 1000 ? FORKS : FEW_FORKS;
	struct cost idle = baseline(fork_children, forks), busy;
	int fd;

	CHECK(arg[0] && arg[1]);
	set_mux_interval(4);
	fd = watch_self(arg[0], arg[1], inherited(counting(0)));
	busy = measure(fork_children, forks);
	cost_figures(cost_per(busy, idle, forks));
	figure("in total", busy.instructions / forks);
	require_counted(fd);
}

static void *return_at_once(void *unused)
{
	return NULL;
}

static void run_threads(long count)
{
	while (count--) {
		pthread_t thread;

		CHECK(!pthread_create(&thread, NULL, return_at_once, NULL));
		CHECK(!pthread_join(thread, NULL));
	}
}

/* A thread's whole life, under an inherited sampler for each CPU. */
SCENARIO(thread, "CPUS")
{
	struct perf_event_attr sampler = inherited(counting(0));
	struct cost idle = baseline(run_threads, THREADS);
	int fd;

	CHECK(arg[0]);
	set_mux_interval(4);
	sampler.sample_period = 10 * MS;
	fd = watch_self(arg[0], 1, sampler);
	cost_figures(cost_per(measure(run_threads, THREADS), idle, THREADS));
	require_counted(fd);
}

/* The least that @call(@fd) costs, each time after @prepare(@fd). */
static void call_figure(void (*prepare)(int), void (*call)(int), int fd)
{
	uint64_t least = UINT64_MAX;

	section_begin();
	for (int round = 0; round < CALLS; round++) {
		uint64_t start, cost;

		prepare(fd);
		start = now_ns();
		call(fd);
		cost = now_ns() - start;
		least = cost < least ? cost : least;
	}
	section_end();
	figure("instructions", least);
}

static void enable_all(int unused)
{
	events_enable_all();
	spin(MS);
}

static void disable_all(int unused)
{
	events_disable_all();
}

/* One whole prctl(). Most of the events are waiting for a counter. */
SCENARIO(disable_all, "MAPPED_EVENTS")
{
	int fds[arg[0]];

	CHECK(arg[0]);
	set_mux_interval(1000);
	events_open(fds, arg[0], counting(0), SELF);
	for (int i = 0; i < arg[0]; i++)
		ring_map(fds[i], 0);
	call_figure(enable_all, disable_all, -1);
	require_counted(fds[0]);
}

/* A turn that was seen to begin will not have ended when the event is disabled. */
static void enable_and_await_turn(int fd)
{
	event_enable(fd);
	do
		spin(MS);
	while (event_is_running(fd));
	do
		spin(MS);
	while (!event_is_running(fd));
}

/* One whole ioctl() on a running event, while another waits for its counter. */
SCENARIO(disable_running, "")
{
	int count = general_counters() + 1, fds[count];

	set_mux_interval(4);
	events_open(fds, count, counting(0), on_cpu(0));
	call_figure(enable_and_await_turn, event_disable, fds[0]);
	require_counted(fds[count - 1]);
}

/* Whole system calls on a CPU-wide event, while others wait for the same PMU. */
SCENARIO(open, "OTHER_EVENTS")
{
	static const char *const names[] = { "open", "disable", "enable", "close" };
	struct perf_event_attr attr = counting(arg[0]);
	double least[ARRAY_SIZE(names)];
	int other;

	CHECK(arg[0]);
	set_mux_interval(1000);
	other = watch_containers(1, arg[0]);
	cgroup_join(container(0), 0);
	section_begin();
	for (int round = 0; round < CALLS; round++) {
		uint64_t at[ARRAY_SIZE(names) + 1] = { now_ns() };
		int fd = event_open(attr, on_cpu(0), -1);

		at[1] = now_ns();
		event_disable(fd);
		at[2] = now_ns();
		event_enable(fd);
		at[3] = now_ns();
		close(fd);
		at[4] = now_ns();
		for (int i = 0; i < ARRAY_SIZE(names); i++)
			if (!round || at[i + 1] - at[i] < least[i])
				least[i] = at[i + 1] - at[i];
	}
	section_end();
	for (int i = 0; i < ARRAY_SIZE(names); i++)
		figure(names[i], least[i]);
	require_counted(other);
}

static double kib_of_module(void)
{
	return module_is_loaded() ? atof(file_read("/sys/module/rust_perf/coresize")) / 1024 : 0;
}

SCENARIO(memory, "CGROUPS EVENTS")
{
	double before;
	int fd;

	CHECK(arg[0] && arg[1]);
	/* The first open of a cgroup allocates its inode. */
	for (int number = 0; number < arg[0]; number++)
		close(in_cgroup(container(number), 0).pid);
	cgroup_join(container(0), 0);
	before = kib_in_use();
	fd = watch_containers(arg[0], arg[1]);
	sleep_ns(SECOND);
	require_counted(fd);
	figure("bytes per event", (kib_in_use() - before) * 1024 / (arg[0] * arg[1]));
	figure("KiB of module", kib_of_module());
}

/* Loads and unloads the module while a task with that many events is switching. */
SCENARIO(attach, "CPUS EVENTS")
{
	int fd;

	CHECK(arg[0] && arg[1]);
	partner_start(NULL);
	set_mux_interval(4);
	fd = watch_self(arg[0], arg[1], counting(0));
	section_begin();
	module_load("");
	for (int tries = 0; tries < ROUNDS && !module_stat("sched_ins"); tries++)
		yield_rounds(100);
	module_prove("sched_ins");
	module_unload();
	section_end();
	require_counted(fd);
}
