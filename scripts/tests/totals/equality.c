// SPDX-License-Identifier: GPL-2.0
/* A total equals the count of the cgroup's events, whatever its tasks do. */
#include "totals.h"

#define MOVES		20
#define CHILDREN	10
#define MAX_CPUS	2

/* An empty cgroup, with an event on each CPU. */
struct watched {
	char *path;
	int fds[MAX_CPUS];
};

static struct watched watch(const char *name, struct perf_event_attr attr)
{
	struct watched watched = { cgroup_make("%s", name) };

	CHECK_LE(cpu_count(), MAX_CPUS);
	for (int cpu = 0; cpu < cpu_count(); cpu++)
		watched.fds[cpu] = event_open(attr, in_cgroup(watched.path, cpu), -1);
	return watched;
}

/* Returns the count, which is above 0. */
static uint64_t check_equal(const struct watched *watched, const char *name)
{
	uint64_t count = events_total(watched->fds, cpu_count());

	context("%s of %s", name, watched->path);
	CHECK_GT(count, 0);
	CHECK_EQ(total_of(watched->path, name).value, count);
	return count;
}

static void run_pair(void)
{
	struct tenant a = tenant_start("top/a", 0), b = tenant_start("top/b", 0);

	workers_take_turns((struct worker []){ a.worker, b.worker }, 2, SLICE, 5 * ROUNDS);
}

TEST(user_totals_equal_cgroup_events, LISTED)
{
	struct watched top = watch("top", user_instructions());
	struct watched a = watch("top/a", user_instructions());

	run_pair();
	CHECK_EQ(check_equal(&a, USER), worker_cost(SLICE, 5 * ROUNDS));
	CHECK_EQ(check_equal(&top, USER), 2 * worker_cost(SLICE, 5 * ROUNDS));
}

/* They share a counter, which is read once in a switch. */
TEST(kernel_totals_equal_cgroup_events, CHARGED)
{
	struct perf_event_attr kernel = instructions();
	struct watched top, a;

	kernel.exclude_user = 1;
	kernel.exclude_hv = 1;
	list_events("instructions:k,cycles");
	top = watch("top", hw_event(PERF_COUNT_HW_CPU_CYCLES));
	a = watch("top/a", kernel);
	run_pair();
	check_equal(&a, "instructions:k");
	check_equal(&top, "cycles");
}

TEST(task_that_moves_itself_leaves_its_count_behind, LISTED)
{
	struct watched homes[] = { watch("a", user_instructions()), watch("b", user_instructions()) };

	for (int i = 0; i < MOVES; i++) {
		cgroup_join(homes[i % 2].path, 0);
		spin((1 + i % 2) * SLICE);
	}
	cgroup_join(CGROUP_ROOT, 0);
	for (int i = 0; i < 2; i++)
		CHECK_NEAR(check_equal(&homes[i], USER), MOVES / 2 * (i + 1.2) * SLICE, 2 * SLICE);
}

TEST(task_that_is_moved_while_it_runs_loses_nothing, LISTED, .tag = "smp")
{
	struct watched homes[] = { watch("a", user_instructions()), watch("b", user_instructions()) };
	struct tenant tenant = tenant_start("a", 1);
	const long work = 60 * MS;

	worker_post(&tenant.worker, work, 1);
	for (int i = 1; i <= MOVES; i++) {
		sleep_ns(MS);
		cgroup_join(homes[i % 2].path, tenant.worker.pid);
	}
	worker_wait(&tenant.worker);
	CHECK_EQ(check_equal(&homes[0], USER) + check_equal(&homes[1], USER), worker_cost(work, 1));
}

static void live_briefly(void *number)
{
	pin_to_cpu(*(int *)number % cpu_count());
	spin(SLICE);
	if (*(int *)number % 5 == 0)
		SYS(execlp("true", "true", NULL));
}

static void raise_family(void *cgroup)
{
	pid_t pids[CHILDREN];

	cgroup_join(cgroup, 0);
	for (int i = 0; i < CHILDREN; i++)
		pids[i] = spawn(live_briefly, &i);
	for (int i = 0; i < CHILDREN; i++)
		join(pids[i]);
}

TEST(tasks_that_fork_and_exit_are_counted, LISTED, .tag = "smp")
{
	struct watched home = watch("home", user_instructions());

	join(spawn(raise_family, home.path));
	/* A task that has been reaped may still be on its CPU. */
	sleep_ns(10 * MS);
	CHECK_GT(check_equal(&home, USER), CHILDREN * SLICE);
}

/* The first column of perf's line for that event and cgroup. */
static uint64_t perf_count(const char *output, const char *name, const char *cgroup)
{
	char *key = format(",%s,%s,", name, cgroup + strlen(CGROUP_ROOT "/"));
	const char *at = strstr(output, key);

	CHECK_HAS(output, key);
	while (at > output && at[-1] != '\n')
		at--;
	return strtoull(at, NULL, 10);
}

TEST(totals_equal_perf_stat_for_each_cgroup, CHARGED, .tag = "smp")
{
	char *paths[3] = { cgroup_make("top"), cgroup_make("top/a"), cgroup_make("top/b") };
	char *names[2] = { USER, kind_names(0, 1, ":u") };
	char *list = format("%s,%s", names[0], names[1]), *output;
	int skip = strlen(CGROUP_ROOT "/");

	list_events(list);
	output = run_shell(format("perf stat -a -x, -e %s --for-each-cgroup %s,%s,%s -- sh -c '%s'",
				  list, paths[0] + skip, paths[1] + skip, paths[2] + skip,
				  format("for home in %s %s; do %s; done", paths[1], paths[2],
					 "echo $$ >$home/cgroup.procs; taskset 2 ls / >/dev/null")),
			   NULL);
	for (int i = 0; i < ARRAY_SIZE(paths); i++) {
		for (int e = 0; e < ARRAY_SIZE(names); e++) {
			uint64_t count = perf_count(output, names[e], paths[i]);

			context("%s of %s", names[e], paths[i]);
			CHECK_GT(count, 0);
			CHECK_EQ(total_of(paths[i], names[e]).value, count);
		}
	}
}
