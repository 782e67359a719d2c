// SPDX-License-Identifier: GPL-2.0
/* A load that fails leaves C scheduling, and nothing behind. */
#include <fcntl.h>
#include <sys/syscall.h>

#include "pair.h"

#define LISTED "instructions:u"

static void check_nothing_is_left(void)
{
	CHECK(!module_is_loaded());
	CHECK_ERRNO(access(MODULE_SYSFS, F_OK), ENOENT);
	CHECK_ERRNO(access(MODULE_DEBUGFS, F_OK), ENOENT);
	CHECK_ERRNO(access("/sys/bus/event_source/devices/rust_rdt", F_OK), ENOENT);
	CHECK_ERRNO(access(totals_path(CGROUP_ROOT), F_OK), ENOENT);
}

/* The runner puts the mutant there: the module with other-version.sed applied. */
TEST(other_hook_version_is_refused, .tag = "version", .modes = MANUAL)
{
	struct pair pair = pair_start();
	int fd = count_on(pair.cgroup[0]);

	SYS(setenv("RUST_PERF_KO", "/usr/local/bin/rust_perf.ko", 1));
	CHECK_ERRNO(module_try_load(""), EPROTO);
	CHECK_HAS(run_shell("dmesg", NULL),
		  "rust_perf: cannot register the scheduling hooks: this kernel has another version");
	check_nothing_is_left();
	pair_run(&pair);

	SYS(unsetenv("RUST_PERF_KO"));
	module_load("");
	pair_run(&pair);
	module_prove("cgroup_cache_hits");
	CHECK_EQ(event_count(fd), 2 * JOB);
}

/* Returns the load's errno, or 0. @reached says whether it made that many allocations. */
static int load_with_failure(int nth, bool *reached)
{
	int module = SYS(open("/rust_perf.ko", O_RDONLY));
	int trigger = allocation_fail(getpid(), nth), error;

	error = syscall(SYS_finit_module, module, "cgroup_events=" LISTED, 0) ? errno : 0;
	*reached = allocation_has_failed(trigger);
	close(module);
	return error;
}

/* The kernel shrugs off some failures, such as that of a debugfs file. The module must then work. */
TEST(each_allocation_fails_in_turn, .tag = "failslab", .modes = MANUAL, .timeout = 3600)
{
	struct pair pair = pair_start();
	int fd = count_on(pair.cgroup[0]), nth = 0, refused = 0, explained = 0;
	bool reached = true;

	while (reached) {
		int error;

		context("allocation %d", ++nth);
		/* The kernel's loader warns when these run out of memory. */
		expect_warning("event_define_fields");
		expect_warning("jump_label_module_notify");
		expect_warning("jump_label_del_module");
		error = load_with_failure(nth, &reached);
		workers_take_turns(pair.workers, 2, SLICE, 2);
		CHECK_EQ(event_count(fd), nth * worker_cost(SLICE, 2));
		if (error) {
			CHECK(reached);
			refused++;
			explained += !!strstr(run_shell("dmesg -c", NULL), "rust_perf: cannot register");
		} else {
			module_prove("cgroup_cache_hits");
			CHECK_EQ(total_of(CGROUP_TESTS "/top/a", LISTED).value, worker_cost(SLICE, 2));
			module_unload();
		}
		check_nothing_is_left();
	}
	note("%d allocations; %d failed the load, %d of them in the module's own start-up",
	     nth - 1, refused, explained);
	CHECK_GT(explained, 0);
	check_no_leak();
}
