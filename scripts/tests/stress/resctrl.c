// SPDX-License-Identifier: GPL-2.0
/* A process that mounts and unmounts resctrl, makes and removes groups, and moves users in. */
#include <ctype.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "stress.h"

#define RESCTRL "/sys/fs/resctrl"
/* It takes a step for this many operations of the users. */
#define STEP_EVERY 20
/* The first are control groups. Together they want more RMIDs than the module leaves. */
#define GROUPS 16
#define CONTROL_GROUPS 2

static pid_t administrator;

static void toggle_mount(struct arena *arena)
{
	bool mounts = !arena->resctrl_mounted;

	SYS(mounts ? mount("resctrl", RESCTRL, "resctrl", 0, NULL) : umount(RESCTRL));
	store(arena->resctrl_mounted, mounts);
	tally(arena, RESCTRL_MOUNTS);
}

/* A task can enter a monitoring group only from the control group above it. */
static void move_user(struct arena *arena, struct rng *rng, const char *group)
{
	char *pid = format("%d", arena->pids[rng_below(rng, USERS)]);
	char *tasks = format("%s/tasks", group);

	if (file_try_write(RESCTRL "/tasks", pid) || file_try_write(tasks, pid))
		CHECK(errno == ESRCH && load(arena->stop));
	else
		tally(arena, RESCTRL_MOVES);
	free(tasks);
	free(pid);
}

/* resctrl then reads the counters, its own and those that the module has borrowed. */
static void read_group(const char *group)
{
	static const char *const files[] = { "llc_occupancy", "mbm_total_bytes", "mbm_local_bytes" };

	for (int i = 0; i < ARRAY_SIZE(files); i++) {
		char *path = format("%s/mon_data/mon_L3_00/%s", group, files[i]);
		char *text = file_read(path);

		if (!isdigit(*text))
			CHECK_STR(text, "Unavailable");
		free(text);
		free(path);
	}
}

static void change_group(struct arena *arena, struct rng *rng)
{
	int number = rng_below(rng, GROUPS);
	char *group = format(RESCTRL "/%s%d", number < CONTROL_GROUPS ? "" : "mon_groups/", number);

	if (!mkdir(group, 0755)) {
		tally(arena, RESCTRL_GROUPS_MADE);
		read_group(RESCTRL);
		move_user(arena, rng, group);
	} else if (errno != EEXIST) {
		/* The RMIDs are taken, or in limbo. */
		CHECK(errno == ENOSPC || errno == EBUSY);
	} else if (rng_percent(rng, 50)) {
		SYS(rmdir(group));
		tally(arena, RESCTRL_GROUPS_REMOVED);
	} else {
		read_group(group);
		move_user(arena, rng, group);
	}
	free(group);
}

static long operations_so_far(struct arena *arena)
{
	long done = 0;

	for (int i = 0; i < USERS; i++)
		done += load(arena->operations[i]);
	return done;
}

static void administer(void *arg)
{
	struct arena *arena = arg;
	struct rng rng = { arena->seed << 32 };
	cpu_set_t all;

	memset(&all, 0xff, sizeof(all));
	SYS(sched_setaffinity(0, sizeof(all), &all));
	/* The mount then ends with this process. */
	SYS(unshare(CLONE_NEWNS));
	for (long step = 0; !load(arena->stop); step++) {
		context("SEED=%lu, resctrl, step %ld", arena->seed, step);
		if (rng_percent(&rng, arena->resctrl_mounted ? 3 : 15))
			toggle_mount(arena);
		else if (arena->resctrl_mounted)
			change_group(arena, &rng);
		while (operations_so_far(arena) < step * STEP_EVERY && !load(arena->stop))
			sleep_ns(5 * MS * arena->slowdown);
	}
}

void resctrl_start(struct arena *arena)
{
	if (arena->has_rdt)
		administrator = spawn(administer, arena);
}

void resctrl_stop(void)
{
	if (administrator)
		join(administrator);
}
