// SPDX-License-Identifier: GPL-2.0
/* What a history does to its events and actors. */
#include "history.h"

static int below(struct history *history, int limit)
{
	return rng_below(&history->rng, limit);
}

static bool percent(struct history *history, int chance)
{
	return rng_percent(&history->rng, chance);
}

static struct entry *any_entry(struct history *history, bool is_open)
{
	int first = below(history, MAX_EVENTS), stride = 1 + 6 * below(history, 8);

	for (int i = 0; i < MAX_EVENTS; i++) {
		struct entry *entry = &history->entries[(first + i * stride) % MAX_EVENTS];

		if (entry->is_open == is_open)
			return entry;
	}
	return NULL;
}

/* Whether one more hardware event fits on @cpu, or on each if that is -1. */
static bool has_room(struct history *history, int cpu, bool is_pinned)
{
	int rivals = 0;

	if (history->is_crowded && !is_pinned)
		return true;
	for_each_entry(entry, history) {
		if (is_hardware(entry) && (!history->is_crowded || entry->leader->attr.pinned))
			rivals += cpu < 0 || entry->target.cpu < 0 || entry->target.cpu == cpu;
	}
	return rivals < general_counters();
}

/*
 * Two kinds are for anybody, and each task and leaf cgroup has one of its own.
 * So all do not fit, but the four that run together do, with two counters over.
 */
static struct perf_event_attr any_attr(struct history *history, const struct entry *draft)
{
	int kind = below(history, 4);

	if (percent(history, 12))
		return sw_event(PERF_COUNT_SW_PAGE_FAULTS);
	if (kind >= 2 && draft->scope == TASK)
		return user_kind(CGROUPS + draft->target.pid % 64);
	if (kind >= 2 && draft->cgroup >= FIRST_LEAF)
		return user_kind(draft->cgroup);
	return kind % 2 ? user_kind(0) : user_instructions();
}

/* How many counters the groups with samplers or mappings have, if that of @leader is one. */
static int counters_owned(struct history *history, const struct entry *leader)
{
	int owned = 0;

	for_each_entry(entry, history)
		owned += is_hardware(entry) && (entry->leader == leader || entry->may_own);
	return owned;
}

static bool is_cloned(struct history *history, const struct entry *entry)
{
	return entry->scope == TASK && entry->target.pid == history->actors[CLONED].worker.pid;
}

static bool has_lost_its_task(struct history *history, const struct entry *entry)
{
	for (int i = 0; i < ACTORS; i++)
		if (history->actors[i].worker.pid == entry->target.pid)
			return false;
	return entry->scope == TASK;
}

/* The core takes a software group off, and installs it on the hardware's PMU as it was opened. */
static void follow_to_hardware(struct history *history, const struct entry *leader)
{
	for_each_entry(entry, history) {
		if (entry->leader != leader || entry->is_on_hardware)
			continue;
		entry->is_on_hardware = true;
		entry->is_enabled = !entry->attr.disabled;
		ledger_excuse_wait(entry);
	}
}

static void open_entry(struct history *history, struct entry draft)
{
	struct entry *entry = any_entry(history, false);
	bool is_pinned = (draft.leader ?: &draft)->attr.pinned;

	if (!entry || (is_hardware(&draft) && !has_room(history, draft.target.cpu, is_pinned)))
		return;

	*entry = draft;
	entry->is_open = true;
	entry->is_enabled = percent(history, 85);
	entry->attr.disabled = !entry->is_enabled;
	if (entry->scope == CGROUP)
		entry->target = in_cgroup(history->paths[entry->cgroup], entry->target.cpu);
	entry->fd = event_open(entry->attr, entry->target, draft.leader ? draft.leader->fd : -1);
	if (entry->scope == CGROUP)
		close(entry->target.pid);
	entry->id = event_id(entry->fd);
	entry->leader = draft.leader ?: entry;
	trace(history, entry, entry->is_enabled ? "open" : "open disabled");
	entry->is_on_hardware = is_hardware(entry) || entry->leader->is_on_hardware;
	if (is_hardware(entry))
		follow_to_hardware(history, entry->leader);
}

void move_open(struct history *history)
{
	struct entry draft = { .target = on_cpu(1) };
	int choice = below(history, 100);

	if (choice < 45) {
		draft.scope = CGROUP;
		draft.cgroup = below(history, CGROUPS);
		draft.target.cpu = draft.cgroup ? below(history, CPUS) : 1;
	} else if (choice < 85) {
		draft.scope = TASK;
		draft.target = on_task(history->actors[below(history, ACTORS)].worker.pid,
				       percent(history, 20) ? below(history, CPUS) : -1);
	}
	draft.attr = any_attr(history, &draft);
	if (draft.scope == TASK) {
		draft.attr.inherit = is_cloned(history, &draft) || percent(history, 50);
		draft.attr.inherit_stat = draft.attr.inherit && !is_cloned(history, &draft) &&
					  percent(history, 50);
	}
	if (is_hardware(&draft) && percent(history, 5) &&
	    (!history->is_crowded || counters_owned(history, NULL) < MAX_OWNED)) {
		draft.attr.sample_period = WORK / 3;
		draft.may_own = true;
	}
	draft.attr.pinned = percent(history, 15);
	if (!is_cloned(history, &draft) && percent(history, 40))
		draft.attr.read_format |= PERF_FORMAT_GROUP | PERF_FORMAT_ID;
	open_entry(history, draft);
}

void move_add_sibling(struct history *history)
{
	struct entry *member = any_entry(history, true), *leader, draft;
	int members = 0;

	if (!member || is_cloned(history, member) || has_lost_its_task(history, member))
		return;
	leader = member->leader;
	for_each_entry(entry, history)
		members += entry->leader == leader;
	if (members == MAX_MEMBERS || (history->is_crowded && leader->may_own))
		return;

	draft = (struct entry){
		.attr = any_attr(history, leader), .scope = leader->scope,
		.cgroup = leader->cgroup, .target = leader->target, .leader = leader,
	};
	draft.attr.inherit = leader->attr.inherit;
	draft.attr.inherit_stat = leader->attr.inherit_stat;
	open_entry(history, draft);
}

void close_entry(struct history *history, struct entry *closed)
{
	trace(history, closed, "close");
	for_each_entry(entry, history) {
		if (entry == closed || entry->leader != closed)
			continue;
		/* C does not start the siblings that a disabled leader leaves behind. */
		if (!closed->is_enabled)
			event_enable(closed->fd);
		closed->is_enabled = true;
		entry->leader = entry;
	}
	if (closed->ring.page)
		ring_unmap(&closed->ring);
	SYS(close(closed->fd));
	closed->is_open = false;
}

void move_close(struct history *history)
{
	struct entry *entry = any_entry(history, true);

	if (entry) {
		ledger_check(history, entry);
		close_entry(history, percent(history, 30) ? entry->leader : entry);
	}
}

void move_toggle(struct history *history)
{
	struct entry *entry = any_entry(history, true);

	if (!entry || (entry->is_enabled && percent(history, 50)))
		return;
	entry->is_enabled = !entry->is_enabled;
	trace(history, entry, entry->is_enabled ? "enable" : "disable");
	if (entry->is_enabled)
		event_enable(entry->fd);
	else
		event_disable(entry->fd);
}

void move_reset(struct history *history)
{
	struct entry *chosen = any_entry(history, true);
	bool whole_group = percent(history, 30);

	if (!chosen || is_cloned(history, chosen) || has_lost_its_task(history, chosen))
		return;
	trace(history, chosen, whole_group ? "reset the group of" : "reset");
	SYS(ioctl(chosen->fd, PERF_EVENT_IOC_RESET, whole_group ? PERF_IOC_FLAG_GROUP : 0));
	for_each_entry(entry, history) {
		if (entry == chosen || (whole_group && entry->leader == chosen->leader))
			entry->own = 0;
	}
}

void move_read(struct history *history)
{
	for_each_entry(entry, history) {
		if (percent(history, 25))
			ledger_check(history, entry);
	}
}

void move_map(struct history *history)
{
	struct entry *entry = any_entry(history, true);

	if (!entry || entry->attr.inherit || has_lost_its_task(history, entry))
		return;
	if (entry->ring.page) {
		trace(history, entry, "unmap");
		ring_unmap(&entry->ring);
	} else if (!history->is_crowded || counters_owned(history, entry->leader) <= MAX_OWNED) {
		trace(history, entry, "map");
		entry->ring = ring_map(entry->fd, 0);
		for_each_entry(member, history)
			member->may_own |= member->leader == entry->leader;
	}
}

/* Changes no count, so the actors may be at work. */
void move_visit(struct history *history)
{
	uint64_t group[3 + 2 * MAX_MEMBERS];
	int cpu = below(history, CPUS);

	for_each_entry(entry, history) {
		if (percent(history, 25))
			SYS(read(entry->fd, group, sizeof(group)));
	}
	if (has_room(history, cpu, false))
		close(event_open(any_attr(history, &(struct entry){}), on_cpu(cpu), -1));
}

static void change_cgroup(struct history *history, struct actor *actor)
{
	actor->cgroup = below(history, CGROUPS);
	cgroup_join(history->paths[actor->cgroup], actor->worker.pid);
}

static void migrate(struct history *history, struct actor *actor)
{
	actor->cpu = percent(history, 65);
	worker_move(&actor->worker, actor->cpu);
}

void move_change_cgroup(struct history *history)
{
	change_cgroup(history, &history->actors[below(history, ACTORS)]);
}

void move_migrate(struct history *history)
{
	migrate(history, &history->actors[below(history, ACTORS)]);
}

void cast_actor(struct history *history, int index)
{
	struct actor *actor = &history->actors[index];

	*actor = (struct actor){ .worker = actor_start(), .anchor = -1 };
	if (index != CLONED)
		actor->anchor = event_open(disabled(sw_event(PERF_COUNT_SW_DUMMY)),
					   on_task(actor->worker.pid, -1), -1);
	change_cgroup(history, actor);
	migrate(history, actor);
}

void move_replace_actor(struct history *history)
{
	int index = below(history, ACTORS);

	worker_stop(&history->actors[index].worker);
	close(history->actors[index].anchor);
	cast_actor(history, index);
}
