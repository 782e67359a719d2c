// SPDX-License-Identifier: GPL-2.0
/* What each event of a history would read on a counter of its own. */
#include "history.h"

/* A read with PERF_FORMAT_GROUP and PERF_FORMAT_ID. */
struct group_reading {
	uint64_t members;
	uint64_t enabled;
	uint64_t running;
	struct {
		uint64_t value;
		uint64_t id;
	} member[MAX_MEMBERS];
};

struct entry *next_entry(struct history *history, struct entry *last)
{
	for (int i = last ? last - history->entries + 1 : 0; i < MAX_EVENTS; i++)
		if (history->entries[i].is_open)
			return &history->entries[i];
	return NULL;
}

bool is_hardware(const struct entry *entry)
{
	return entry->attr.type != PERF_TYPE_SOFTWARE;
}

static bool sees(const struct history *history, const struct entry *entry,
		 const struct actor *actor)
{
	const char *ancestor = history->paths[entry->cgroup];

	if (entry->target.cpu >= 0 && entry->target.cpu != actor->cpu)
		return false;
	if (entry->scope == CGROUP)
		return !strncmp(history->paths[actor->cgroup], ancestor, strlen(ancestor));
	return entry->scope == CPU_WIDE || entry->target.pid == actor->worker.pid;
}

void ledger_charge(struct history *history, const struct actor *actor, struct act act)
{
	for_each_entry(entry, history) {
		if (!entry->is_enabled || !entry->leader->is_enabled ||
		    !sees(history, entry, actor))
			continue;
		entry->own += actor_cost(act);
		if (entry->scope != TASK)
			entry->own += child_cost(act);
		else if (entry->attr.inherit)
			entry->of_children += child_cost(act);
	}
}

static char *describe(const struct history *history, const struct entry *entry)
{
	static const char *const scopes[] = { "CPU", "cgroup", "task" };

	return format("event %td (%s%s%s%s %#llx, target %d, CPU %d, leader %td)",
		      entry - history->entries, entry->attr.pinned ? "pinned " : "",
		      entry->attr.inherit ? "inherited " : "", entry->ring.page ? "mapped " : "",
		      scopes[entry->scope], entry->attr.config,
		      entry->scope == TASK ? entry->target.pid : entry->cgroup, entry->target.cpu,
		      entry->leader - history->entries);
}

/* Whoever reads our output could run on CPU 1, so nothing is printed before a failure. */
void trace(struct history *history, const struct entry *entry, const char *what)
{
	if (test_setting("TRACE", 0) && history->traced < MAX_TRACED)
		history->lines[history->traced++] =
			format("%s%s", what, entry ? format(" %s", describe(history, entry)) : "");
}

static void __noreturn fail_with_trace(struct history *history, const struct entry *entry,
				       const char *fault)
{
	for (int i = 0; i < history->traced; i++)
		note("%s", history->lines[i]);
	FAIL("%s %s", describe(history, entry), fault);
}

static void check_value(struct history *history, const struct entry *entry, uint64_t value)
{
	uint64_t expected = entry->own + entry->of_children;

	if (is_hardware(entry) && value != expected)
		fail_with_trace(history, entry, format("counted %lu, not %lu", value, expected));
	history->readings += is_hardware(entry) && value;
}

/* A task's time runs on every CPU, and its event that is bound to one does not. */
static void check_times(struct history *history, const struct entry *entry, uint64_t enabled,
			uint64_t running)
{
	if (history->is_short || (entry->scope == TASK && entry->target.cpu >= 0))
		CHECK_LE(running, enabled);
	else if (enabled - running != entry->waited)
		fail_with_trace(history, entry, format("ran %lu of %lu ns, with %lu excused",
						       running, enabled, entry->waited));
}

static void check_group(struct history *history, const struct entry *leader, int fd)
{
	struct group_reading group;
	int found = 0;

	CHECK_GT(SYS(read(fd, &group, sizeof(group))), 0);
	check_times(history, leader, group.enabled, group.running);
	for_each_entry(entry, history) {
		for (int i = 0; i < group.members; i++) {
			if (group.member[i].id != entry->id)
				continue;
			CHECK(entry->leader == leader);
			check_value(history, entry, group.member[i].value);
			found++;
		}
	}
	CHECK_EQ(found, group.members);
}

void ledger_check(struct history *history, struct entry *entry)
{
	struct reading reading;

	trace(history, entry, "read");
	if (entry->attr.read_format & PERF_FORMAT_GROUP) {
		check_group(history, entry->leader, entry->fd);
		return;
	}
	reading = event_read(entry->fd);
	check_value(history, entry, reading.value);
	check_times(history, entry, reading.enabled, reading.running);
}

void ledger_excuse_wait(struct entry *entry)
{
	struct group_reading times;

	/* Both formats have the times in the same place. Only leaders read groups. */
	CHECK_GT(SYS(read(entry->fd, &times, sizeof(times))), 0);
	entry->waited = times.enabled - times.running;
}
