// SPDX-License-Identifier: GPL-2.0
/* Which cgroups have the file, and what it looks like. */
#include <fcntl.h>
#include <sys/stat.h>

#include "totals.h"

#define CONTROLLERS(cgroup)	format("%s/cgroup.subtree_control", cgroup)

TEST(new_cgroup_has_the_file_at_once, LISTED)
{
	struct tenant tenant;

	CHECK_STR(file_read(CONTROLLERS(CGROUP_ROOT)), "");
	CHECK_STR(file_read(totals_path(cgroup_make("a/b"))), USER " 0 0 0");
	CHECK_STR(file_read(totals_path(cgroup_make("a"))), USER " 0 0 0");
	tenant = tenant_start("a/b/c", 0);
	tenant_run(&tenant);
	CHECK_EXACT(tenant.path, JOB);
	CHECK_GT(total_of(CGROUP_ROOT, USER).value, JOB);
}

TEST(cgroup_older_than_the_module_gets_the_file, .modes = MANUAL)
{
	struct tenant tenant = tenant_start("old/older", 0);
	char *paths[4] = { CGROUP_ROOT, cgroup_make("old"), cgroup_make("old/empty"), tenant.path };

	tenant_run(&tenant);
	for (int i = 0; i < ARRAY_SIZE(paths); i++)
		CHECK_ERRNO(access(totals_path(paths[i]), F_OK), ENOENT);
	module_load("");
	for (int i = 0; i < ARRAY_SIZE(paths); i++)
		CHECK_EQ(totals_read(paths[i]).count, 0);

	list_events(USER);
	tenant_run(&tenant);
	CHECK_EXACT(tenant.path, JOB);
	CHECK_EXACT(cgroup_make("old"), JOB);
	CHECK_EXACT(cgroup_make("old/empty"), 0);
	module_prove("cgroup_charges");
}

static char *make_threaded(const char *name)
{
	char *path = cgroup_make("%s", name);

	file_write(format("%s/cgroup.type", path), "threaded");
	return path;
}

TEST(threaded_cgroups_count_their_threads, .modes = MANUAL)
{
	char *threaded[2] = { make_threaded("domain/old") };
	struct tenant tenant = tenant_start("domain", 0);

	module_load("cgroup_events=" USER);
	threaded[1] = make_threaded("domain/new");
	for (int i = 0; i < 2; i++) {
		file_write(format("%s/cgroup.threads", threaded[i]), format("%d", tenant.worker.pid));
		for (int jobs = 0; jobs <= i; jobs++)
			tenant_run(&tenant);
	}
	CHECK_EXACT(threaded[0], JOB);
	CHECK_EXACT(threaded[1], 2 * JOB);
	CHECK_EXACT(tenant.path, 3 * JOB);
	module_prove("cgroup_charges");
}

TEST(lines_follow_the_list, CHARGED)
{
	struct tenant tenant = tenant_start("home", 0);
	uint64_t reads;
	struct totals totals;

	list_events("instructions:u,cycles,instructions:k");
	CHECK_STR(file_read(totals_path(tenant.path)),
		  "instructions:u 0 0 0\ncycles 0 0 0\ninstructions:k 0 0 0");
	tenant_run(&tenant);

	list_events("instructions:k,instructions:u,cycles");
	reads = module_stat("cgroup_reads");
	totals = totals_read(tenant.path);
	CHECK_EQ(module_stat("cgroup_reads") - reads, 1);
	CHECK_EQ(totals.count, 3);
	CHECK_STR(totals.names[0], "instructions:k");
	CHECK_STR(totals.names[1], "instructions:u");
	CHECK_STR(totals.names[2], "cycles");
	CHECK_RANGE(totals.of[0].value, 1, JOB / 2);
	CHECK_EQ(totals.of[1].value, JOB);
	CHECK_GT(totals.of[2].value, JOB);
}

TEST(file_cannot_be_written, LISTED)
{
	struct tenant tenant = tenant_start("home", 0);
	struct stat status;

	tenant_run(&tenant);
	SYS(stat(totals_path(tenant.path), &status));
	CHECK_EQ(status.st_mode & 0777, 0444);
	CHECK_EQ(file_try_write(totals_path(tenant.path), "0"), -1);
	CHECK_EXACT(tenant.path, JOB);
}

TEST(open_file_gives_new_totals_from_its_start, LISTED)
{
	struct tenant tenant = tenant_start("home", 0);
	int fd = SYS(open(totals_path(tenant.path), O_RDONLY));
	struct totals totals;

	for (int jobs = 1; jobs <= 2; jobs++) {
		tenant_run(&tenant);
		SYS(totals_try_read(fd, &totals));
		CHECK_EQ(totals.of[0].value, jobs * JOB);
	}
	tenant_remove(&tenant);
	CHECK_ERRNO(totals_try_read(fd, &totals), ENODEV);
}

/* It follows the cases that need a root whose controllers were never set. */
TEST(other_controllers_change_no_total, LISTED)
{
	struct tenant tenant = tenant_start("home", 0);

	tenant_run(&tenant);
	file_write(CONTROLLERS(CGROUP_ROOT), "+pids");
	file_write(CONTROLLERS(CGROUP_TESTS), "+pids");
	tenant_run(&tenant);
	file_write(CONTROLLERS(CGROUP_TESTS), "-pids");
	file_write(CONTROLLERS(CGROUP_ROOT), "-pids");
	tenant_run(&tenant);
	CHECK_EXACT(tenant.path, 3 * JOB);
	CHECK_EXACT(CGROUP_TESTS, 3 * JOB);
}

/* "cgroup: Do not take a child for a module's file" */
TEST(child_that_is_named_like_the_file_outlives_the_module, .modes = MANUAL)
{
	struct tenant odd = tenant_start("top/perf_event.stat", 0);
	struct tenant other = tenant_start("other", 0);

	module_load("cgroup_events=" USER);
	tenant_run(&odd);
	tenant_run(&other);
	CHECK_EXACT(odd.path, JOB);
	CHECK_EXACT(other.path, JOB);
	module_prove("cgroup_charges");
	module_unload();
	CHECK_ERRNO(access(totals_path(other.path), F_OK), ENOENT);
	CHECK_EQ(atoi(file_read(format("%s/cgroup.procs", odd.path))), odd.worker.pid);
}
