// SPDX-License-Identifier: GPL-2.0
/*
 * main() of every suite: runs each chosen case in each of its modes, in a
 * process of its own, puts the machine back as it was, and prints KTAP.
 */
#include <fnmatch.h>
#include <getopt.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "test.h"

#define DEFAULT_TIMEOUT	120
#define MAX_FILES	200000
#define MAX_PATTERNS	32

struct filter {
	const char *patterns[MAX_PATTERNS];
	int count;
};

static const char *const mode_names[] = { "unloaded", "stock", "fair", "manual" };

enum mode test_mode;
const char *test_guest = "";

static struct test *tests, **last_test = &tests;
static struct filter tags, cases, modes;
static const char *mode_name;
static int mux_interval;

void test_register(struct test *test)
{
	*last_test = test;
	last_test = &test->next;
}

long test_setting(const char *name, long fallback)
{
	const char *text = getenv(name);
	char *end;
	long value;

	if (!text)
		return fallback;
	value = strtol(text, &end, 0);
	if (end == text || *end)
		FAIL("%s must be a number, not \"%s\"", name, text);
	return value;
}

static void add_pattern(struct filter *filter, const char *pattern)
{
	if (filter->count == MAX_PATTERNS)
		FAIL("an option may be given at most %d times", MAX_PATTERNS);
	filter->patterns[filter->count++] = pattern;
}

static bool passes(const struct filter *filter, const char *name)
{
	for (int i = 0; i < filter->count; i++)
		if (!fnmatch(filter->patterns[i], name, 0))
			return true;
	return !filter->count;
}

static bool has_mode(const struct test *test, int mode)
{
	return (test->modes ?: UNLOADED | LOADED) & 1 << mode;
}

/* A pattern with a colon is for the run's "FILE:CASE.MODE", and any other for the case's tag. */
static bool pattern_picks(const char *pattern, const struct test *test, int mode)
{
	char run[256];

	if (!strchr(pattern, ':'))
		return !fnmatch(pattern, test->tag ?: "", 0);
	snprintf(run, sizeof(run), "%s:%s.%s", basename(test->file), test->name, mode_names[mode]);
	return !fnmatch(pattern, run, 0);
}

/* The last pattern that matches decides, and one that starts with "!" leaves the run out. */
static bool is_for_this_guest(const struct test *test, int mode)
{
	for (int i = tags.count - 1; i >= 0; i--) {
		bool leaves_out = *tags.patterns[i] == '!';

		if (pattern_picks(tags.patterns[i] + leaves_out, test, mode))
			return !leaves_out;
	}
	return !tags.count && !test->tag;
}

static bool is_chosen(const struct test *test, int mode)
{
	return has_mode(test, mode) && is_for_this_guest(test, mode) &&
	       passes(&cases, test->name) && passes(&modes, mode_names[mode]);
}

/* A guest must not lose or gain a case unnoticed because it was renamed. */
static void check_names_a_run(const char *pattern)
{
	for (struct test *test = tests; test; test = test->next)
		for (int mode = 0; mode < ARRAY_SIZE(mode_names); mode++)
			if (has_mode(test, mode) && pattern_picks(pattern, test, mode))
				return;
	FAIL("\"%s\" matches no FILE:CASE.MODE of this suite", pattern);
}

static void add_tag(const char *pattern)
{
	if (strchr(pattern, ':'))
		check_names_a_run(pattern + (*pattern == '!'));
	add_pattern(&tags, pattern);
}

static void run_case(void *arg)
{
	const struct test *test = arg;

	pin_to_cpu(0);
	if (test_mode & LOADED)
		module_load(format("policy=%s %s", mode_name, test->params ?: ""));
	test->run();
	if (test_mode & LOADED)
		module_prove(test->proof ?: "sched_ins");
}

static void restore_machine(void *unused)
{
	if (module_is_loaded())
		module_unload();
	for (int cpu = 1; cpu < cpu_count(); cpu++)
		file_try_write(format("/sys/devices/system/cpu/cpu%d/online", cpu), "1");
	cgroup_remove_all();
	if (mux_interval)
		set_mux_interval(mux_interval);
}

static void on_alarm(int signal)
{
}

/* Runs @fn in a new process group, of which nothing is left afterwards. */
static bool succeeds(void (*fn)(void *), void *arg, int timeout)
{
	struct sigaction interrupt = { .sa_handler = on_alarm };
	pid_t pid = SYS(fork());
	int status = -1;

	if (!pid) {
		signal(SIGALRM, SIG_DFL);
		SYS(setpgid(0, 0));
		fn(arg);
		_exit(EXIT_SUCCESS);
	}
	sigaction(SIGALRM, &interrupt, NULL);
	alarm(timeout);
	if (waitpid(pid, &status, 0) < 0)
		note("still running after %d s", timeout);
	else if (WIFSIGNALED(status))
		note("ended by SIG%s", sigabbrev_np(WTERMSIG(status)));

	alarm(DEFAULT_TIMEOUT);
	kill(-pid, SIGKILL);
	while (waitpid(-pid, NULL, __WALL) > 0)
		;
	if (errno == EINTR)
		FAIL("a process is stuck in the kernel, and cannot be killed");
	alarm(0);
	return !status;
}

static bool run_in_mode(struct test *test, int mode, int number)
{
	bool ok;

	test_mode = 1 << mode;
	mode_name = mode_names[mode];
	ok = succeeds(run_case, test, test->timeout ?: DEFAULT_TIMEOUT);
	ok &= succeeds(restore_machine, NULL, DEFAULT_TIMEOUT);
	dprintf(STDOUT_FILENO, "%sok %d %s.%s\n", ok ? "" : "not ", number, test->name, mode_name);
	return ok;
}

static void prepare_machine(void)
{
	struct rlimit files = { MAX_FILES, MAX_FILES };
	char *interval = pmu_file("perf_event_mux_interval_ms");

	if (geteuid())
		FAIL("the tests must run as root");
	if (module_is_loaded())
		FAIL("rust_perf is loaded: the tests load it themselves, so rmmod it first");
	SYS(setrlimit(RLIMIT_NOFILE, &files));
	SYS(prctl(PR_SET_CHILD_SUBREAPER, 1));
	if (interval)
		mux_interval = atoi(file_read(interval));
	/* Measured now: under C, and with events that are no case's proof. */
	if (pmu_counters()) {
		general_counters();
		worker_calibrate();
	}
}

static void parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "guest", required_argument, NULL, 'g' },
		{ "tag", required_argument, NULL, 't' },
		{ "case", required_argument, NULL, 'c' },
		{ "mode", required_argument, NULL, 'm' },
		{}
	};
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'g')
			test_guest = optarg;
		else if (option == 't')
			add_tag(optarg);
		else if (option == 'c')
			add_pattern(&cases, optarg);
		else if (option == 'm')
			add_pattern(&modes, optarg);
		else
			break;
	}
	if (option != -1 || optind < argc)
		FAIL("usage: %s [--guest NAME] [--tag GLOB]... [--case GLOB]... [--mode GLOB]...",
		     argv[0]);
}

int main(int argc, char **argv)
{
	int planned = 0, number = 0;
	bool ok = true;

	parse_arguments(argc, argv);
	prepare_machine();

	for (struct test *test = tests; test; test = test->next)
		for (int mode = 0; mode < ARRAY_SIZE(mode_names); mode++)
			planned += is_chosen(test, mode);
	dprintf(STDOUT_FILENO, "KTAP version 1\n1..%d\n", planned);

	for (struct test *test = tests; test; test = test->next)
		for (int mode = 0; mode < ARRAY_SIZE(mode_names); mode++)
			if (is_chosen(test, mode))
				ok &= run_in_mode(test, mode, ++number);
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
