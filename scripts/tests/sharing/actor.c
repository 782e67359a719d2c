// SPDX-License-Identifier: GPL-2.0
/* Workers that fork, at a known cost to parent and child. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "history.h"

/* Without a fork, and with one. */
static long job_overhead[2], round_overhead[2];
static long child_overhead;

static void perform(const struct act *act)
{
	for (long round = 0; round < act->rounds; round++) {
		spin(act->count);
		sched_yield();
	}
}

/* The C library's fork() has no fixed length. */
static void perform_with_child(const struct act *act)
{
	long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	perform(act);
	if (!child)
		_exit(EXIT_SUCCESS);
	SYS(syscall(SYS_wait4, child, NULL, 0, NULL));
}

static void serve(void *arg)
{
	const int *pipes = arg;
	struct act act;

	SYS(dup2(pipes[0], STDIN_FILENO));
	SYS(dup2(pipes[3], STDERR_FILENO));
	closefrom(STDERR_FILENO + 1);
	while (read(STDIN_FILENO, &act, sizeof(act)) == sizeof(act)) {
		if (act.forks)
			perform_with_child(&act);
		else
			perform(&act);
		SYS(write(STDERR_FILENO, "", 1));
	}
}

void actor_post(struct worker *worker, struct act act)
{
	SYS(write(worker->jobs, &act, sizeof(act)));
}

static void act_once(struct worker *worker, long rounds, bool forks)
{
	actor_post(worker, (struct act){ .rounds = rounds, .forks = forks });
	worker_wait(worker);
}

struct worker actor_start(void)
{
	struct worker worker;
	int pipes[4];

	SYS(pipe(pipes));
	SYS(pipe(pipes + 2));
	worker = (struct worker){ .pid = spawn(serve, pipes), .jobs = pipes[1], .done = pipes[2] };
	close(pipes[0]);
	close(pipes[3]);
	worker.stat = SYS(open(format("/proc/%d/stat", worker.pid), O_RDONLY));
	act_once(&worker, 1, false);
	return worker;
}

static long measure(struct worker *worker, struct perf_event_attr attr, long rounds, bool forks)
{
	int fd = event_open(attr, on_task(worker->pid, -1), -1);
	long count;

	act_once(worker, rounds, forks);
	count = event_count(fd);
	close(fd);
	return count;
}

void actor_calibrate(void)
{
	struct perf_event_attr attr = user_instructions();
	struct worker worker = actor_start();

	for (int forks = 0; forks < 2; forks++) {
		long one_round = measure(&worker, attr, 1, forks);

		round_overhead[forks] = measure(&worker, attr, 2, forks) - one_round;
		job_overhead[forks] = one_round - round_overhead[forks];
	}
	child_overhead = measure(&worker, inherited(attr), 1, true) - job_overhead[1] -
			 2 * round_overhead[1];
	worker_stop(&worker);
}

long actor_cost(struct act act)
{
	return job_overhead[act.forks] + act.rounds * (round_overhead[act.forks] + act.count);
}

long child_cost(struct act act)
{
	return act.forks ? child_overhead + act.rounds * (round_overhead[1] + act.count) : 0;
}
