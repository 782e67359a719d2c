// SPDX-License-Identifier: GPL-2.0
/* Mounting resctrl, and using its groups. */
#include <glob.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "rdt.h"

void resctrl_mount(void)
{
	SYS(unshare(CLONE_NEWNS));
	SYS(mount("resctrl", RESCTRL, "resctrl", 0, NULL));
}

void resctrl_unmount(void)
{
	SYS(umount(RESCTRL));
}

int resctrl_try_make(const char *group)
{
	return mkdir(format(RESCTRL "/%s", group), 0755);
}

static int make_after_limbo(const char *group)
{
	if (!resctrl_try_make(group))
		return 0;
	if (errno != EBUSY)
		return -1;
	sleep_ns(LIMBO_WAIT);
	return resctrl_try_make(group);
}

const char *resctrl_make(const char *group)
{
	SYS(make_after_limbo(group));
	return group;
}

int resctrl_fill(void)
{
	int groups = 0;

	while (!make_after_limbo(format("mon_groups/%d", groups)))
		groups++;
	CHECK_EQ(errno, ENOSPC);
	return groups;
}

void resctrl_remove(const char *group)
{
	SYS(rmdir(format(RESCTRL "/%s", group)));
}

void resctrl_join(const char *group)
{
	file_write(format(RESCTRL "/%s/tasks", group), "0");
}

uint64_t resctrl_bytes(const char *group, enum rdt_event event)
{
	static const char *const files[] = {
		[OCCUPANCY] = "llc_occupancy",
		[TOTAL] = "mbm_total_bytes",
		[LOCAL] = "mbm_local_bytes",
	};
	char *pattern = format(RESCTRL "/%s/mon_data/mon_L3_*/%s", group, files[event]), *end;
	uint64_t bytes = 0;
	glob_t domains;

	CHECK_EQ(glob(pattern, 0, NULL, &domains), 0);
	for (int i = 0; i < domains.gl_pathc; i++) {
		bytes += strtoull(file_read(domains.gl_pathv[i]), &end, 10);
		CHECK_STR(end, "");
	}
	globfree(&domains);
	return bytes;
}
