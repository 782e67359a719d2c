// SPDX-License-Identifier: GPL-2.0
/* rmmod removes the files, whoever is using them. */
#include <fcntl.h>
#include <sys/wait.h>

#include "totals.h"

#define RELOADS	4

TEST(open_files_go_stale, .modes = MANUAL)
{
	struct tenant tenant = tenant_start("home", 0);
	char *paths[2] = { totals_path(CGROUP_ROOT), totals_path(tenant.path) }, byte;
	struct totals totals;
	int fds[2];

	module_load("cgroup_events=" USER);
	tenant_run(&tenant);
	for (int i = 0; i < 2; i++)
		fds[i] = SYS(open(paths[i], O_RDONLY));
	/* One is in the middle of its text. */
	CHECK_EQ(read(fds[1], &byte, 1), 1);
	module_prove("cgroup_reads");
	module_unload();
	for (int i = 0; i < 2; i++) {
		CHECK_ERRNO(access(paths[i], F_OK), ENOENT);
		CHECK_ERRNO(totals_try_read(fds[i], &totals), ENODEV);
	}
	CHECK_ERRNO(access(totals_path(cgroup_make("later")), F_OK), ENOENT);

	module_load("cgroup_events=" USER);
	CHECK_ERRNO(totals_try_read(fds[1], &totals), ENODEV);
	events_close(fds, 2);
	tenant_run(&tenant);
	CHECK_EXACT(tenant.path, JOB);
	module_prove("cgroup_charges");
}

TEST(unload_frees_the_counters_and_disturbs_no_event, .modes = MANUAL)
{
	struct tenant tenant = tenant_start("home", 0);
	int count = general_counters(), fds[count];

	module_load(format("cgroup_events=%s", kind_names(0, count, ":u")));
	events_open(fds, count, of_kind(user_instructions(), 0), in_cgroup(tenant.path, 0));
	tenant_run(&tenant);
	CHECK_EXACT(tenant.path, JOB);
	module_prove("cgroup_charges");
	module_unload();
	tenant_run(&tenant);
	CHECK_EQ(events_total(fds, count), 2 * count * JOB);
}

/* A removed cgroup whose state an event keeps is released after the module has gone. */
TEST(removed_cgroup_outlives_the_module, .modes = MANUAL)
{
	struct tenant gone = tenant_start("top/gone", 0), tenant = tenant_start("top/home", 0);
	int fd = event_open(user_instructions(), in_cgroup(gone.path, 0), -1);

	module_load("cgroup_events=" USER);
	tenant_run(&gone);
	tenant_remove(&gone);
	module_prove("cgroup_charges");
	module_unload();

	module_load("cgroup_events=" USER);
	close(fd);
	sleep_ns(SECOND);
	tenant_run(&tenant);
	CHECK_EXACT(cgroup_make("top"), JOB);
	module_prove("cgroup_charges");
}

static void read_for_ever(void *reads)
{
	char *paths[2] = { totals_path(CGROUP_ROOT), totals_path(cgroup_make("home")) };
	struct totals totals;

	pin_to_cpu(1);
	cgroup_join(cgroup_make("home"), 0);
	for (int i = 0;; i ^= 1) {
		int fd = open(paths[i], O_RDONLY);

		for (int again = 0; fd >= 0 && again < 10 && !totals_try_read(fd, &totals); again++)
			if (totals.count && totals.of[0].value)
				__atomic_fetch_add((long *)reads, 1, __ATOMIC_RELAXED);
		if (fd < 0) {
			CHECK(errno == ENOENT || errno == ENODEV);
			sleep_ns(MS);
			continue;
		}
		close(fd);
		if (i)
			SYS(rmdir(cgroup_make("home/brief")));
	}
}

TEST(files_are_read_during_unloads, .modes = MANUAL, .tag = "smp", .timeout = 600)
{
	long *reads = shared_alloc(sizeof(*reads));
	pid_t reader;

	/* The reader is busy for as long as an unload waits for grace periods. */
	rcu_expedite();
	reader = spawn(read_for_ever, reads);
	for (int i = 0; i < RELOADS; i++) {
		long before = __atomic_load_n(reads, __ATOMIC_RELAXED);

		module_load("cgroup_events=instructions,cycles");
		while (__atomic_load_n(reads, __ATOMIC_RELAXED) < before + 20) {
			CHECK_EQ(waitpid(reader, NULL, WNOHANG), 0);
			sleep_ns(MS);
		}
		module_prove("cgroup_reads");
		module_unload();
		CHECK_ERRNO(access(totals_path(CGROUP_ROOT), F_OK), ENOENT);
	}
	rcu_restore();
	CHECK_EQ(waitpid(reader, NULL, WNOHANG), 0);
}
