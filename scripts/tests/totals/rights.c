// SPDX-License-Identifier: GPL-2.0
/* A read needs the rights that opening the cgroup's event does. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "totals.h"

#define PARANOID	"/proc/sys/kernel/perf_event_paranoid"
#define USER_ID		1000

struct attempt {
	const char *cgroup;
	struct perf_event_attr attr;
	bool has_perfmon;
	bool is_allowed;
};

static void become_monitor(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = {};

	SYS(prctl(PR_SET_KEEPCAPS, 1));
	become_user(USER_ID);
	sets[CAP_TO_INDEX(CAP_PERFMON)].permitted = CAP_TO_MASK(CAP_PERFMON);
	sets[CAP_TO_INDEX(CAP_PERFMON)].effective = CAP_TO_MASK(CAP_PERFMON);
	SYS(syscall(SYS_capset, &header, sets));
}

static void try_both(void *arg)
{
	const struct attempt *attempt = arg;
	struct totals totals;
	struct target target;
	int fd;

	if (attempt->has_perfmon)
		become_monitor();
	else
		become_user(USER_ID);
	fd = SYS(open(totals_path(attempt->cgroup), O_RDONLY));
	target = in_cgroup(attempt->cgroup, 0);
	if (attempt->is_allowed) {
		event_open(attempt->attr, target, -1);
		SYS(totals_try_read(fd, &totals));
		CHECK_GE(totals.of[0].value, JOB);
	} else {
		CHECK_ERRNO(event_try(attempt->attr, target, -1), EACCES);
		CHECK_ERRNO(totals_try_read(fd, &totals), EACCES);
	}
}

TEST(read_is_allowed_where_an_event_is, CHARGED)
{
	struct tenant tenant = tenant_start("home", 0);
	char *usual = file_read(PARANOID);

	/* Owning the cgroup gives no right to its events. */
	SYS(chown(tenant.path, USER_ID, USER_ID));
	SYS(chown(totals_path(tenant.path), USER_ID, USER_ID));
	for (int kernel = 0; kernel < 2; kernel++) {
		list_events(kernel ? "instructions" : USER);
		tenant_run(&tenant);
		for (int level = -1; level <= 2; level++) {
			file_write(PARANOID, format("%d", level));
			for (int perfmon = 0; perfmon < 2; perfmon++) {
				struct attempt attempt = {
					tenant.path, kernel ? instructions() : user_instructions(),
					perfmon, perfmon || level <= 0,
				};

				context("kernel %d, level %d, CAP_PERFMON %d", kernel, level, perfmon);
				join(spawn(try_both, &attempt));
			}
		}
	}
	file_write(PARANOID, usual);
}

static void use_as_user(void *home)
{
	become_user(USER_ID);
	CHECK_EQ(totals_read(home).count, 0);
	CHECK_ERRNO(module_try_set("cgroup_events", USER), EACCES);
	CHECK_STR(module_get("cgroup_events"), "");
}

TEST(user_reads_an_empty_list_and_sets_none, LISTED)
{
	CHECK_GT(atoi(file_read(PARANOID)), 0);
	list_events("");
	join(spawn(use_as_user, cgroup_make("home")));
}
