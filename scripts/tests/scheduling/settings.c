// SPDX-License-Identifier: GPL-2.0
/* Module parameters and sysfs files: good values, bad values and what the switches do. */
#include "pair.h"

struct spelling {
	const char *written;
	const char *shown;
};

struct setting {
	const char *name;
	const char *initial;
	struct spelling good[8];
	const char *bad[10];
};

static const struct setting settings[] = {
	{
		"rotation", "on",
		{
			{ "off", "off" }, { "ON", "on" }, { "OFF", "off" }, { "on", "on" },
			{ "0", "off" }, { "1", "on" },
		},
		{ "maybe", "2", "-1", "o", "onn", "offline", "10", "1x", "on,off" },
	}, {
		"sharing", "on",
		{
			{ "off", "off" }, { "ON", "on" }, { "Off", "off" }, { "on", "on" },
			{ "0", "off" }, { "1", "on" },
		},
		{ "maybe", "2", "-1", "o", "onn", "offline", "10", "1x", "on,off" },
	}, {
		"policy", "fair",
		{ { "stock", "stock" }, { "fair", "fair" }, { "Stock", "stock" } },
		{ "best", "0", "sto", "stocks", "fair,stock" },
	}, {
		"task_share", "0",
		{ { "50", "50" }, { "100", "100" }, { "0", "0" }, { "7", "7" } },
		{ "101", "-1", "half", "50%", "1.5", "256", "4294967346", "18446744073709551666" },
	},
};

static void check_good_value(const char *name, const struct spelling *value)
{
	module_set(name, value->written);
	CHECK_STR(module_get(name), value->shown);
}

TEST(sysfs_takes_good_values, .modes = MANUAL)
{
	module_load("");
	for (const struct setting *s = settings; s < settings + ARRAY_SIZE(settings); s++) {
		CHECK_STR(module_get(s->name), s->initial);
		for (const struct spelling *good = s->good; good->written; good++)
			check_good_value(s->name, good);
		for (const struct spelling *good = s->good; good->written; good++)
			check_good_value(s->name, &(struct spelling){
				format("%s\n", good->written), good->shown
			});
		for (const struct spelling *good = s->good; good->written; good++)
			check_good_value(s->name, &(struct spelling){
				format(" \t%s \r\n", good->written), good->shown
			});
	}
	CHECK_STR(module_get("state"), "attached");
}

static void check_refused(const char *name, const char *value)
{
	char *before = module_get(name);

	context("writing \"%.40s\" to %s", value, name);
	CHECK_ERRNO(module_try_set(name, value), EINVAL);
	CHECK_STR(module_get(name), before);
}

TEST(sysfs_refuses_bad_values, .modes = MANUAL)
{
	module_load("");
	for (const struct setting *s = settings; s < settings + ARRAY_SIZE(settings); s++) {
		/* From two values, so that a refusal that sets either is seen. */
		for (int from = 0; from < 2; from++) {
			module_set(s->name, s->good[from].written);
			for (const char *const *bad = s->bad; *bad; bad++)
				check_refused(s->name, *bad);
			check_refused(s->name, "\n");
			check_refused(s->name, "  ");
			check_refused(s->name, format("%s 1", s->good[0].written));
			check_refused(s->name, "\xff\xfe");
			check_refused(s->name, format("%s\n%s", s->good[0].written, s->good[1].written));
			check_refused(s->name, format("%s%3000s", s->good[0].written, "x"));
		}
	}
	CHECK_STR(module_get("state"), "attached");
}

TEST(parameters_take_good_values, .modes = MANUAL)
{
	for (const struct setting *s = settings; s < settings + ARRAY_SIZE(settings); s++) {
		for (const struct spelling *good = s->good; good->written; good++) {
			module_load(format("%s=%s", s->name, good->written));
			CHECK_STR(module_get(s->name), good->shown);
			module_unload();
		}
		module_load(format("%s=\" %s \"", s->name, s->good[0].written));
		CHECK_STR(module_get(s->name), s->good[0].shown);
		module_unload();
	}
}

static void check_load_refused(const char *params)
{
	context("%s", params);
	CHECK_ERRNO(module_try_load(params), EINVAL);
	CHECK(!module_is_loaded());
	CHECK_ERRNO(access(MODULE_SYSFS, F_OK), ENOENT);
}

TEST(parameters_refuse_bad_values, .modes = MANUAL)
{
	struct pair pair = pair_start();
	int fd = count_on(pair.cgroup[0]);

	for (const struct setting *s = settings; s < settings + ARRAY_SIZE(settings); s++) {
		for (const char *const *bad = s->bad; *bad; bad++)
			check_load_refused(format("%s=%s", s->name, *bad));
		check_load_refused(format("%s=", s->name));
		check_load_refused(s->name);
	}
	pair_run(&pair);
	CHECK_EQ(event_count(fd), JOB);
}

static void write_as_user(void *unused)
{
	become_user(1000);
	CHECK_STR(module_get("state"), "attached");
	for (const struct setting *s = settings; s < settings + ARRAY_SIZE(settings); s++)
		CHECK_ERRNO(module_try_set(s->name, s->good[0].written), EACCES);
}

TEST(only_root_changes_settings_and_nobody_the_state, .modes = MANUAL)
{
	module_load("");
	join(spawn(write_as_user, NULL));
	CHECK_ERRNO(module_try_set("state", "detached"), EACCES);
	CHECK_ERRNO(module_try_set("stats", "0"), EACCES);
}

TEST(stats_are_lines_of_name_and_value, .modes = MANUAL)
{
	static const char *const promised[] = {
		"sched_ins", "cgroup_cache_hits", "rotations", "groups_placed",
		"overflows_handled", "overflows_declined", "rmids_recycled",
		"groups_handed_over", "groups_shared", "counters_started", "counters_evicted",
	};

	module_load("");
	CHECK_STR(run_shell("sed -E '/^[a-z0-9_]+ [0-9]+$/d' " MODULE_SYSFS "/stats", NULL), "");
	/* No event has been opened. */
	for (int i = 0; i < ARRAY_SIZE(promised); i++)
		CHECK_EQ(module_stat(promised[i]), 0);
	CHECK_STR(run_shell("tail -n 7 " MODULE_SYSFS "/stats", NULL),
		  "groups_shared 0\ncounters_started 0\ncounters_evicted 0\n"
		  "cgroup_charges 0\ncgroup_reads 0\nrmid_bytes_in_doubt 0\nrmids_returned 0");
}

static bool mux_timer_is_armed(void)
{
	return strstr(file_read("/proc/timer_list"), "perf_mux_hrtimer_handler");
}

/* How many of the twelve events run at some time in the next 40 ms. */
static int events_served(const int *fds)
{
	struct reading last[12];
	int served = 0;

	for (int i = 0; i < 12; i++)
		last[i] = event_read(fds[i]);
	spin_for(40 * MS);
	for (int i = 0; i < 12; i++)
		served += event_delta(fds[i], &last[i]).running > 0;
	return served;
}

/* The case is never switched out, so nothing but the setting can restart the timer. */
static void check_rotation_switch(struct target target)
{
	uint64_t rotations;
	int fds[12];

	set_mux_interval(1);
	events_open(fds, 12, unlike(instructions()), target);
	run_realtime();
	CHECK_EQ(events_served(fds), 12);
	CHECK(mux_timer_is_armed());

	module_set("rotation", "off");
	rotations = module_stat("rotations");
	CHECK_EQ(events_served(fds), general_counters());
	CHECK(!mux_timer_is_armed());
	sleep_ns(100 * US);
	CHECK(!mux_timer_is_armed());
	CHECK_EQ(module_stat("rotations"), rotations);

	module_set("rotation", "on");
	CHECK_EQ(events_served(fds), 12);
	CHECK_GT(module_stat("rotations"), rotations);
}

TEST(rotation_of_task_events_stops_and_resumes, .modes = LOADED, .proof = "rotations")
{
	check_rotation_switch(SELF);
}

TEST(rotation_of_cpu_events_stops_and_resumes, .modes = LOADED, .proof = "rotations")
{
	check_rotation_switch(on_cpu(0));
}

TEST(rotation_resumes_when_the_module_goes, .modes = MANUAL)
{
	int fds[12];

	set_mux_interval(1);
	module_load("rotation=off");
	events_open(fds, 12, unlike(instructions()), on_cpu(0));
	CHECK_EQ(events_served(fds), general_counters());
	CHECK_EQ(module_stat("rotations"), 0);
	module_prove("sched_ins");
	module_unload();
	CHECK_EQ(events_served(fds), 12);
}

/* Nothing rotates, so the events that run are those that got a counter at once. */
static void check_sharing_switch(const char *name, const char *off, const char *on)
{
	int fds[12];

	module_load(format("rotation=off %s=%s", name, off));
	for (int i = 0; i < 12; i++)
		fds[i] = event_open(of_kind(instructions(), 0), on_cpu(0), -1);
	CHECK_EQ(events_served(fds), general_counters());
	CHECK_EQ(module_stat("groups_shared"), 0);
	module_set(name, on);
	CHECK_EQ(events_served(fds), 12);
	module_set(name, off);
	CHECK_EQ(events_served(fds), general_counters());
	module_prove("groups_shared");
}

TEST(sharing_starts_and_stops, .modes = MANUAL)
{
	check_sharing_switch("sharing", "off", "on");
}

TEST(stock_policy_never_shares, .modes = MANUAL)
{
	check_sharing_switch("policy", "stock", "fair");
	CHECK_STR(module_get("sharing"), "on");
}
