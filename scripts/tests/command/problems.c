// SPDX-License-Identifier: GPL-2.0
/* What rust-perf says when the machine is not set up, and that doing as it says helps. */
#include <sched.h>
#include <sys/mount.h>

#include "command.h"

#define PARANOID	"/proc/sys/kernel/perf_event_paranoid"
#define ROOT_COUNT	"rust_perf_cgroup_events_total{cgroup=\"/\""

static void check_no_counts(const char *message)
{
	char *page = rust_perf_fails("metrics");

	CHECK_HAS(page, "\nrust_perf_cgroups_readable 0\n");
	CHECK_HAS(page, message);
	CHECK_HAS(rust_perf_fails("top"), message);
	CHECK_HAS(rust_perf("status"), message);
}

/* Runs the command that ends the line on which @start is. */
static void do_as_told(const char *text, const char *start)
{
	CHECK_HAS(text, format("As root, run: %s", start));
	text = strstr(text, start);
	run_shell(strndup(text, strcspn(text, "\n")), NULL);
}

TEST(without_the_module, .modes = MANUAL)
{
	static const char *const lines[] = { "status", "why 1", "why -- true", "top", "metrics" };

	for (int i = 0; i < ARRAY_SIZE(lines); i++)
		CHECK_HAS(rust_perf_fails("%s", lines[i]),
			  "rust-perf: The module is not loaded. As root, run: modprobe rust_perf");
	CHECK_HAS(rust_perf_fails("status --json"), "\"state\":\"not loaded\"");
	CHECK_HAS(rust_perf_fails("metrics"), "\nrust_perf_attached 0\n");
}

/* rmmod is refused while rust-perf has a table open. */
#define RMMOD	"until rmmod rust_perf; do :; done"

TEST(why_says_that_the_module_went, .modes = MANUAL)
{
	static const char *const commands[] = { RMMOD "; insmod /rust_perf.ko", RMMOD };

	module_load("");
	for (int i = 0; i < ARRAY_SIZE(commands); i++) {
		char *text = rust_perf("why -- sh -c '%s; sleep 0.1'", commands[i]);

		CHECK_HAS(text, "The module was removed while the command ran");
		CHECK_EQ(occurrences(text, "mount -t debugfs"), 0);
	}
}

/* The module sees no wait under C, which must not pass for a wait of another kind. */
TEST(why_judges_nothing_that_ran_under_c, .modes = MANUAL)
{
	static const char *const breaks[][2] = {
		{ "echo sched_in > " MODULE_DEBUGFS "/fail; perf stat -e cycles true",
		  "its state is \"failed: " },
		{ RMMOD, "The module was removed" },
	};

	for (int i = 0; i < ARRAY_SIZE(breaks); i++) {
		char *text;

		module_load("");
		text = rust_perf("why -- sh -c '%s; perf stat -o /dev/null -e %s sleep 0.2'",
				 breaks[i][0], "instructions");
		CHECK_HAS(text, breaks[i][1]);
		CHECK_EQ(occurrences(text, "instructions"), 0);
		if (module_is_loaded())
			module_unload();
	}
}

TEST(without_a_list, .modes = FAIR)
{
	check_no_counts("No events are listed");
	do_as_told(rust_perf_fails("top"), "echo ");
	CHECK_HAS(rust_perf("metrics"), ROOT_COUNT);
}

TEST(without_debugfs, .modes = FAIR)
{
	SYS(unshare(CLONE_NEWNS));
	SYS(umount("/sys/kernel/debug"));
	event_open(disabled(instructions()), on_cpu(0), -1);
	CHECK_HAS(rust_perf("%s", why(getpid())), "instructions on CPU 0 was not seen to count");
	event_open(instructions(), on_cpu(1), -1);
	do_as_told(rust_perf("status"), "mount -t debugfs");
	CHECK_HAS(rust_perf("status"), own_name());
}

static void be_refused(void *unused)
{
	become_user(USER);
	check_no_counts("You may not read the counts of cgroups");
}

static void be_allowed(void *text)
{
	int status;

	become_user(USER);
	strncpy(text, run_shell("rust-perf top -d 10ms", &status), getpagesize() - 1);
}

TEST(without_the_rights, .modes = FAIR, .params = "cgroup_events=" LIST, .proof = "cgroup_reads")
{
	char *level = file_read(PARANOID), *text = shared_alloc(getpagesize());

	join(spawn(be_refused, NULL));
	file_write(PARANOID, "0");
	join(spawn(be_allowed, text));
	file_write(PARANOID, level);
	CHECK_HAS(text, "cycles:u/s\n/ ");
}

TEST(after_the_fallback, .modes = MANUAL)
{
	char *page;

	module_load("cgroup_events=" LIST);
	file_write(MODULE_DEBUGFS "/fail", "sched_in");
	event_open(instructions(), SELF, -1);
	sleep_ns(50 * MS);
	CHECK_HAS(rust_perf_fails("status"), "state          failed: ");
	CHECK_HAS(rust_perf_fails("%s", why(getpid())), "rmmod rust_perf && modprobe rust_perf");
	page = rust_perf_fails("metrics");
	CHECK_HAS(page, "\nrust_perf_attached 0\n");
	CHECK_HAS(page, ROOT_COUNT);
}

TEST(on_cgroup_v1, .modes = FAIR, .params = "cgroup_events=" LIST, .proof = "cgroup_reads")
{
	/* The mount goes with the case, even if that fails. */
	SYS(unshare(CLONE_NEWNS));
	SYS(mount("none", "/mnt", "cgroup", 0, "perf_event"));
	check_no_counts("The perf_event controller is mounted on cgroup v1");
	SYS(umount("/mnt"));
	for (int i = 0; i < 500 && access(CGROUP_ROOT "/perf_event.stat", F_OK); i++)
		sleep_ns(10 * MS);
	CHECK_HAS(rust_perf("metrics"), ROOT_COUNT);
}
