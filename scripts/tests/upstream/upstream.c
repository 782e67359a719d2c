// SPDX-License-Identifier: GPL-2.0
/*
 * Runs each of the kernel's test programs under C and then under each policy.
 * Every test must pass, except those named here, which need what no guest has.
 * This process opens no event, so the module's counters are the program's doing.
 */
#include <fnmatch.h>
#include <glob.h>

#include "test.h"

struct program {
	const char *path;
	const char *proof;
	void (*check)(char *output, int status);
};

static bool matches(const char *line, const char *pattern)
{
	return !fnmatch(pattern, line, 0);
}

/* Each planned test has a result, which is a pass and no skip. */
static void check_selftest(char *output, int status)
{
	int planned = 0, passed = 0, excused = 0, number;
	char *line;

	while ((line = strsep(&output, "\n"))) {
		if (matches(line, "1..*"))
			planned = atoi(line + 3);
		else if (matches(line, "ok * perf_mmap.aux.* # SKIP No AUX event found."))
			excused++;
		else if (sscanf(line, "ok %d", &number) == 1 && !strchr(line, '#'))
			CHECK_EQ(number, ++passed + excused);
		else if (matches(line, "ok *") || matches(line, "not ok *"))
			FAIL("this is no pass: %s", line);
	}
	CHECK_GT(passed, 0);
	CHECK_EQ(passed + excused, planned);
	CHECK_EQ(status, 0);
}

/* Two tests of test-evlist.c need syscall tracepoints, and one of them counts that as a failure. */
static void check_libperf(char *output, int status)
{
	int started = 0, passed = 0, excused = 0, totals = 0;
	char *line;

	while ((line = strsep(&output, "\n"))) {
		started += matches(line, "- running *");
		if (matches(line, "*error: failed to get tracepoint id: */syscalls/*"))
			excused++;
		else if (matches(line, "  FAILED (1)"))
			totals++;
		else if (strstr(line, "FAILED") || strstr(line, "error: "))
			FAIL("this is no pass: %s", line);
		else
			passed += matches(line, "OK") || matches(line, "- running *...OK");
	}
	CHECK_EQ(started, 4);
	CHECK_EQ(passed, 3);
	CHECK_EQ(excused, 2);
	CHECK_EQ(totals, 1);
	CHECK_EQ(status, 255);
}

static void run_once(struct program program, const char *scheduler)
{
	char *command = format("taskset -c 0-%d %s", cpu_count() - 1, program.path), *output;
	int status;

	/* remove_on_exec writes zero bytes. */
	output = run_shell(format("%s >/tmp/output 2>&1; s=$?; tr -d '\\000' </tmp/output; exit $s",
				  command), &status);

	context("%s under %s", program.path, scheduler);
	note("%s under %s:\n%s", program.path, scheduler, output);
	program.check(output, status);
}

static void run_with_module(struct program program, const char *params)
{
	module_load(params);
	CHECK_EQ(module_stat(program.proof), 0);
	run_once(program, params);
	module_prove(program.proof);
	module_unload();
}

static void check_program(struct program program)
{
	run_once(program, "C");
	run_with_module(program, "policy=stock");
	run_with_module(program, "policy=fair");
}

/* Its children spin, and each further emulated CPU makes that slower. */
TEST(remove_on_exec, .tag = "one-cpu", .modes = MANUAL, .timeout = 600)
{
	check_program((struct program){ "selftest-remove_on_exec", "groups_placed", check_selftest });
}

TEST(perf_events_selftests, .modes = MANUAL, .timeout = 600)
{
	glob_t found;

	CHECK_EQ(glob("/usr/local/bin/selftest-*", 0, NULL, &found), 0);
	for (char **path = found.gl_pathv; *path; path++) {
		/* That one never enables its events, so the module only indexes them. */
		const char *proof = matches(*path, "*-mmap") ? "contexts_adopted" : "groups_placed";

#ifdef __aarch64__
		/* A watchpoint fires again after its signal, so this never ends, under C too. */
		if (strstr(*path, "sigtrap_threads"))
			continue;
#endif
		if (!strstr(*path, "remove_on_exec"))
			check_program((struct program){ *path, proof, check_selftest });
	}
}

TEST(libperf_tests, .tag = "one-cpu", .modes = MANUAL, .timeout = 600)
{
	struct program program = { "libperf-tests", "rotations", check_libperf };

	/* Only arm64 has this switch, for counter reads from user space. */
	file_try_write("/proc/sys/kernel/perf_user_access", "1");
	/* test_stat_multiplexing() opens more events than there are counters, all alike. */
	run_once(program, "C");
	run_with_module(program, "policy=stock");
	run_with_module(program, "policy=fair sharing=off");
	program.proof = "groups_shared";
	run_with_module(program, "policy=fair");
}
