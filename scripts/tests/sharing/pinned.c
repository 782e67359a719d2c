// SPDX-License-Identifier: GPL-2.0
/* Pinned events share, but only those that C would have room for. */
#include "sharing.h"

#define GROUPS	8

struct scene {
	long seed;
	struct tenant tenant;
	int leaders[GROUPS];
	/* A bit for each group that is in error. */
	unsigned int failed;
};

/* Pinned groups of a few kinds on every level, with flexible copies among them. */
static void scene_open(struct scene *scene)
{
	struct target targets[] = {
		on_cpu(0), in_cgroup(cgroup_make("pod"), 0), scene->tenant.cgroup,
		scene->tenant.task
	};
	struct perf_event_attr attrs[] = {
		user_kind(0), user_kind(0), user_kind(1), user_instructions(),
		hw_event(PERF_COUNT_HW_CPU_CYCLES), sampling(user_kind(0), WORK)
	};
	struct rng rng = { scene->seed };

	for (int i = 0; i < GROUPS; i++) {
		struct target target = targets[rng_below(&rng, ARRAY_SIZE(targets))];
		struct perf_event_attr attr = attrs[rng_below(&rng, ARRAY_SIZE(attrs))];

		attr.pinned = rng_percent(&rng, 80);
		scene->leaders[i] = group_open(attr, target, 1 + rng_below(&rng, 2));
		if (rng_percent(&rng, 40))
			worker_spin(&scene->tenant.worker, WORK);
	}
	worker_spin(&scene->tenant.worker, WORK);
}

static unsigned int groups_in_error(const struct scene *scene)
{
	unsigned int failed = 0;

	for (int i = 0; i < GROUPS; i++)
		failed |= event_in_error(scene->leaders[i]) << i;
	return failed;
}

static void find_errors(void *arg)
{
	struct scene *scene = arg;

	scene->tenant = tenant_start("pod/container", 0);
	scene_open(scene);
	scene->failed = groups_in_error(scene);
	worker_stop(&scene->tenant.worker);
}

TEST(pinned_groups_fail_where_they_do_under_c, .modes = MANUAL)
{
	long first = test_setting("SEED", 1), seeds = 6 * test_setting("SEEDS", 3);
	unsigned int *under_c = calloc(seeds, sizeof(*under_c)), any = 0;
	struct scene *scene = shared_alloc(sizeof(*scene));

	for (int loaded = 0; loaded < 2; loaded++) {
		if (loaded)
			module_load("policy=fair");
		for (long i = 0; i < seeds; i++) {
			scene->seed = first + i;
			context("seed %ld", scene->seed);
			join(spawn(find_errors, scene));
			if (loaded)
				CHECK_EQ(scene->failed, under_c[i]);
			under_c[i] = scene->failed;
			any |= scene->failed;
		}
	}
	CHECK(any);
	module_prove("groups_shared");
}

TEST(pinned_copies_still_count_after_rmmod, .modes = MANUAL)
{
	struct tenant tenant = tenant_start("home", 0);
	int fds[COPIES], fit = general_counters();

	module_load("policy=fair");
	copies_open(fds, 2, pinned(user_kind(0)), tenant.cgroup);
	copies_open(fds + 2, COPIES - 2, pinned(user_kind(0)), tenant.task);
	worker_spin(&tenant.worker, WORK);
	CHECK_EQ(module_stat("counters_started"), 1);
	for (int i = 0; i < COPIES; i++)
		CHECK_EQ(event_in_error(fds[i]), i >= fit);
	module_prove("groups_shared");

	module_unload();
	worker_spin(&tenant.worker, WORK);
	check_exact_at(HERE, fds, fit, 2 * JOB);
}
