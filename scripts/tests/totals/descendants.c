// SPDX-License-Identifier: GPL-2.0
/* A cgroup's totals include those of its descendants, present and removed. */
#include "totals.h"

#define DEPTH	100
#define CROWD	300

static void await_releases(const char *cgroup)
{
	char *path = format("%s/cgroup.stat", cgroup);

	while (atoi(text_field(file_read(path), "nr_dying_descendants")))
		sleep_ns(10 * MS);
}

static void check_same(struct reading a, struct reading b)
{
	CHECK_EQ(a.value, b.value);
	CHECK_EQ(a.enabled, b.enabled);
	CHECK_EQ(a.running, b.running);
}

TEST(parent_is_the_sum_of_its_own_and_its_children, LISTED)
{
	struct tenant tenants[] = {
		tenant_start("top/a", 0), tenant_start("top/b/c", 0), tenant_start("other", 0),
	};
	struct tenant own = tenant_start("top", 0);
	uint64_t enabled = 0;

	for (int i = 0; i < ARRAY_SIZE(tenants); i++)
		worker_post(&tenants[i].worker, SLICE, (i + 1) * ROUNDS);
	for (int i = 0; i < ARRAY_SIZE(tenants); i++)
		worker_wait(&tenants[i].worker);
	for (int i = 0; i < ARRAY_SIZE(tenants); i++) {
		CHECK_EXACT(tenants[i].path, worker_cost(SLICE, (i + 1) * ROUNDS));
		enabled += total_of(tenants[i].path, USER).enabled;
	}
	CHECK_EQ(total_of(CGROUP_TESTS, USER).enabled, enabled);
	check_same(total_of(cgroup_make("top/b"), USER), total_of(tenants[1].path, USER));

	tenant_run(&own);
	CHECK_EXACT(own.path, 2 * JOB + worker_cost(SLICE, 2 * ROUNDS));
	CHECK_EXACT(tenants[0].path, JOB);
}

TEST(removed_descendants_stay_counted, LISTED)
{
	struct tenant leaf = tenant_start("top/middle/leaf", 0);
	char *top = cgroup_make("top"), *middle = cgroup_make("top/middle");
	struct reading before;

	tenant_run(&leaf);
	before = total_of(top, USER);
	CHECK_EQ(before.value, JOB);
	tenant_remove(&leaf);
	check_same(total_of(middle, USER), before);
	SYS(rmdir(middle));
	check_same(total_of(top, USER), before);
	await_releases(top);
	check_same(total_of(top, USER), before);

	/* The name is all that these have in common with the old ones. */
	leaf = tenant_start("top/middle/leaf", 0);
	CHECK_EXACT(middle, 0);
	tenant_run(&leaf);
	CHECK_EXACT(leaf.path, JOB);
	CHECK_EXACT(top, 2 * JOB);
}

/* The event keeps the removed cgroup's state alive, across a change of the list. */
TEST(removed_cgroup_with_an_event_is_counted_once, LISTED)
{
	struct tenant leaf = tenant_start("top/leaf", 0);
	struct target target = in_cgroup(leaf.path, 0);
	int fd = event_open(user_instructions(), target, -1);
	char *top = cgroup_make("top");

	close(target.pid);
	tenant_run(&leaf);
	tenant_remove(&leaf);
	sleep_ns(SECOND);
	CHECK_EXACT(top, JOB);
	list_events("cycles," USER);
	CHECK_EQ(total_of(top, USER).value, JOB);
	close(fd);
	await_releases(top);
	CHECK_EQ(total_of(top, USER).value, JOB);
	CHECK_EQ(total_of(top, "cycles").value, 0);
}

TEST(each_level_of_a_deep_tree_counts, LISTED)
{
	struct tenant tenant = tenant_start("n", 0);
	char *paths[DEPTH], *name = "n";

	for (int i = 0; i < DEPTH; i++) {
		name = format("%s/n", name);
		paths[i] = cgroup_make("%s", name);
		cgroup_join(paths[i], tenant.worker.pid);
		worker_spin(&tenant.worker, 2);
	}
	for (int i = 0; i < DEPTH; i++)
		CHECK_EXACT(paths[i], (DEPTH - i) * worker_cost(2, 1));
}

TEST(many_short_lives_add_up, LISTED)
{
	struct tenant tenant = tenant_start("top", 0);

	for (int i = 0; i < CROWD; i++) {
		char *path = cgroup_make("top/%d", i);

		cgroup_join(path, tenant.worker.pid);
		worker_spin(&tenant.worker, 2);
		cgroup_join(tenant.path, tenant.worker.pid);
		if (i % 3)
			SYS(rmdir(path));
		CHECK_EXACT(tenant.path, (i + 1) * worker_cost(2, 1));
	}
	await_releases(tenant.path);
	CHECK_EXACT(tenant.path, CROWD * worker_cost(2, 1));
}
