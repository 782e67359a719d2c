// SPDX-License-Identifier: GPL-2.0
/* Version 2 cgroups, all below one directory that the harness removes. */
#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "test.h"

char *cgroup_make(const char *fmt, ...)
{
	char name[PATH_MAX], *path;
	va_list args;

	va_start(args, fmt);
	vsnprintf(name, sizeof(name), fmt, args);
	va_end(args);

	path = format("%s/%s/", CGROUP_TESTS, name);
	for (char *end = path + strlen(CGROUP_TESTS); end; end = strchr(end + 1, '/')) {
		*end = '\0';
		if (mkdir(path, 0755) && errno != EEXIST)
			FAIL("mkdir %s: %m", path);
		*end = '/';
	}
	path[strlen(path) - 1] = '\0';
	return path;
}

void cgroup_join(const char *path, pid_t pid)
{
	file_write(format("%s/cgroup.procs", path), format("%d", pid));
}

static int remove_cgroup(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	if (type != FTW_DP)
		return 0;
	/* A task that has been reaped may not have left its cgroup yet. */
	for (int tries = 0; rmdir(path); tries++) {
		if (errno != EBUSY || tries == 1000)
			FAIL("rmdir %s: %m", path);
		sleep_ns(MS);
	}
	return 0;
}

void cgroup_remove_all(void)
{
	if (!access(CGROUP_TESTS, F_OK))
		SYS(nftw(CGROUP_TESTS, remove_cgroup, 16, FTW_DEPTH | FTW_PHYS));
}
