// SPDX-License-Identifier: GPL-2.0
/* Processes that run a known number of instructions on request. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "test.h"

struct job {
	long count;
	long rounds;
};

/* A worker's own user instructions, beyond those that spin() is asked for. */
static long job_overhead, round_overhead;

static void __noreturn serve(int jobs, int done)
{
	struct job job;

	/* Holding the case's events open would keep close() from releasing them. */
	SYS(dup2(jobs, STDIN_FILENO));
	SYS(dup2(done, STDERR_FILENO));
	closefrom(STDERR_FILENO + 1);

	while (read(STDIN_FILENO, &job, sizeof(job)) == sizeof(job)) {
		while (job.rounds--) {
			spin(job.count);
			sched_yield();
		}
		SYS(write(STDERR_FILENO, "", 1));
	}
	_exit(EXIT_SUCCESS);
}

struct worker worker_start(const char *cgroup, int cpu)
{
	struct worker worker;
	int jobs[2], done[2];

	SYS(pipe2(jobs, O_CLOEXEC));
	SYS(pipe2(done, O_CLOEXEC));
	worker = (struct worker){ .pid = SYS(fork()), .jobs = jobs[1], .done = done[0] };
	if (!worker.pid) {
		pin_to_cpu(cpu);
		if (cgroup)
			cgroup_join(cgroup, 0);
		serve(jobs[0], done[1]);
	}
	close(jobs[0]);
	close(done[1]);
	worker.stat = SYS(open(format("/proc/%d/stat", worker.pid), O_RDONLY | O_CLOEXEC));
	worker_spin(&worker, 2);
	return worker;
}

void worker_post(struct worker *worker, long count, long rounds)
{
	struct job job = { .count = count, .rounds = rounds };

	SYS(write(worker->jobs, &job, sizeof(job)));
}

static bool is_runnable(struct worker *worker)
{
	char text[64] = "";

	SYS(pread(worker->stat, text, sizeof(text) - 1, 0));
	return strstr(text, ") R ");
}

void worker_wait(struct worker *worker)
{
	char reply;

	CHECK(read(worker->done, &reply, 1) == 1);
	/* The reply may have preempted the worker on its way back to sleep. */
	do {
		sleep_ns(200 * US);
	} while (is_runnable(worker));
}

void worker_spin(struct worker *worker, long count)
{
	worker_post(worker, count, 1);
	worker_wait(worker);
}

void worker_move(struct worker *worker, int cpu)
{
	cpu_set_t set = {};

	CPU_SET(cpu, &set);
	SYS(sched_setaffinity(worker->pid, sizeof(set), &set));
}

void worker_stop(struct worker *worker)
{
	SYS(kill(worker->pid, SIGKILL));
	SYS(waitpid(worker->pid, NULL, 0));
	close(worker->jobs);
	close(worker->done);
	close(worker->stat);
}

long worker_cost(long count, long rounds)
{
	return job_overhead + rounds * (round_overhead + count);
}

void worker_calibrate(void)
{
	struct worker worker = worker_start(NULL, 0);
	int fd = event_open(user_instructions(), on_task(worker.pid, -1), -1);
	struct reading last = {};

	worker_post(&worker, 0, 0);
	worker_wait(&worker);
	job_overhead = event_delta(fd, &last).value;
	worker_spin(&worker, 0);
	round_overhead = event_delta(fd, &last).value - job_overhead;
	close(fd);
	worker_stop(&worker);
}

void workers_take_turns(struct worker *workers, int count, long slice, long rounds)
{
	for (int i = 0; i < count; i++)
		worker_post(&workers[i], slice, rounds);
	for (int i = 0; i < count; i++)
		worker_wait(&workers[i]);
}
