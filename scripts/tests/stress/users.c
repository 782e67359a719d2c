// SPDX-License-Identifier: GPL-2.0
/* The processes that use events, and how they choose what to do next. */
#include <sys/wait.h>

#include "stress.h"

static void op_burst(struct user *user, struct event *unused)
{
	user->burst_left = 15 + rng_below(&user->rng, 40);
	for (int i = 0; i < 2; i++)
		op_open(user, &user->events[LASTING_EVENTS + i]);
}

/* From any slot on, so that a leader goes before, between or after its siblings. */
static void end_burst(struct user *user)
{
	int first = rng_below(&user->rng, BURST_EVENTS);

	for (int i = first; i < first + BURST_EVENTS; i++) {
		struct event *event = &user->events[LASTING_EVENTS + i % BURST_EVENTS];

		if (event->fd)
			op_close(user, event);
	}
}

/* The lasting events change too seldom, and wait too much, to share in every way. */
static void op_alike(struct user *user, struct event *unused)
{
	open_alike(user);
	for (int i = 0; i < BURST_EVENTS; i++) {
		int slot = LASTING_EVENTS + rng_below(&user->rng, BURST_EVENTS);
		struct event *event = &user->events[slot];

		op_work(user, NULL);
		if (!event->fd)
			continue;
		op_read(user, event);
		if (rng_percent(&user->rng, 25))
			op_map(user, event);
		else if (rng_percent(&user->rng, 25))
			op_toggle(user, event);
	}
	end_burst(user);
}

static const struct operation {
	const char *name;
	void (*run)(struct user *user, struct event *event);
	int weight[2];		/* outside a burst, and in one */
	bool needs_event;
} operations[] = {
	{ "open", op_open, { 200, 130 } },
	{ "close", op_close, { 50, 20 }, true },
	{ "read", op_read, { 250, 60 }, true },
	{ "ioctl", op_ioctl, { 110, 130 }, true },
	{ "toggle", op_toggle, { 20, 330 }, true },
	{ "refresh", op_refresh, { 12, 250 }, true },
	{ "map", op_map, { 50, 15 }, true },
	{ "fdinfo", op_fdinfo, { 15, 5 }, true },
	{ "work", op_work, { 210, 80 } },
	{ "delay", op_delay, { 10, 40 } },
	{ "migrate", op_migrate, { 40, 8 } },
	{ "fork", op_fork, { 9, 1 } },
	{ "exec", op_exec, { 3, 1 } },
	{ "thread", op_thread, { 12, 2 } },
	{ "cgroup", op_cgroup, { 18, 3 } },
	{ "list", op_list, { 28, 4 } },
	{ "totals", op_totals, { 40, 5 } },
	{ "visit", op_visit, { 12, 2 } },
	{ "prctl", op_prctl, { 3, 1 } },
	{ "burst", op_burst, { 28, 0 } },
	{ "alike", op_alike, { 40, 0 } },
};

static const struct operation *random_operation(struct user *user)
{
	const struct operation *operation = operations;
	bool burst = user->burst_left;
	int total = 0, draw;

	for (int i = 0; i < ARRAY_SIZE(operations); i++)
		total += operations[i].weight[burst];
	for (draw = rng_below(&user->rng, total); draw >= operation->weight[burst]; operation++)
		draw -= operation->weight[burst];
	return operation;
}

/* The module cannot be unloaded while an event of its own is open. */
static void release_module(struct user *user)
{
	for_each_event(event, user)
		if ((event->in_rdt_context && !load(user->arena->rdt_type)) ||
		    (event->source == MODULE_TRACEPOINT && !load(user->arena->module_tracepoint)))
			op_close(user, event);
}

static void use_events(void *arg)
{
	struct user *user = arg;
	struct arena *arena = user->arena;
	struct rng seeds = { arena->seed * USERS + user->index };

	if (user->index == USERS - 1)
		become_user(1000);
	catch_signals(user);
	for (long step = 0; !load(arena->stop); step++) {
		const struct operation *operation;
		struct event *event;

		user->rng.state = rng_next(&seeds);
		operation = random_operation(user);
		event = random_slot(user);
		if (operation->needs_event && !event->fd)
			continue;
		context("SEED=%lu, process %d, step %ld: %s", arena->seed, user->index, step,
			operation->name);
		store(user->signals, 0);
		operation->run(user, event);
		if (user->burst_left && !--user->burst_left)
			end_burst(user);
		release_module(user);
		/* Leave the time to the loader, until the module is about to attach. */
		if (arena->reloads && load(arena->stay) % 2 == 0 && !module_is_loaded())
			sleep_ns(5 * MS * arena->slowdown);
		add(arena->operations[user->index], 1);
	}
	for_each_event(event, user)
		op_close(user, event);
}

void users_start(struct arena *arena)
{
	for (int i = 0; i < USERS; i++) {
		struct user user = { .arena = arena, .index = i };

		pin_to_cpu(i % arena->cpus);
		store(arena->pids[i], spawn(use_events, &user));
	}
	pin_to_cpu(0);
}

static void fail_as_stuck(struct arena *arena, int user)
{
	run_shell("dmesg -c >/dev/null; echo t >/proc/sysrq-trigger", NULL);
	note("%s", run_shell("dmesg | grep -v ' ? '", NULL));
	FAIL("process %d, with pid %d, is stuck", user, arena->pids[user]);
}

long users_watch(struct arena *arena)
{
	static uint64_t last_progress[USERS];
	static long seen[USERS];
	uint64_t now = now_ns();
	long total = 0;

	if (SYS(waitpid(-1, NULL, WNOHANG)))
		FAIL("one of the processes has failed");
	for (int i = 0; i < USERS; i++) {
		long done = load(arena->operations[i]);

		if (done != seen[i] || !last_progress[i])
			last_progress[i] = now;
		seen[i] = done;
		if (now - last_progress[i] > STUCK)
			fail_as_stuck(arena, i);
		total += done;
	}
	return total;
}

void users_stop(struct arena *arena)
{
	uint64_t since = now_ns();

	store(arena->stop, true);
	for (int i = 0; i < USERS; i++) {
		siginfo_t ended = {};

		while (!SYS(waitid(P_PID, arena->pids[i], &ended, WEXITED | WNOHANG | WNOWAIT)) &&
		       !ended.si_pid) {
			if (now_ns() - since > STUCK)
				fail_as_stuck(arena, i);
			sleep_ns(MS);
		}
		join(arena->pids[i]);
	}
}
