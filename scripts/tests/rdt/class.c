// SPDX-License-Identifier: GPL-2.0
/* The class of service, which shares PQR_ASSOC with the RMID, stays as others have set it. */
#include <fcntl.h>
#include <sched.h>

#include "rdt.h"

#define TAG "nine-rmids"

#define PQR_ASSOC	0xc8f
#define TENANTS		(USABLE_OF_NINE + 2)

/* As pqos does, on the caller's CPU. */
static void set_class(uint64_t class)
{
	int msr = SYS(open(format("/dev/cpu/%d/msr", sched_getcpu()), O_RDWR | O_CLOEXEC));
	uint64_t value;

	SYS(pread(msr, &value, sizeof(value), PQR_ASSOC));
	value = class << 32 | (uint32_t)value;
	SYS(pwrite(msr, &value, sizeof(value), PQR_ASSOC));
	close(msr);
}

/* Through first RMIDs, kept ones and recycled ones, a poll, the last close and the unload. */
static void check_class_stays(struct tenant *tenants, uint32_t class)
{
	for (int i = 0; i < 2 * TENANTS; i++) {
		cgroup_join(tenants[i % TENANTS].cgroup, 0);
		model_rdt_traffic(100, 0);
		CHECK_EQ(model_rdt_class(), class);
	}
	cgroup_join(CGROUP_ROOT, 0);
	sleep_ns(ONE_POLL);
	CHECK_EQ(model_rdt_class(), class);
	for (int i = 0; i < TENANTS; i++) {
		CHECK_EXACT(spread_read(&tenants[i].total), 200);
		spread_close(&tenants[i].total);
	}
	CHECK_EQ(model_rdt_class(), class);
	module_prove("rmids_recycled");
	module_unload();
	CHECK_EQ(model_rdt_class(), class);
}

TEST(a_class_set_before_loading_stays, .tag = TAG, .modes = MANUAL)
{
	start_afresh();
	set_class(2);
	module_load("");
	check_class_stays(tenants_watch(TENANTS, cpu_count()), 2);
	set_class(0);
}

TEST(a_class_set_while_events_count_stays, .tag = TAG, .modes = MANUAL)
{
	struct tenant *tenants;

	start_afresh();
	module_load("");
	tenants = tenants_watch(TENANTS, cpu_count());
	cgroup_join(tenants[0].cgroup, 0);
	CHECK(model_rdt_rmid());
	set_class(3);
	check_class_stays(tenants, 3);
	set_class(0);
}

TEST(the_class_of_a_control_group_stays, .tag = TAG, .modes = MANUAL)
{
	uint32_t class;

	start_afresh();
	resctrl_mount();
	resctrl_join(resctrl_make("partition"));
	class = model_rdt_class();
	CHECK(class);
	module_load("");
	check_class_stays(tenants_watch(TENANTS, cpu_count()), class);
}

/* The CPU's event stays on while tasks of two classes take turns. */
RDT_TEST(the_class_follows_the_task, TAG)
{
	uint32_t classes[2];
	struct worker other;
	int fd;

	start_afresh();
	fd = event_open(rdt_event(TOTAL), on_cpu(0), -1);
	resctrl_mount();
	other = worker_start(NULL, 0);
	for (int i = 0; i < ARRAY_SIZE(classes); i++) {
		resctrl_join(resctrl_make(format("partition%d", i)));
		classes[i] = model_rdt_class();
		CHECK(classes[i]);
		worker_spin(&other, 2);
		model_rdt_traffic(100, 0);
		CHECK_EQ(model_rdt_class(), classes[i]);
	}
	CHECK(classes[0] != classes[1]);
	resctrl_unmount();
	CHECK_EQ(model_rdt_class(), 0);
	CHECK_EXACT(event_read(fd), 200);
}
