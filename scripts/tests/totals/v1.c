// SPDX-License-Identifier: GPL-2.0
/* With the perf_event controller on cgroup v1 there is no file, and the log says why. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "totals.h"

#define V1		"/tmp/cgroup-v1"
#define NOTICE		"cgroup v1"

static void mount_v1(void)
{
	SYS(mkdir(V1, 0755));
	SYS(mount("none", V1, "cgroup", 0, "perf_event"));
}

/* A task runs in a cgroup of v1, which is then removed with its hierarchy. */
static void use_and_unmount_v1(struct tenant *tenant)
{
	SYS(mkdir(V1 "/home", 0755));
	cgroup_join(V1 "/home", tenant->worker.pid);
	tenant_run(tenant);
	CHECK_ERRNO(access(totals_path(V1 "/home"), F_OK), ENOENT);
	CHECK_ERRNO(access(totals_path(tenant->path), F_OK), ENOENT);
	CHECK_ERRNO(access(totals_path(CGROUP_ROOT), F_OK), ENOENT);
	cgroup_join(V1, tenant->worker.pid);
	SYS(rmdir(V1 "/home"));

	/* The hierarchy ends with its mount only if no cgroup of it is still dying. */
	sleep_ns(SECOND);
	SYS(umount(V1));
	SYS(rmdir(V1));
	sleep_ns(SECOND);
}

static void check_counts_again(struct tenant *tenant)
{
	tenant_run(tenant);
	CHECK_EXACT(tenant->path, JOB);
	CHECK_GT(total_of(CGROUP_ROOT, USER).value, JOB);
	module_prove("cgroup_charges");
}

TEST(mount_on_v1_is_logged, .modes = MANUAL)
{
	struct tenant tenant = tenant_start("home", 0);

	new_log();
	module_load("cgroup_events=" USER);
	CHECK(!strstr(new_log(), NOTICE));
	mount_v1();
	CHECK_HAS(new_log(), NOTICE);
	use_and_unmount_v1(&tenant);
	check_counts_again(&tenant);
}

TEST(load_beside_v1_is_logged, .modes = MANUAL)
{
	struct tenant tenant = tenant_start("home", 0);

	mount_v1();
	new_log();
	module_load("cgroup_events=" USER);
	CHECK_HAS(new_log(), NOTICE);
	use_and_unmount_v1(&tenant);
	check_counts_again(&tenant);
}
