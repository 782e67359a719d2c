// SPDX-License-Identifier: GPL-2.0
/* Making a history from a seed, and what it says about each step. */
#include "search.h"

#define MAX_FLEXIBLE	6
#define MAX_PINNED	2
#define PICK(rng, array)	((array)[rng_below(rng, ARRAY_SIZE(array))])

uint64_t demand_of(const struct group *group, int members)
{
	uint64_t demand = 0;

	for (int i = 0; i < members; i++)
		demand += DEMAND(group->needs[i]);
	return demand;
}

static void choose_target(struct rng *rng, const struct history *history, int tasks,
			  struct group *group)
{
	static const enum place of_cpu[] = { CPU_WIDE, CPU_WIDE, PARENT, CGROUP, CGROUP };

	group->place = rng_percent(rng, tasks) ? TASK : PICK(rng, of_cpu);
	if (!strchr(history->cast, 'a'))
		group->place = CPU_WIDE;
	group->actor = strchr(history->cast, 'b') && rng_percent(rng, 40) ? ACTOR_B : ACTOR_A;
	group->cpu = history->stay && rng_percent(rng, 35);
	if (group->place == TASK && rng_percent(rng, history->stay ? 40 : 70))
		group->cpu = ANY_CPU;
}

/* AMD's driver warns if a group brings the pairs that it is offered to six. */
static void choose_members(struct rng *rng, int size, int constrained, struct group *group)
{
	while (size--) {
		uint64_t demand;

		group->needs[group->size] =
			rng_percent(rng, constrained) ? constrained_need(rng) : GENERAL;
		demand = demand_of(group, group->size + 1);
		if (DEMAND_FOR(demand, PAIR) <= 2 && demand_fits(demand))
			group->size++;
	}
}

static void choose_change(struct rng *rng, struct history *history, struct group *group)
{
	static const enum change of_pinned[] = { TOGGLES, TOGGLES, REOPENS, REOPENS, FLICKERS };
	static const enum change of_flexible[] = {
		TOGGLES, TOGGLES, TOGGLES, FLICKERS, FLICKERS, MEMBERS_TOGGLE, MEMBERS_TOGGLE,
		MEMBERS_REOPEN, REOPENS,
	};
	static const int spans[] = { 1, 1, 2, 3, 7, 20, 60 };

	group->on = PICK(rng, spans);
	group->off = group->pinned ? PICK(rng, spans) : 1 + rng_below(rng, group->on);
	group->least_size = group->size > 1 ? 1 + rng_below(rng, group->size - 1) : 1;
	if (rng_percent(rng, group->pinned ? 60 : 35))
		group->change = group->pinned ? PICK(rng, of_pinned) : PICK(rng, of_flexible);
	if (group->place == TASK && group->actor == ACTOR_B && rng_percent(rng, 50)) {
		group->change = rng_percent(rng, 70) ? STARTS_AT_EXEC : ENDS_AT_EXEC;
		history->exec_step = 1 + rng_below(rng, 40);
	}
}

/* No pinned group may fail, wherever the others sit, nor one for cycles miss its counter. */
static bool can_all_be_pinned(uint64_t demand)
{
	int counters = DEMAND_FOR(demand, PAIR);

	for (int need = 0; need < NEEDS; need++)
		counters += DEMAND_FOR(demand, need);
	return counters <= 4 && DEMAND_FOR(demand, CYCLES) <= 1 && demand_fits(demand);
}

static void add_group(struct history *history, struct group group)
{
	history->groups[history->count++] = group;
}

static void add_flexible(struct rng *rng, struct history *history, struct group group, int limit)
{
	add_group(history, group);
	if (history->count == limit)
		return;
	if (group.place == CGROUP && strchr(history->cast, 'b') && rng_percent(rng, 30)) {
		/* The very same events, so that a cgroup switch can keep their counters. */
		group.actor = group.actor == ACTOR_A ? ACTOR_B : ACTOR_A;
		add_group(history, group);
	} else if (rng_percent(rng, 35)) {
		group.twin = true;
		group.kind += MAX_MEMBERS;
		add_group(history, group);
	}
}

static void leave_out(struct history *history, unsigned long without)
{
	int count = history->count;

	history->count = 0;
	for (int i = 0; i < count; i++) {
		struct group group = history->groups[i];

		group.twin = group.twin && !(without >> (i - 1) & 1);
		if (!(without >> i & 1))
			add_group(history, group);
	}
}

struct history history_make(long seed, unsigned long without)
{
	static const char *const casts[] = { "-", "a", "a", "ab", "ab", "ab", "aab", "aa-", "abab-" };
	static const long slices[] = { 210 * US, 430 * US, 770 * US, 1300 * US, 2300 * US };
	static const int stays[] = { 0, 0, 0, 0, 0, 0, 3, 17 };
	static const int task_percents[] = { 0, 0, 35, 35, 100 };
	static const int constrained_percents[] = { 0, 25, 25, 50 };
	struct history history = { .seed = seed, .sharing = seed % 4 };
	struct rng rng = { seed };
	int tasks = PICK(&rng, task_percents), constrained = PICK(&rng, constrained_percents);
	int flexible = 2 + rng_below(&rng, MAX_FLEXIBLE - 1);
	int pinned = rng_below(&rng, MAX_PINNED + 1);
	uint64_t all_pinned = 0;

	history.cast = PICK(&rng, casts);
	history.regular = rng_percent(&rng, 50);
	history.slice = PICK(&rng, slices);
	history.stay = PICK(&rng, stays);
	while (history.count < flexible || pinned--) {
		struct group group = {
			.kind = history.count * MAX_MEMBERS,
			.pinned = history.count >= flexible,
		};

		choose_target(&rng, &history, group.pinned ? 35 : tasks, &group);
		choose_members(&rng, 1 + rng_below(&rng, group.pinned ? 3 : MAX_MEMBERS), constrained,
			       &group);
		choose_change(&rng, &history, &group);
		if (!group.pinned) {
			add_flexible(&rng, &history, group, flexible);
		} else if (can_all_be_pinned(all_pinned + demand_of(&group, group.size))) {
			all_pinned += demand_of(&group, group.size);
			add_group(&history, group);
		}
	}
	leave_out(&history, without);
	return history;
}

static char *group_text(const struct group *group)
{
	static const char *const places[][2] = {
		[CPU_WIDE] = { "cpu", "cpu" },
		[PARENT] = { "parent", "parent" },
		[CGROUP] = { "cgroup-a", "cgroup-b" },
		[TASK] = { "task-a", "task-b" },
	};
	char needs[MAX_MEMBERS + 1] = "", *rhythm = format("%d/%d", group->on, group->off);
	char *const changes[] = {
		[STEADY] = "",
		[TOGGLES] = format(" toggles %s", rhythm),
		[FLICKERS] = " flickers",
		[REOPENS] = format(" reopens %s", rhythm),
		[MEMBERS_TOGGLE] = format(" disables to %d %s", group->least_size, rhythm),
		[MEMBERS_REOPEN] = format(" closes to %d %s", group->least_size, rhythm),
		[STARTS_AT_EXEC] = " starts at exec",
		[ENDS_AT_EXEC] = " ends at exec",
	};

	for (int i = 0; i < group->size; i++)
		needs[i] = NEED_LETTERS[group->needs[i]];
	return format("%s%s%s {%s}%s", group->pinned ? "pinned " : "",
		      places[group->place][group->actor],
		      group->cpu == ANY_CPU ? "" : format("@%d", group->cpu), needs,
		      changes[group->change]);
}

char *history_text(const struct history *history)
{
	char *text = format("SEED=%ld: %s \"%s\" of %ld us", history->seed,
			    history->regular ? "regular" : "random", history->cast,
			    history->slice / US);

	if (!history->sharing)
		text = format("%s, sharing off", text);
	if (history->stay)
		text = format("%s, migrating every %d", text, history->stay);
	if (history->exec_step)
		text = format("%s, exec at %d", text, history->exec_step);
	for (int i = 0; i < history->count; i++)
		text = format("%s; %d: %s", text, i, group_text(&history->groups[i]));
	return text;
}

struct scene scene_at(const struct history *history, int step)
{
	struct rng rng = { (uint64_t)history->seed * MAX_STEPS + step };
	int roles = strlen(history->cast);
	char role = history->cast[history->regular ? step % roles : rng_below(&rng, roles)];
	long slice = history->slice;

	return (struct scene){
		.actor = role == '-' ? NOBODY : role - 'a',
		.cpu = history->stay ? step / history->stay % CPUS : 0,
		.length = history->regular ? slice : slice / 2 + rng_below(&rng, slice / 2) * 2,
	};
}

int members_at(const struct history *history, const struct group *group, int step)
{
	bool on = step % (group->on + group->off) < group->on;

	switch (group->change) {
	case TOGGLES:
	case REOPENS:
		return on ? group->size : 0;
	case MEMBERS_TOGGLE:
	case MEMBERS_REOPEN:
		return on ? group->size : group->least_size;
	case STARTS_AT_EXEC:
		return step >= history->exec_step ? group->size : 0;
	case ENDS_AT_EXEC:
		return step < history->exec_step ? group->size : 0;
	default:
		return group->size;
	}
}

bool is_present(const struct group *group, struct scene scene)
{
	if (group->place == CPU_WIDE)
		return true;
	if (group->cpu != ANY_CPU && group->cpu != scene.cpu)
		return false;
	return group->place == PARENT ? scene.actor != NOBODY : scene.actor == group->actor;
}

bool is_lasting(const struct group *group)
{
	return group->change != REOPENS && group->change != ENDS_AT_EXEC;
}

uint64_t time_to_settle(const struct history *history)
{
	int flexible = 0;

	for (int i = 0; i < history->count; i++)
		flexible += !history->groups[i].pinned;
	return 40 * flexible * INTERVAL;
}
