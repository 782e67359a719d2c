// SPDX-License-Identifier: GPL-2.0
/* Processes in different cgroups that share memory and descriptors, and take turns. */
#include <sched.h>
#include <signal.h>

#include "play.h"

#define STACK_SIZE	(256 * 1024)
#define SHARING		(CLONE_VM | CLONE_FILES | SIGCHLD)

struct call {
	void (*fn)(void *arg);
	void *arg;
};

struct cast cast;

static int cues[ACTORS][2], replies[2];
static char *child_stack;

static char *new_stack(void)
{
	return (char *)shared_alloc(STACK_SIZE) + STACK_SIZE;
}

static int make_call(void *arg)
{
	struct call *call = arg;

	call->fn(call->arg);
	return 0;
}

static int await_cues(void *cue)
{
	struct call call;

	while (read(*(int *)cue, &call, sizeof(call)) == sizeof(call)) {
		make_call(&call);
		SYS(write(replies[1], "", 1));
	}
	return 0;
}

static void on_child(int signal, siginfo_t *child, void *unused)
{
	_exit(EXIT_FAILURE);
}

void cast_start(void)
{
	struct sigaction actor_failed = { .sa_sigaction = on_child, .sa_flags = SA_SIGINFO };
	const char *paths[6] = {
		cgroup_make("p/q/x"), cgroup_make("p/q/y"), cgroup_make("p"), cgroup_make("r"),
		cgroup_make("p/q"), CGROUP_ROOT,
	};

	run_realtime();
	child_stack = new_stack();
	SYS(pipe(replies));
	for (int i = 0; i < ARRAY_SIZE(paths); i++)
		cast.cgroups[i] = in_cgroup(paths[i], 0);
	for (int i = 0; i < ACTORS; i++) {
		SYS(pipe(cues[i]));
		cast.pids[i] = SYS(clone(await_cues, new_stack(), SHARING, &cues[i][0]));
		cgroup_join(paths[i], cast.pids[i]);
	}
	SYS(sigaction(SIGCHLD, &actor_failed, NULL));
}

void actor_run(int actor, void (*fn)(void *), void *arg)
{
	struct call call = { fn, arg };
	char reply;

	SYS(write(cues[actor][1], &call, sizeof(call)));
	SYS(read(replies[0], &reply, 1));
}

void child_run(void (*fn)(void *), void *arg)
{
	struct call call = { fn, arg };

	join(SYS(clone(make_call, child_stack, SHARING, &call)));
}
