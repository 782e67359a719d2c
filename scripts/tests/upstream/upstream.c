// SPDX-License-Identifier: GPL-2.0
/*
 * Runs each of the kernel's test programs under C and then under each policy.
 * The verdicts must be the same, whatever they are: some of those tests need
 * hardware that no guest has.
 */
#include <glob.h>

#include "test.h"

static const char *const policies[] = { "stock", "fair" };

/* The lines of @program's output that give a verdict, and its exit status. */
static char *verdicts(const char *program)
{
	return run_shell(format("{ taskset -c 0-$(($(nproc --all) - 1)) %s; echo status $?; } 2>&1 | grep -E '%s'", program,
				"^(ok |not ok |status )|- running |FAILED|error: |OK$"), NULL);
}

static void check_same_verdicts(const char *program, const char *pass)
{
	char *expected = verdicts(program);

	context("%s", program);
	note("%s:\n%s", program, expected);
	CHECK_HAS(expected, pass);
	for (int i = 0; i < ARRAY_SIZE(policies); i++) {
		module_load(format("policy=%s", policies[i]));
		/* A program that skips all of its tests opens no event of its own. */
		event_open(sw_event(PERF_COUNT_SW_DUMMY), SELF, -1);
		context("%s under %s", program, policies[i]);
		CHECK_STR(verdicts(program), expected);
		module_prove("sched_ins");
		module_unload();
	}
}

/* Its children spin, and each further emulated CPU makes that slower. */
TEST(remove_on_exec, .tag = "one-cpu", .modes = MANUAL, .timeout = 600)
{
	check_same_verdicts("selftest-remove_on_exec", "ok 1 ");
}

TEST(perf_events_selftests, .modes = MANUAL, .timeout = 600)
{
	glob_t programs;

	CHECK_EQ(glob("/usr/local/bin/selftest-*", 0, NULL, &programs), 0);
	for (char **program = programs.gl_pathv; *program; program++) {
#ifdef __aarch64__
		/* A watchpoint fires again after its signal, so this never ends, under C too. */
		if (strstr(*program, "sigtrap_threads"))
			continue;
#endif
		if (!strstr(*program, "remove_on_exec"))
			check_same_verdicts(*program, "ok 1 ");
	}
}

TEST(libperf_tests, .tag = "one-cpu", .modes = MANUAL, .timeout = 600)
{
	/* Only arm64 has this switch, for counter reads from user space. */
	file_try_write("/proc/sys/kernel/perf_user_access", "1");
	check_same_verdicts("libperf-tests", "OK");
}
