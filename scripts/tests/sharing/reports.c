// SPDX-License-Identifier: GPL-2.0
/* What fdinfo, the tables and the stats say of sharing, and its setting. */
#include "sharing.h"

enum column { ID, STATUS = 6, SHARE, LONGEST_WAIT, IS_SHARED, KIND, COUNTER, COLUMNS = 15 };

/* A column of the event's row in a table, where the row starts with @prefix. */
static char *cell_of(const char *table, const char *prefix, int fd, enum column column)
{
	char *text = file_read(format(MODULE_DEBUGFS "/%s", table)), *cells[COLUMNS];
	char *start = format("\n%s%lu ", prefix, event_id(fd)), *row;

	CHECK_HAS(text, start);
	row = strstr(text, start) + 1 + strlen(prefix);
	*strchrnul(row, '\n') = '\0';
	for (int i = 0; i < COLUMNS; i++) {
		cells[i] = strsep(&row, " ");
		CHECK(cells[i]);
	}
	CHECK(!row);
	return cells[column];
}

static char *cell(int fd, enum column column)
{
	return cell_of("events", "", fd, column);
}

/* The first word of each line, after the line that starts with @first. */
static char *keys_from(char *text, const char *first)
{
	char *keys = "", *line;

	CHECK_HAS(text, first);
	text = strstr(text, first);
	while ((line = strsep(&text, "\n")))
		keys = format("%s%s ", keys, strsep(&line, " \t"));
	return keys;
}

TEST(fdinfo_says_only_whether_it_shares, SHARED)
{
	int fd = event_open(user_kind(0), SELF, -1), copy;

	CHECK_STR(keys_from(file_read(format("/proc/self/fdinfo/%d", fd)), "rust_perf."),
		  "rust_perf.status: rust_perf.share: rust_perf.longest_wait_us: rust_perf.shared: rust_perf.id: rust_perf.group: rust_perf.pmu: rust_perf.cpu: rust_perf.target: rust_perf.event: rust_perf.modifiers: rust_perf.cgroup_id: ");
	CHECK(!is_shared(fd));
	copy = event_open(user_kind(0), on_cpu(0), -1);
	CHECK(is_shared(fd) && is_shared(copy));
	CHECK(!is_shared(event_open(user_kind(1), SELF, -1)));
	CHECK(!is_shared(event_open(sw_event(PERF_COUNT_SW_DUMMY), SELF, -1)));
	close(copy);
	CHECK(!is_shared(fd));
}

TEST(tables_say_who_shares_with_whom, SHARED)
{
	int machine = event_open(user_kind(0), on_cpu(0), -1);
	int task = event_open(user_kind(0), SELF, -1), alone = event_open(user_kind(1), SELF, -1);
	int sampler = event_open(sampling(user_kind(0), SECOND), SELF, -1);
	char *table = file_read(MODULE_DEBUGFS "/events");

	CHECK_STR(strsep(&table, "\n"),
		  "ID PMU CPU TARGET TYPE:CONFIG GROUP STATUS SHARE LONGEST_WAIT_US SHARED KIND COUNTER MODIFIERS OWNER CGROUP_ID");
	CHECK_STR(cell(task, STATUS), "counting");
	CHECK_STR(cell(task, SHARE), "100.0%");
	CHECK_STR(cell(task, IS_SHARED), "yes");
	CHECK_HAS(cell(task, COUNTER), "0/");
	for (enum column column = IS_SHARED; column <= COUNTER; column++) {
		CHECK_STR(cell(machine, column), cell(task, column));
		CHECK_STR(cell_of("counters", "  holds ", task, column), cell(task, column));
		CHECK(strcmp(cell(alone, column), cell(task, column)));
		CHECK_STR(cell(sampler, column), column == IS_SHARED ? "no" : "-");
	}
}

TEST(parked_event_holds_no_counter, STARTED)
{
	struct tenant tenant = tenant_start("home", 0);
	int fd = event_open(user_kind(0), tenant.cgroup, -1);

	worker_spin(&tenant.worker, WORK);
	CHECK_STR(info_field(fd, "status"), "cgroup-not-running");
	CHECK_STR(info_field(fd, "share"), "100.0%");
	CHECK_STR(cell(fd, STATUS), "cgroup-not-running");
	CHECK_STR(file_read(MODULE_DEBUGFS "/counters"), "");
	CHECK(!event_is_running(fd));
}

TEST(stats_count_subscriptions_and_counters, SHARED)
{
	struct tenant tenant = tenant_start("home", 0);
	uint64_t resumed;
	int fds[COPIES];

	CHECK_HAS(keys_from(module_get("stats"), "sched_ins"),
		  "groups_shared counters_started counters_evicted ");
	copies_open(fds, COPIES, user_kind(0), tenant.cgroup);
	worker_spin(&tenant.worker, WORK);
	CHECK_EQ(module_stat("groups_shared"), COPIES - 1);
	resumed = module_stat("groups_handed_over");

	worker_spin(&tenant.worker, WORK);
	resumed = module_stat("groups_handed_over") - resumed;
	CHECK(resumed && resumed % COPIES == 0);
	CHECK_EQ(module_stat("groups_shared"), COPIES - 1);
	CHECK_EQ(module_stat("counters_started"), 1);
	CHECK_EQ(module_stat("counters_evicted"), 0);
}

TEST(sharing_is_a_setting, .modes = MANUAL)
{
	int fds[2];

	CHECK_ERRNO(module_try_load("sharing=maybe"), EINVAL);
	module_load("policy=fair sharing=off");
	CHECK_ERRNO(module_try_set("sharing", "maybe"), EINVAL);
	CHECK_STR(module_get("sharing"), "off");
	copies_open(fds, 2, user_kind(0), SELF);
	CHECK(!is_shared(fds[0]));
	CHECK_EQ(module_stat("groups_shared"), 0);

	module_set("sharing", "on\n");
	CHECK(is_shared(fds[0]));
	module_set("policy", "stock");
	CHECK(!is_shared(fds[0]));
	module_prove("groups_shared");
}
