// SPDX-License-Identifier: GPL-2.0
/* An internal error, injected at each hook in turn, hands scheduling back to C. */
#include <sched.h>

#include "pair.h"

#define FAIL_FILE MODULE_DEBUGFS "/fail"

static void yield_often(void *unused)
{
	for (int i = 0; i < 20; i++)
		sched_yield();
}

/* Passes through every hook. @sleeper has a large context that the module has not seen. */
static void provoke_hooks(struct pair *pair, struct worker *sleeper)
{
	struct perf_event_attr tracker = inherited(sw_event(PERF_COUNT_SW_DUMMY));
	int fds[12 + 2];
	struct ring ring;
	pid_t child;

	tracker.inherit_stat = 1;
	tracker.mmap = 1;
	tracker.task = 1;
	events_open(fds, 12, inherited(unlike(instructions())), SELF);
	fds[12] = event_open(tracker, on_task(0, 0), -1);
	fds[13] = event_open(inherited(instructions()), on_task(0, 0), fds[12]);
	ring = ring_map(fds[12], 1);
	child = spawn(yield_often, NULL);
	yield_often(NULL);
	join(child);
	CHECK_EQ(ring_count(&ring, PERF_RECORD_FORK), 1);
	ring_unmap(&ring);
	file_read(format("/proc/self/fdinfo/%d", fds[0]));
	spin(3 * MS);
	for (int i = 0; i < 12; i++)
		event_disable(fds[i]);
	events_close(fds, ARRAY_SIZE(fds));
	worker_spin(sleeper, 2);
	workers_take_turns(pair->workers, 2, SLICE, ROUNDS / 4);
}

static void check_fallback(const char *policy)
{
	struct worker sleeper = worker_start(NULL, 0);
	struct pair pair = pair_start();
	int crowd[12], idle[600], single = count_on(pair.cgroup[1]);
	char *hooks, *hook;
	long jobs = 0;

	events_open(crowd, 12, unlike(user_instructions()), pair.cgroup[0]);
	events_open(idle, ARRAY_SIZE(idle), disabled(unlike(instructions())),
		    on_task(sleeper.pid, -1));
	module_load(policy);
	hooks = file_read(FAIL_FILE);
	CHECK_HAS(hooks, "sched_in");
	module_unload();

	while ((hook = strsep(&hooks, "\n "))) {
		char *reason = format("injected error in %s", hook);
		struct reading last[12];
		uint64_t sched_ins;

		context("%s", hook);
		module_load(policy);
		workers_take_turns(pair.workers, 2, SLICE, ROUNDS / 4);
		module_prove("sched_ins");
		file_write(FAIL_FILE, hook);
		provoke_hooks(&pair, &sleeper);
		sleep_ns(100 * MS);
		CHECK_STR(module_get("state"), format("failed: %s", reason));
		CHECK_HAS(run_shell("dmesg -c", NULL), reason);

		/* C has taken over: it rotates, and the module does nothing more. */
		sched_ins = module_stat("sched_ins");
		for (int i = 0; i < 12; i++)
			last[i] = event_read(crowd[i]);
		for (int i = 0; i < 2; i++)
			pair_run(&pair);
		for (int i = 0; i < 12; i++)
			CHECK_GT(event_delta(crowd[i], &last[i]).value, 0);
		CHECK_EQ(module_stat("sched_ins"), sched_ins);
		module_unload();

		jobs += 2 * worker_cost(SLICE, ROUNDS / 4) + 2 * JOB;
		CHECK_EQ(event_count(single), jobs);
		CHECK_EQ(events_total(crowd, 12), general_counters() * jobs);
	}
}

TEST(stock_falls_back_from_every_hook, .modes = MANUAL)
{
	check_fallback("policy=stock");
}

TEST(fair_falls_back_from_every_hook, .modes = MANUAL)
{
	check_fallback("policy=fair");
}

TEST(unknown_hook_is_refused, .modes = LOADED)
{
	CHECK_ERRNO(file_try_write(FAIL_FILE, "nonsense"), EINVAL);
	CHECK(event_is_running(count_on(SELF)));
}

TEST(fallback_turns_rotation_back_on, .modes = MANUAL)
{
	int fds[12];

	set_mux_interval(1);
	module_load("rotation=off");
	events_open(fds, 12, unlike(instructions()), on_cpu(0));
	module_prove("sched_ins");
	file_write(FAIL_FILE, "event_add");
	event_open(disabled(instructions()), SELF, -1);
	sleep_ns(200 * MS);
	CHECK_HAS(module_get("state"), "failed: ");
	for (int i = 0; i < 12; i++)
		CHECK_GT(event_read(fds[i]).running, 10 * MS);
}
