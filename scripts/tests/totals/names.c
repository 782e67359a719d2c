// SPDX-License-Identifier: GPL-2.0
/* Which lists the setting takes, and which it refuses. */
#include "totals.h"

#define CHECK_LIST(text, is)	(list_events(text), CHECK_STR(module_get("cgroup_events"), is))

/* The list is USER before and after. */
static void check_refused(const char *list, const char *logged)
{
	context("\"%.100s\"", list);
	new_log();
	CHECK_ERRNO(module_try_set("cgroup_events", list), EINVAL);
	CHECK_HAS(new_log(), logged);
	CHECK_STR(module_get("cgroup_events"), USER);
	CHECK_EQ(listed_counters(""), 1);
}

static char *quoted(const char *word)
{
	return format("\"%s\"", word);
}

TEST(generic_name_is_taken_if_the_pmu_has_it, LISTED)
{
	static const struct {
		const char *name;
		int config;
	} events[] = {
		{ "cycles", PERF_COUNT_HW_CPU_CYCLES },
		{ "cpu-cycles", PERF_COUNT_HW_CPU_CYCLES },
		{ "instructions", PERF_COUNT_HW_INSTRUCTIONS },
		{ "cache-references", PERF_COUNT_HW_CACHE_REFERENCES },
		{ "cache-misses", PERF_COUNT_HW_CACHE_MISSES },
		{ "branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
		{ "branch-instructions", PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
		{ "branch-misses", PERF_COUNT_HW_BRANCH_MISSES },
		{ "bus-cycles", PERF_COUNT_HW_BUS_CYCLES },
		{ "stalled-cycles-frontend", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
		{ "idle-cycles-frontend", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
		{ "stalled-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
		{ "idle-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
		{ "ref-cycles", PERF_COUNT_HW_REF_CPU_CYCLES },
	};
	int refused = 0;

	for (int i = 0; i < ARRAY_SIZE(events); i++) {
		const char *name = events[i].name;
		int fd = event_try(hw_event(events[i].config), on_cpu(0), -1);

		if (fd < 0) {
			list_events(USER);
			check_refused(format("cycles,%s", name), quoted(name));
			refused++;
			continue;
		}
		close(fd);
		context("%s", name);
		CHECK_LIST(name, name);
		CHECK_STR(totals_read(CGROUP_ROOT).names[0], name);
		CHECK_EQ(listed_counters(format(" 0:0x%x ", events[i].config)), 1);
	}
	CHECK_RANGE(refused, 1, ARRAY_SIZE(events) - 3);
}

TEST(raw_names_count, CHARGED)
{
	struct tenant tenant = tenant_start("home", 0);
	char *list = format("%s,r0x%s", kind_names(10, 1, ":u"), kind_names(11, 1, ":u") + 1);

	CHECK_LIST(list, list);
	tenant_run(&tenant);
	CHECK_EQ(totals_read(tenant.path).count, 2);
	CHECK_EXACT(tenant.path, JOB);
	CHECK_EQ(listed_counters(format(":%#llx ", of_kind(instructions(), 11).config)), 1);
}

TEST(modifiers_choose_the_privilege_levels, CHARGED)
{
	static const char *const both[] = { "instructions", "instructions:uk" };

	for (int i = 0; i < ARRAY_SIZE(both); i++) {
		struct tenant tenant = tenant_start(format("%d", i), 0);
		uint64_t kernel;

		context("%s", both[i]);
		list_events(format("instructions:u,instructions:k,%s", both[i]));
		tenant_run(&tenant);
		kernel = total_of(tenant.path, "instructions:k").value;
		CHECK_EQ(total_of(tenant.path, USER).value, JOB);
		CHECK_RANGE(kernel, 100 * ROUNDS, JOB / 2);
		/* A switch reads the counters one after the other. */
		CHECK_NEAR(total_of(tenant.path, both[i]).value, JOB + kernel, kernel / 20);
	}
}

TEST(case_and_separators_do_not_matter, CHARGED)
{
	static const char *const spellings[] = {
		"instructions:u,cycles", "INSTRUCTIONS:U,Cycles", "instructions:u cycles",
		"instructions:u;cycles", "instructions:u\ncycles\n", " \tinstructions:u ,\r\n cycles, ",
		",,instructions:u;;cycles;",
	};

	for (int i = 0; i < ARRAY_SIZE(spellings); i++) {
		context("\"%s\"", spellings[i]);
		CHECK_LIST(" ,;", "");
		module_set("cgroup_events", spellings[i]);
		CHECK_STR(module_get("cgroup_events"), "instructions:u,cycles");
		CHECK_STR(totals_read(CGROUP_ROOT).names[0], "instructions:u");
	}
	CHECK_LIST(format("R%llX:K", of_kind(instructions(), 10).config), kind_names(10, 1, ":k"));
	CHECK_STR(run_shell("wc -l <" MODULE_SYSFS "/cgroup_events", NULL), "1");
	spin_for(2 * tick_ns());
}

TEST(repeated_event_is_listed_once, CHARGED)
{
	char *raw = kind_names(0, 1, "");

	CHECK_LIST("cycles,instructions,CYCLES", "cycles,instructions");
	CHECK_LIST("cpu-cycles:u,cycles:u,cycles", "cpu-cycles:u,cycles");
	CHECK_LIST(format("%s,r0x0%s", raw, raw + 1), raw);
	CHECK_EQ(totals_read(CGROUP_ROOT).count, 1);
	CHECK_EQ(listed_counters(""), 1);
	spin_for(2 * tick_ns());
}

TEST(bad_word_is_named_and_changes_nothing, LISTED)
{
	static const char *const words[] = {
		"nonsense", "cycle", "cyclesx", "cpu-clock", "cycles:", "cycles:x", "cycles:p",
		"cycles:u:k", ":u", "r", "r0x", "r:u", "rxyz", "r+11", "r-11", "r10000000000000011",
		"11", "cpu/event=0x11/", "{cycles}", "%s%n",
	};
	struct tenant tenant = tenant_start("home", 0);
	char longest[2001] = "";

	tenant_run(&tenant);
	for (int i = 0; i < ARRAY_SIZE(words); i++) {
		check_refused(words[i], quoted(words[i]));
		check_refused(format("cycles,%s,instructions\n", words[i]), quoted(words[i]));
	}
	check_refused("cycles\xff\x01", "\"cycles");
	check_refused(memset(longest, 'x', sizeof(longest) - 1), "\"xxxxxxxx");
	tenant_run(&tenant);
	CHECK_EXACT(tenant.path, 2 * JOB);
}

TEST(list_has_a_limit, LISTED)
{
	char *full = kind_names(0, MAX_LISTED, ":u");
	struct totals totals;

	check_refused(kind_names(0, MAX_LISTED + 1, ":u"), quoted(kind_names(MAX_LISTED, 1, ":u")));
	CHECK_LIST(format("%s,%s", full, full), full);
	spin_for(20 * tick_ns());
	totals = totals_read(CGROUP_ROOT);
	CHECK_EQ(totals.count, MAX_LISTED);
	for (int i = 0; i < MAX_LISTED; i++)
		CHECK_GT(totals.of[i].value, 0);
}
