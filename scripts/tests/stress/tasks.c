// SPDX-License-Identifier: GPL-2.0
/* Operations on the tasks and cgroups that the events watch. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "stress.h"

const char *cgroup_path(int cgroup)
{
	static const char *const paths[CGROUPS] = {
		CGROUP_ROOT, CGROUP_TESTS, CGROUP_TESTS "/a", CGROUP_TESTS "/b",
		CGROUP_TESTS "/a/x", CGROUP_TESTS "/a/y", CGROUP_TESTS "/b/x", CGROUP_TESTS "/a/x/z",
	};

	return paths[cgroup];
}

static void work(struct rng *rng)
{
	switch (rng_below(rng, 8)) {
	case 0:
		touch_pages(2);
		break;
	case 1:
		munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
		break;
	case 2:
		prctl(PR_SET_NAME, "stress");
		break;
	case 3:
		sleep_ns(rng_below(rng, MS));
		break;
	case 4:
		spin(2 * rng_below(rng, 200 * US));
		break;
	default:
		sched_yield();
	}
}

void op_work(struct user *user, struct event *unused)
{
	work(&user->rng);
}

/* Mostly to one CPU, which may be offline; sometimes to any. */
void op_migrate(struct user *user, struct event *unused)
{
	int only = rng_below(&user->rng, user->arena->cpus + 1);
	cpu_set_t set = {};

	for (int cpu = 0; cpu < user->arena->cpus; cpu++)
		if (cpu == only || only == user->arena->cpus)
			CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static void *short_life(void *arg)
{
	struct rng rng = *(struct rng *)arg;

	for (int i = rng_below(&rng, 5); i; i--)
		work(&rng);
	return NULL;
}

static void child_life(void *arg)
{
	short_life(arg);
	if (rng_percent(arg, 15))
		SYS(execlp("true", "true", NULL));
}

/* The parent changes events, one of them on the child, while the child lives and dies. */
void op_fork(struct user *user, struct event *slot)
{
	struct rng rng = { rng_next(&user->rng) };
	pid_t child = spawn(child_life, &rng);
	int fd = event_try(random_attr(user, NULL), on_task(child, -1), -1);

	op_open(user, slot);
	work(&user->rng);
	join(child);
	if (fd >= 0)
		close(fd);
}

void op_thread(struct user *user, struct event *slot)
{
	struct rng rng = { rng_next(&user->rng) };
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, short_life, &rng), 0);
	work(&user->rng);
	if (slot->fd)
		op_ioctl(user, slot);
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

/* Other users do the same at the same time, so each of these may fail. */
void op_cgroup(struct user *user, struct event *unused)
{
	int cgroup = rng_below(&user->rng, CGROUPS), choice = rng_below(&user->rng, 10);
	char *procs = format("%s/cgroup.procs", cgroup_path(cgroup));

	if (choice < 2 && cgroup > 1) {
		rmdir(cgroup_path(cgroup));
	} else {
		mkdir(cgroup_path(cgroup), 0755);
		if (choice < 6)
			file_try_write(procs, "0");
	}
	free(procs);
}

void op_toggle_all(struct user *user, struct event *unused)
{
	events_disable_all();
	work(&user->rng);
	events_enable_all();
}
