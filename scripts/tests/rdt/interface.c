// SPDX-License-Identifier: GPL-2.0
/* The real perf tool, unloading and bad input. */
#include <sys/syscall.h>

#include "rdt.h"

#define TAG "eight-rmids"

#define ALL_EVENTS	"rust_rdt/total_bytes/,rust_rdt/local_bytes/,rust_rdt/llc_occupancy/"

/* The output of "perf stat -x," has a line with exactly @bytes for @event. */
static void check_bytes(const char *output, long bytes, const char *event)
{
	CHECK_HAS(format("\n%s", output), format("\n%ld,Bytes,rust_rdt/%s,", bytes, event));
}

RDT_TEST(perf_list_and_stat, TAG)
{
	char *output = run_shell("perf list --raw-dump pmu", NULL);

	CHECK_HAS(output, "rust_rdt/total_bytes/");
	CHECK_HAS(output, "rust_rdt/local_bytes/");
	CHECK_HAS(output, "rust_rdt/llc_occupancy/");

	empty_caches();
	output = run_shell("perf stat -x, -e " ALL_EVENTS
			   " sh -c 'mem-traffic 1000 234 & mem-traffic 50000 0; wait'", NULL);
	check_bytes(output, 51234, "total_bytes/");
	check_bytes(output, 51000, "local_bytes/");
	check_bytes(output, 51234, "llc_occupancy/");

	output = run_shell("perf stat -x, -a -e rust_rdt/total_bytes/ mem-traffic 700 7", NULL);
	check_bytes(output, 707, "total_bytes/");
}

/* A command in which each of the cgroups perf/1 to perf/9 moves that many thousand bytes. */
static char *nine_cgroups(void)
{
	for (int i = 1; i <= 9; i++)
		cgroup_make("perf/%d", i);
	return "sh -c 'for i in 1 2 3 4 5 6 7 8 9; do echo $$ >" CGROUP_TESTS
	       "/perf/$i/cgroup.procs; mem-traffic ${i}000 0; done'";
}

#define EACH_CGROUP "perf stat -x, -a -e rust_rdt/total_bytes/ --for-each-cgroup '^rust_perf_test/perf' "

RDT_TEST(perf_stat_for_each_cgroup, TAG)
{
	char *output = run_shell(format(EACH_CGROUP "%s", nine_cgroups()), NULL);

	check_bytes(output, 45000, "total_bytes/,rust_perf_test/perf");
	for (int i = 1; i <= 9; i++)
		check_bytes(output, 1000 * i, format("total_bytes/,rust_perf_test/perf/%d", i));
}

RDT_TEST(perf_record_sees_recycling, TAG)
{
	char *output;

	run_shell(format("perf record -a -o /tmp/rdt.data -e rust_perf:rust_perf_rmid_recycle "
			 EACH_CGROUP "%s", nine_cgroups()), NULL);
	output = run_shell("perf script -i /tmp/rdt.data", NULL);
	CHECK_HAS(output, "rust_perf_rmid_recycle: domain=0 rmid=");
	CHECK_HAS(output, " from=cgroup:");
	CHECK_HAS(output, " to=cgroup:");
}

/* With the module loaded but no event open, the registers are resctrl's alone. */
TEST(no_event_no_register_access, .tag = TAG, .modes = MANUAL)
{
	uint64_t reads, writes;

	module_load("");
	close(event_open(rdt_event(TOTAL), SELF, -1));
	module_prove("rmids_assigned");

	/* Wait out what an earlier case may have left in resctrl's limbo. */
	model_rdt_hold_occupancy(0);
	sleep_ns(LIMBO_WAIT);
	reads = model_rdt_reads();
	writes = model_rdt_writes();
	sleep_ns(POLL_WAIT);
	CHECK_EQ(model_rdt_reads(), reads);
	CHECK_EQ(model_rdt_writes(), writes);
}

RDT_TEST(bad_attributes, TAG)
{
	struct perf_event_attr good = rdt_event(TOTAL), attr;
	int leader;

	CHECK_ERRNO(event_try(rdt_event(0), SELF, -1), ENOENT);
	CHECK_ERRNO(event_try(rdt_event(4), SELF, -1), ENOENT);
	CHECK_ERRNO(event_try(rdt_event(0x102), SELF, -1), ENOENT);

#define CHECK_REFUSED(base, field, value, error) ({	\
	attr = base;					\
	attr.field = value;				\
	CHECK_ERRNO(event_try(attr, SELF, -1), error);	\
})
	CHECK_REFUSED(good, sample_period, 1000, EOPNOTSUPP);
	CHECK_REFUSED(good, exclude_user, 1, EINVAL);
	CHECK_REFUSED(good, exclude_kernel, 1, EINVAL);
	CHECK_REFUSED(good, exclude_hv, 1, EINVAL);
	CHECK_REFUSED(good, exclude_idle, 1, EINVAL);
	CHECK_REFUSED(good, exclude_host, 1, EINVAL);
	CHECK_REFUSED(good, exclude_guest, 1, EINVAL);
	CHECK_REFUSED(rdt_event(OCCUPANCY), inherit_stat, 1, EINVAL);

	CHECK_EQ(module_stat("rmids_assigned"), 0);

	leader = group_open(good, SELF, 32);
	CHECK_ERRNO(event_try(good, SELF, leader), EINVAL);
	CHECK_ERRNO(event_try(instructions(), SELF, leader), EINVAL);
	model_rdt_traffic(100, 0);
	CHECK_EXACT(event_read(leader), 100);
}

RDT_TEST(perf_explains_bad_input, TAG)
{
	int status;

	CHECK_HAS(run_shell("perf record -o /tmp/rdt.data -e rust_rdt/total_bytes/ true", &status),
		  "doesn't support sampling");
	CHECK(status != 0);
	CHECK_HAS(run_shell("perf stat -e rust_rdt/event=9/ true", &status), "not supported");
	/* The same tool and PMU do take good input. */
	check_bytes(run_shell("perf stat -x, -e rust_rdt/total_bytes/ mem-traffic 7 0", NULL), 7,
		    "total_bytes/");
}

static void open_as_user(void *expected)
{
	become_user(1000);
	if (expected)
		CHECK_ERRNO(event_try(rdt_event(TOTAL), SELF, -1), EACCES);
	else
		event_open(rdt_event(TOTAL), SELF, -1);
}

RDT_TEST(needs_the_privilege_of_a_cpu_event, TAG)
{
	static const char paranoid[] = "/proc/sys/kernel/perf_event_paranoid";
	char *before = file_read(paranoid);

	file_write(paranoid, "1");
	join(spawn(open_as_user, "refused"));
	file_write(paranoid, "0");
	join(spawn(open_as_user, NULL));
	file_write(paranoid, before);
}

TEST(rmmod_is_refused_while_events_are_open, .tag = TAG, .modes = MANUAL)
{
	int fd;

	module_load("");
	fd = event_open(rdt_event(TOTAL), SELF, -1);
	model_rdt_traffic(100, 0);
	CHECK_ERRNO(syscall(SYS_delete_module, "rust_perf", 0), EWOULDBLOCK);
	model_rdt_traffic(20, 0);
	CHECK_EXACT(event_read(fd), 120);
	module_prove("rmids_assigned");

	close(fd);
	module_unload();
	CHECK_ERRNO(access(RDT_SYSFS, F_OK), ENOENT);
	CHECK_EQ(model_rdt_rmid(), 0);
}

/* "perf: Hold a PMU's module while its context has events" */
TEST(software_event_in_its_context_holds_the_module, .tag = TAG, .modes = MANUAL)
{
	struct target targets[] = { SELF, on_cpu(0) };

	for (int i = 0; i < ARRAY_SIZE(targets); i++) {
		int leader, sibling;

		module_load("");
		leader = event_open(rdt_event(TOTAL), targets[i], -1);
		sibling = event_open(sw_event(PERF_COUNT_SW_PAGE_FAULTS), targets[i], leader);
		module_prove("rmids_assigned");
		close(leader);
		CHECK_ERRNO(syscall(SYS_delete_module, "rust_perf", 0), EWOULDBLOCK);
		close(sibling);
		module_unload();
	}
}
