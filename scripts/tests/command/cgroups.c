// SPDX-License-Identifier: GPL-2.0
/* rust-perf top and rust-perf metrics */
#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>

#include "command.h"

#define COUNTING	.modes = FAIR, .params = "cgroup_events=" LIST, .proof = "cgroup_reads"
#define TESTS		"/rust_perf_test"

static const struct {
	const char *name;
	const char *shown;
	/* Between the quotes of JSON and of a label, which escape alike. */
	const char *quoted;
} odd[] = {
	{ "say \"hi\", {a=b}", "say \"hi\", {a=b}", "say \\\"hi\\\", {a=b}" },
	{ "a\\x2db\\", "a\\x2db\\", "a\\\\x2db\\\\" },
	{ "\033[2J\t\r\177", "%1B[2J%09%0D%7F", "%1B[2J%09%0D%7F" },
	{ "caf\xe9\xff", "caf%E9%FF", "caf%E9%FF" },
	{ "caf%E9%FF", "caf%25E9%25FF", "caf%25E9%25FF" },
	{ "caf\xc3\xa9", "caf\xc3\xa9", "caf\xc3\xa9" },
};

static double sample(const char *page, const char *metric, const char *cgroup)
{
	return number_after(page, format("\nrust_perf_cgroup_%s_total{cgroup=\"%s\",event=\"%s\"} ",
					 metric, cgroup, "instructions:u"));
}

TEST(metrics_are_those_of_the_files, COUNTING)
{
	char *home = cgroup_make("pod/app"), *page;
	struct worker worker = worker_start(home, 1);
	double before = sample(rust_perf("metrics"), "events", TESTS "/pod");
	unsigned long count, enabled, running;

	worker_spin(&worker, 3 * MS);
	CHECK_STR(rust_perf("metrics --output /tmp/rust_perf.prom"), "");
	page = file_read("/tmp/rust_perf.prom");
	CHECK_EQ(sample(page, "events", TESTS "/pod") - before, worker_cost(3 * MS, 1));
	if (sscanf(file_read(format("%s/perf_event.stat", home)), "instructions:u %lu %lu %lu",
		   &count, &enabled, &running) != 3)
		FAIL("perf_event.stat does not begin with instructions:u");
	CHECK_EQ(sample(page, "events", TESTS "/pod/app"), count);
	CHECK_NEAR(sample(page, "enabled_seconds", TESTS "/pod/app") * SECOND, enabled, 0.1);
	CHECK_NEAR(sample(page, "running_seconds", TESTS "/pod/app") * SECOND, running, 0.1);
	CHECK_HAS(page, "\nrust_perf_attached 1\n");
	CHECK_EQ(occurrences(page, "\nrust_perf_stats_total{"),
		 occurrences(module_get("stats"), "\n") + 1);
}

/* The emulated CPUs divide the time between them, so the worker has the command's. */
TEST(top_shows_rates_and_sorts, COUNTING)
{
	char *text, *busy;

	cgroup_make("asleep");
	busy_worker(cgroup_make("busy"), 0);
	text = rust_perf("top --json --interval 100ms");
	CHECK_HAS(text, "\"path\":\"" TESTS "/busy\"");
	/* Its keys are in alphabetical order, so a row begins with this one. */
	for (busy = strstr(text, "/busy\""); strncmp(busy, "\"cpu_percent\"", 13);)
		busy--;
	CHECK_RANGE(number_after(busy, "\"cpu_percent\":"), 85, 105);
	CHECK_RANGE(number_after(strstr(busy, "\"instructions:u\""), "\"per_second\":"),
		    0.85 * SECOND, 1.05 * SECOND);
	CHECK_NEAR(number_after(busy, "\"ipc\":"), 1, 0.05);

	text = rust_perf("top --once --interval 20ms --sort instructions");
	CHECK_HAS(text, " %CPU    IPC  instructions:u/s  cycles:u/s\n");
	CHECK_HAS(strstr(text, "/busy ") ?: "", "/asleep ");
	text = rust_perf("top --interval 20ms --sort path");
	CHECK_HAS(strstr(text, "/asleep ") ?: "", "/busy ");
	CHECK_EQ(occurrences(rust_perf("top --interval 20ms --depth 1"), TESTS), 1);
}

static void run_live(void *unused)
{
	rust_perf("top --interval 20ms </dev/console >/dev/console");
	/* The kernel's next message must begin a line. */
	file_write("/dev/console", "\n");
}

static bool echoes(int terminal)
{
	struct termios mode;

	SYS(tcgetattr(terminal, &mode));
	return mode.c_lflag & ECHO;
}

/* The guest has no pseudo-terminals, so only the host tests see what is drawn. */
TEST(top_goes_on_until_q_and_restores_the_terminal, COUNTING)
{
	int console = SYS(open("/dev/console", O_RDWR | O_NOCTTY | O_CLOEXEC));
	pid_t top = spawn(run_live, NULL);

	for (int i = 0; i < 100 && module_stat("cgroup_reads") < 4; i++)
		sleep_ns(10 * MS);
	CHECK_GE(module_stat("cgroup_reads"), 4);
	CHECK(!echoes(console));
	SYS(ioctl(console, TIOCSTI, "q"));
	join(top);
	CHECK(echoes(console));
}

static void make_odd_cgroups(void)
{
	for (int i = 0; i < ARRAY_SIZE(odd); i++) {
		char *path = cgroup_make("%s", odd[i].name);
		struct worker worker = worker_start(path, 0);

		worker_stop(&worker);
		event_open(disabled(instructions()), in_cgroup(path, 0), -1);
	}
}

TEST(odd_names_stay_text, COUNTING)
{
	make_odd_cgroups();
	const struct {
		const char *text;
		bool is_quoted;
	} outputs[] = {
		{ rust_perf("top -d 10ms"), false },
		{ rust_perf("top -d 10ms --json"), true },
		{ rust_perf("%s", why(getpid())), false },
		{ rust_perf("%s --json", why(getpid())), true },
		{ rust_perf("metrics"), true },
	};

	for (int out = 0; out < ARRAY_SIZE(outputs); out++) {
		const char *text = outputs[out].text;

		context("output %d", out);
		CHECK(!strpbrk(text, "\033\t\r\177\xe9\xff"));
		for (int i = 0; i < ARRAY_SIZE(odd); i++)
			CHECK_HAS(text, outputs[out].is_quoted ?
				  format("\"" TESTS "/%s\"", odd[i].quoted) :
				  format(TESTS "/%s ", odd[i].shown));
	}
}

TEST(promtool_accepts_the_metrics, COUNTING, .tag = "promtool")
{
	make_odd_cgroups();
	rust_perf("metrics -o /tmp/odd.prom");
	for (int i = 0; i < ARRAY_SIZE(odd); i++)
		CHECK_GT(sample(file_read("/tmp/odd.prom"), "events",
				format(TESTS "/%s", odd[i].quoted)), 0);
	CHECK_STR(run_shell("promtool check metrics </tmp/odd.prom", NULL), "");
}

/* Wakes in the middle of each scan, and removes or makes a cgroup or two. */
static void churn(void *changes)
{
	struct rng rng = { test_setting("SEED", 1) };

	run_realtime();
	for (;; ++*(long *)changes) {
		char *outer = format(CGROUP_TESTS "/%d", rng_below(&rng, 8));
		char *inner = format("%s/inner", outer);

		if (rmdir(inner)) {
			SYS(mkdir(outer, 0755));
			SYS(mkdir(inner, 0755));
		} else {
			SYS(rmdir(outer));
		}
		sleep_ns(100 * US + rng_below(&rng, 200 * US));
	}
}

TEST(vanishing_cgroups_are_no_error, COUNTING)
{
	volatile long *changes = shared_alloc(sizeof(*changes));

	cgroup_make("stays");
	spawn(churn, (void *)changes);
	for (int i = 0; i < 8; i++) {
		CHECK_EQ(sample(rust_perf("metrics"), "events", TESTS "/stays"), 0);
		CHECK_HAS(rust_perf("top -d 10ms"), TESTS "/stays ");
	}
	CHECK_GE(*changes, 200);
}
