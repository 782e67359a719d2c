// SPDX-License-Identifier: GPL-2.0
/* insmod and rmmod while the module's files are in use or its tracepoints are on. */
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "pair.h"

#define TRACING		"/sys/kernel/tracing"
#define TRACEPOINTS	TRACING "/events/rust_perf"
#define PARAMETERS	"/sys/module/rust_perf/parameters"
#define RELOADS		5

static int try_unload(void)
{
	return syscall(SYS_delete_module, "rust_perf", O_NONBLOCK);
}

TEST(open_sysfs_files_go_stale, .modes = MANUAL)
{
	static const char *const paths[] = {
		MODULE_SYSFS "/state", MODULE_SYSFS "/stats", MODULE_SYSFS "/policy",
		PARAMETERS "/check",
	};
	int fds[ARRAY_SIZE(paths)], writable;
	char byte;

	module_load("");
	close(count_on(SELF));
	module_prove("groups_placed");
	for (int i = 0; i < ARRAY_SIZE(paths); i++)
		fds[i] = SYS(open(paths[i], O_RDONLY));
	writable = SYS(open(MODULE_SYSFS "/policy", O_WRONLY));
	module_unload();
	for (int i = 0; i < ARRAY_SIZE(paths); i++)
		CHECK_ERRNO(read(fds[i], &byte, 1), ENODEV);
	CHECK_ERRNO(write(writable, "stock", 5), ENODEV);
}

TEST(open_debugfs_files_hold_the_module, .modes = MANUAL)
{
	static const char *const names[] = { "events", "counters", "sizes", "fail" };
	char byte;

	module_load("");
	count_on(SELF);
	module_prove("groups_placed");
	for (int i = 0; i < ARRAY_SIZE(names); i++) {
		int fd = SYS(open(format(MODULE_DEBUGFS "/%s", names[i]), O_RDONLY));

		context("%s", names[i]);
		CHECK_ERRNO(try_unload(), EWOULDBLOCK);
		CHECK_EQ(read(fd, &byte, 1), 1);
		close(fd);
	}
	module_unload();
}

/* Tracing holds the module for as long as one of its tracepoints is on. */
TEST(tracepoints_hold_the_module, .modes = MANUAL)
{
	struct perf_event_attr attr;
	struct pair pair = pair_start();
	int fd;

	count_on(pair.cgroup[0]);
	module_load("");
	attr = sw_event(atoi(file_read(TRACEPOINTS "/rust_perf_cgroup_switch/id")));
	attr.type = PERF_TYPE_TRACEPOINT;
	fd = event_open(attr, on_cpu(0), -1);
	pair_run(&pair);
	CHECK_GT(event_count(fd), 0);
	CHECK_ERRNO(try_unload(), EWOULDBLOCK);
	close(fd);
	module_prove("cgroup_switches");
	module_unload();
}

TEST(ftrace_outlives_the_module, .modes = MANUAL)
{
	struct pair pair = pair_start();

	count_on(pair.cgroup[0]);
	module_load("");
	file_write(TRACEPOINTS "/enable", "1");
	pair_run(&pair);
	CHECK_HAS(run_shell("head -50 " TRACING "/trace", NULL), "rust_perf_cgroup_switch: ");
	module_prove("cgroup_switches");
	for (int i = 0; i < 2; i++)
		worker_post(&pair.workers[i], SLICE, 10 * ROUNDS);
	module_unload();
	for (int i = 0; i < 2; i++)
		worker_wait(&pair.workers[i]);
	CHECK(!strstr(file_read(TRACING "/trace"), "rust_perf_"));
}

static void use_files_forever(void *reads)
{
	static const char *const paths[] = {
		MODULE_SYSFS "/stats", MODULE_DEBUGFS "/events", MODULE_DEBUGFS "/counters",
		"/proc/self/fdinfo/0",
	};
	char text[4096];

	pin_to_cpu(1);
	SYS(dup2(count_on(SELF), 0));
	for (int i = 0;; i = (i + 1) % ARRAY_SIZE(paths)) {
		int fd = open(paths[i], O_RDONLY);

		if (read(fd, text, sizeof(text)) > 0 && !i)
			__atomic_fetch_add((long *)reads, 1, __ATOMIC_RELAXED);
		close(fd);
		file_try_write(MODULE_SYSFS "/policy", i % 2 ? "stock" : "fair");
	}
}

TEST(files_are_used_during_unloads, .modes = MANUAL)
{
	long *reads = shared_alloc(sizeof(*reads));
	pid_t user = spawn(use_files_forever, reads);

	for (int i = 0; i < RELOADS; i++) {
		long before = __atomic_load_n(reads, __ATOMIC_RELAXED);

		module_load("");
		while (__atomic_load_n(reads, __ATOMIC_RELAXED) < before + 3)
			sleep_ns(MS);
		module_prove("sched_ins");
		while (try_unload())
			CHECK_EQ(errno, EWOULDBLOCK);
	}
	CHECK_EQ(waitpid(user, NULL, WNOHANG), 0);
}

/* The write must fail. Returns whether it did because the module checked the list. */
static bool refuses_bandwidth(const char *path)
{
	CHECK(file_try_write(path, "rust_rdt/total_bytes/"));
	return errno == EINVAL;
}

static void ask_for_bandwidth_forever(void *refusals)
{
	pin_to_cpu(1);
	for (;;) {
		bool by_setting = refuses_bandwidth(MODULE_SYSFS "/cgroup_events");
		bool by_parameter = refuses_bandwidth(PARAMETERS "/cgroup_events");

		if (by_setting && by_parameter)
			__atomic_fetch_add((long *)refusals, 1, __ATOMIC_RELAXED);
		sleep_ns(MS);
	}
}

TEST(write_during_a_load_fails_alone, .tag = "no-rdt", .modes = MANUAL)
{
	long *refusals = shared_alloc(sizeof(*refusals));
	pid_t writer = spawn(ask_for_bandwidth_forever, refusals);

	for (int i = 0; i < RELOADS; i++) {
		long before = __atomic_load_n(refusals, __ATOMIC_RELAXED);

		module_load("");
		while (__atomic_load_n(refusals, __ATOMIC_RELAXED) == before) {
			CHECK_EQ(waitpid(writer, NULL, WNOHANG), 0);
			sleep_ns(MS);
		}
		close(count_on(SELF));
		module_prove("sched_ins");
		module_unload();
	}
}
