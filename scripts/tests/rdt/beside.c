// SPDX-License-Identifier: GPL-2.0
/* resctrl and rust_rdt both measure the same tasks. */
#include "rdt.h"

#define TAG "nine-rmids"

/* Twice @local and twice @remote, half of it in each domain. */
static void traffic_in_both_domains(long local, long remote)
{
	for (int cpu = 2; cpu >= 0; cpu -= 2) {
		pin_to_cpu(cpu);
		model_rdt_traffic(local, remote);
	}
}

static void check_group(const char *group, uint64_t local, uint64_t total)
{
	CHECK_EQ(resctrl_bytes(group, LOCAL), local);
	CHECK_EQ(resctrl_bytes(group, TOTAL), total);
	CHECK_EQ(resctrl_bytes(group, OCCUPANCY), total);
}

/* The caller is in @group. resctrl adds that up in @parent, which may be the same. */
static void check_both_measure(const char *group, const char *parent)
{
	int fds[3];

	context("before the events");
	traffic_in_both_domains(1, 2);
	check_group(group, 2, 6);

	context("while they count");
	for (enum rdt_event event = OCCUPANCY; event <= LOCAL; event++)
		fds[event - OCCUPANCY] = event_open(rdt_event(event), SELF, -1);
	traffic_in_both_domains(1000, 200);
	check_group(group, 2002, 2406);
	check_group(parent, 2002, 2406);
	for (enum rdt_event event = OCCUPANCY; event <= LOCAL; event++)
		CHECK_EXACT(event_read(fds[event - OCCUPANCY]), event == LOCAL ? 2000 : 2400);

	context("after they have closed");
	traffic_in_both_domains(10, 0);
	events_close(fds, ARRAY_SIZE(fds));
	traffic_in_both_domains(20000, 0);
	check_group(group, 42022, 42426);
	sleep_ns(LIMBO_WAIT);
	check_group(group, 42022, 42426);
	check_group(parent, 42022, 42426);

	empty_caches();
	CHECK_EQ(resctrl_bytes(group, OCCUPANCY), 0);
}

RDT_TEST(both_measure_the_root_group, TAG)
{
	start_afresh();
	resctrl_mount();
	check_both_measure("", "");
}

RDT_TEST(both_measure_a_monitoring_group, TAG)
{
	start_afresh();
	resctrl_mount();
	resctrl_join(resctrl_make("mon_groups/m"));
	check_both_measure("mon_groups/m", "");
}

RDT_TEST(both_measure_a_control_group, TAG)
{
	start_afresh();
	resctrl_mount();
	resctrl_join(resctrl_make("c"));
	check_both_measure("c", "c");
	CHECK_EQ(resctrl_bytes("", TOTAL), 0);
}

RDT_TEST(both_measure_a_group_in_a_control_group, TAG)
{
	start_afresh();
	resctrl_mount();
	resctrl_join(resctrl_make("c"));
	resctrl_join(resctrl_make("c/mon_groups/m"));
	check_both_measure("c/mon_groups/m", "c");
}

/* Here the events come first. resctrl has its part even when the module has gone. */
TEST(one_target_in_two_groups, .tag = TAG, .modes = MANUAL)
{
	static const char *const groups[] = { "mon_groups/a", "mon_groups/b" };
	struct tenant *tenant;

	start_afresh();
	module_load("");
	tenant = tenants_watch(1, cpu_count());
	cgroup_join(tenant->cgroup, 0);
	model_rdt_traffic(1, 0);
	resctrl_mount();
	for (int i = 0; i < ARRAY_SIZE(groups); i++)
		resctrl_make(groups[i]);
	for (int turn = 0; turn < 6; turn++) {
		resctrl_join(groups[turn % 2]);
		traffic_in_both_domains(turn % 2 ? 1000 : 10, 0);
	}
	CHECK_EXACT(spread_read(&tenant->total), 6061);
	check_group(groups[0], 60, 60);
	check_group(groups[1], 6000, 6000);

	module_prove("rmids_assigned");
	spread_close(&tenant->total);
	module_unload();
	CHECK_EQ(resctrl_bytes(groups[0], TOTAL), 60);
	CHECK_EQ(resctrl_bytes(groups[1], TOTAL), 6000);
}

TEST(groups_are_exact_while_recycling, .tag = TAG, .modes = FAIR, .proof = "rmids_recycled")
{
	const int cgroups = 2 * USABLE_OF_NINE;
	struct tenant *tenants;

	start_afresh();
	resctrl_mount();
	resctrl_make("c");
	tenants = tenants_watch(cgroups, cpu_count());
	for (int i = 0; i < 2 * cgroups; i++) {
		resctrl_join(i % 2 ? "c" : "");
		visit(tenants[i % cgroups].cgroup, i / cgroups, i % 2 ? 1000 : 10);
	}
	for (int i = 0; i < cgroups; i++)
		CHECK_EXACT(spread_read(&tenants[i].total), i % 2 ? 2000 : 20);
	CHECK_EQ(resctrl_bytes("c", TOTAL), 1000 * cgroups);
	CHECK_EQ(resctrl_bytes("", TOTAL), 10 * cgroups);
}

struct writer {
	_Atomic bool stop;
	_Atomic uint64_t declared;
};

static void write_until_stopped(void *argument)
{
	struct writer *writer = argument;

	for (int round = 0; !writer->stop; round++) {
		pin_to_cpu(round % MAX_CPUS);
		model_rdt_traffic(10, 0);
		writer->declared += 10;
		sleep_ns(MS);
	}
}

static void wait_for_traffic(struct writer *writer)
{
	uint64_t enough = writer->declared + 10 * MAX_CPUS;

	while (writer->declared < enough)
		sleep_ns(MS);
}

RDT_TEST(no_count_is_lost_as_resctrl_comes_and_goes, TAG)
{
	struct writer *writer = shared_alloc(sizeof(*writer));
	struct spread system;
	pid_t pid;
	int task;

	start_afresh();
	task = event_open(inherited(rdt_event(TOTAL)), SELF, -1);
	system = spread_open(TOTAL, NULL);
	pid = spawn(write_until_stopped, writer);
	for (int round = 0; round < 2; round++) {
		const char *group = round ? "c" : "mon_groups/m";

		wait_for_traffic(writer);
		resctrl_mount();
		wait_for_traffic(writer);
		resctrl_make(group);
		file_write(format(RESCTRL "/%s/tasks", group), format("%d", pid));
		wait_for_traffic(writer);
		CHECK_GT(resctrl_bytes(group, TOTAL), 0);
		/* The second group goes with the mount. */
		if (!round)
			resctrl_remove(group);
		wait_for_traffic(writer);
		resctrl_unmount();
	}
	wait_for_traffic(writer);
	writer->stop = true;
	join(pid);
	CHECK_EXACT(event_read(task), writer->declared);
	CHECK_EXACT(spread_read(&system), writer->declared);
}

/* On any of the module's RMIDs, the group would be charged for the root's cache lines. */
RDT_TEST(with_no_clean_rmid_a_task_is_left_to_resctrl, TAG)
{
	const char *group = "mon_groups/m";
	struct tenant *tenants;
	struct reading last;
	int fd;

	start_afresh();
	resctrl_mount();
	resctrl_make(group);
	tenants = tenants_watch(USABLE_OF_NINE - 1, 1);
	for (int i = 0; i < USABLE_OF_NINE - 1; i++)
		visit(tenants[i].cgroup, 0, DIRTY_OF_NINE);
	sleep_ns(ONE_POLL);

	resctrl_join(group);
	fd = event_open(rdt_event(TOTAL), SELF, -1);
	model_rdt_traffic(100, 0);
	spin_for(MS);
	last = event_read(fd);
	CHECK_GT(last.enabled, 0);
	CHECK_EQ(last.running, 0);
	CHECK_EQ(last.value, 0);
	check_group(group, 100, 100);

	empty_caches();
	sleep_ns(LIMBO_WAIT);
	last = event_read(fd);
	model_rdt_traffic(20, 0);
	CHECK_EXACT(event_delta(fd, &last), 20);
	CHECK_EQ(resctrl_bytes(group, TOTAL), 120);
}
