// SPDX-License-Identifier: GPL-2.0
/* A module that breaks a precondition of the core changes nothing, and C takes over. */
#include "pair.h"

#define WORK		1000000L
#define DECLINE		"99"
#define UNLIST		"100"

/* What the core says to each call of misuse.rs, from task_share=1 on. */
static const char *const refusals[] = {
	"sched_in of a group that is not inactive",
	"sched_in of a group that is not inactive",
	"sched_in of no local group",
	"sched_in of no local group",
	"sched_in of a group that may not run here",
	"sched_in on an enabled PMU",
	"sched_out of no local group",
	"sched_out of no local group",
	"sched_out on an enabled PMU",
	"error for a group that is not inactive and pinned",
	"error for a group that is not inactive and pinned",
	"error for no local group",
	"error for a group that may not run here",
	"handover from no active cgroup group",
	"handover from no active cgroup group",
	"handover to no inactive group of that PMU",
	"handover to no inactive group of that PMU",
	"handover to no running cgroup",
	"handover between unlike groups",
	"entry of a cgroup that is not the next",
	"walk of a context that is not local",
	"time update of a context that is not local",
	"user page update of no local group",
	"start of a timer that is not local",
	"adoption of an unlocked or empty context",
	"subscription outside a batch",
};

/* The calls after those, which are made while counters are shared. */
static const char *const sharing_refusals[] = {
	"sched_in of a group that is not inactive",
	"sched_in of no local group",
	"sched_in of a group that may not run here",
	"subscription outside a batch",
	"start of a counter for no local event that can share",
	"start of a counter for no local event that can share",
	"start of a counter that is in use",
	"start of a counter that is in use",
	"start of a counter outside a batch",
	"stop of no warm counter, or outside a batch",
	"stop of no warm counter, or outside a batch",
	"stop of no warm counter, or outside a batch",
	"move of counters outside a batch",
	"end of no batch",
	"sched_out outside a batch",
	"handover between unlike groups",
	"start of a second counter for one kind",
};

struct scene {
	struct worker worker;
	/* Each counts all of the worker's work. */
	int busy[4];
	/* Each counts nothing. */
	int idle[3];
};

static int labelled(char label, struct perf_event_attr attr, struct target target)
{
	attr.sig_data = label;
	return event_open(attr, target, -1);
}

static void spin_on_cpu_1(void *unused)
{
	pin_to_cpu(1);
	count_on(SELF);
	for (;;)
		spin(WORK);
}

/* The caller shares the cgroup of the worker, so that its groups are on when settings change. */
static struct scene set_scene(void)
{
	struct target foreign = in_cgroup(cgroup_make("foreign"), 0);
	struct perf_event_attr attr = user_instructions();
	char *path = cgroup_make("home");
	struct target home = in_cgroup(path, 0);
	struct scene scene = { .worker = worker_start(path, 0) };

	setenv("RUST_PERF_KO", "/usr/local/bin/rust_perf.ko", 1);
	spawn(spin_on_cpu_1, NULL);
	sleep_ns(10 * MS);
	cgroup_join(path, 0);
	scene.busy[0] = labelled('P', pinned(attr), home);
	scene.busy[1] = event_open(attr, home, scene.busy[0]);
	scene.busy[2] = labelled('N', attr, home);
	scene.busy[3] = labelled('U', unlike(attr), home);
	scene.idle[0] = labelled('O', disabled(attr), home);
	scene.idle[1] = labelled('F', attr, foreign);
	scene.idle[2] = labelled('G', pinned(attr), foreign);
	return scene;
}

/* The rest of the work is the caller's own. */
static void check_counts(struct scene *scene)
{
	struct reading last[ARRAY_SIZE(scene->busy)];

	for (int i = 0; i < ARRAY_SIZE(scene->busy); i++)
		last[i] = event_read(scene->busy[i]);
	worker_spin(&scene->worker, WORK);
	for (int i = 0; i < ARRAY_SIZE(scene->busy); i++)
		CHECK_RANGE(event_delta(scene->busy[i], &last[i]).value, WORK, WORK + 5000);
	for (int i = 0; i < ARRAY_SIZE(scene->idle); i++)
		CHECK_EQ(event_read(scene->idle[i]).running, 0);
}

static void check_refused(struct scene *scene, int call, const char *refusal)
{
	context("wrong call %d", call);
	run_shell("dmesg -c", NULL);
	expect_warning("perf_hook_breach");
	module_set("task_share", format("%d", call));
	CHECK_STR(module_get("state"), format("failed: the core refused: %s", refusal));
	check_counts(scene);
	sleep_ns(50 * MS);
	check_counts(scene);
	CHECK_STR(run_shell("dmesg | grep -c 'hooks misused'", NULL), "1");
	CHECK_HAS(run_shell("dmesg", NULL), "rust_perf: failed: the core refused");
}

TEST(wrong_calls_are_refused, .modes = MANUAL, .tag = "misuse")
{
	struct scene scene = set_scene();

	for (int i = 0; i < ARRAY_SIZE(refusals); i++) {
		module_load("check=1 sharing=off");
		module_prove("groups_placed");
		check_refused(&scene, i + 1, refusals[i]);
		module_unload();
	}
}

TEST(wrong_calls_on_shared_counters_are_refused, .modes = MANUAL, .tag = "misuse")
{
	struct scene scene = set_scene();

	for (int i = 0; i < ARRAY_SIZE(sharing_refusals); i++) {
		module_load("check=1");
		module_prove("groups_shared");
		check_refused(&scene, ARRAY_SIZE(refusals) + i + 1, sharing_refusals[i]);
		module_unload();
	}
}

TEST(checking_mode_compares_the_active_lists, .modes = MANUAL, .tag = "misuse")
{
	set_scene();
	module_load("check=1 sharing=off");
	module_prove("groups_placed");
	module_set("task_share", UNLIST);
	CHECK_STR(module_get("state"),
		  "failed: an active list differs from the states of the groups");
}

TEST(core_walks_safely_after_a_late_decline, .modes = MANUAL, .tag = "misuse")
{
	struct scene scene = set_scene();

	module_load("check=1 sharing=off task_share=" DECLINE);
	check_counts(&scene);
	module_prove("groups_placed");
	module_set("sharing", "on");
	check_counts(&scene);
	module_prove("groups_shared");
}
