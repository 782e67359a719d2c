// SPDX-License-Identifier: GPL-2.0
/*
 * The five promises of Documentation/scheduling.rst, judged on a trace. A group
 * that blocks another shows as a wait or as an idle counter. Times are those of
 * whole steps without progress, so none is overstated.
 */
#include <math.h>

#include "search.h"

#define LIKE_SHARES	0.05
#define BELOW_C		0.03
/* What a brief task leaves is refilled at the next turn, which stagger may put off. */
#define LONGEST_IDLE	(INTERVAL * 11 / 10)

/* Each CPU's flexible groups are one priority, and each task's. */
#define PRIORITIES	(CPUS + 2)

struct record {
	uint64_t wait, longest_wait;
	uint64_t idle, longest_idle;
	int wait_ended, idle_ended;	/* the last step of the longest */
	int rivals;			/* N of the bound on a wait */
	bool could_fit;			/* beside the pinned groups, at some step */
	bool was_kept_out;		/* by the pinned groups under C, at some step */
};

struct trial {
	const struct history *history;
	const struct trace *trace, *under_c;
	bool shares;
	struct record records[MAX_GROUPS];
	struct verdict verdict;
};

/* What is on one CPU, or wants to be, during a step. */
struct demands {
	uint64_t pinned;
	uint64_t pinned_under_c;
	uint64_t cpu_flexible;
	uint64_t pinned_that_ran, flexible_that_ran;
	int groups[PRIORITIES];
};

static void report(struct trial *trial, char *what)
{
	char *before = trial->verdict.broken;

	trial->verdict.broken = before ? format("%s\n  %s", before, what) : format("  %s", what);
}

static int priority_of(const struct group *group)
{
	return group->place == TASK ? CPUS + group->actor : group->cpu;
}

static int cpu_of(const struct group *group, struct scene scene)
{
	return group->cpu == ANY_CPU ? scene.cpu : group->cpu;
}

/* arm64's driver moves no event, so where pinned groups come and go each can split a pair. */
static uint64_t worst_demand(const struct history *history, uint64_t pinned, uint64_t flexible)
{
#ifdef __aarch64__
	int groups = 0;

	for (int g = 0; g < history->count; g++)
		groups += history->groups[g].pinned;
	if (groups > 1 && DEMAND_FOR(flexible, PAIR))
		pinned += DEMAND_FOR(pinned, GENERAL) * (DEMAND(PAIR) - DEMAND(GENERAL));
#endif
	return pinned + flexible;
}

static bool fits(const struct trial *trial, uint64_t demand)
{
	return demand_fits(trial->shares ? demand_shared(demand) : demand);
}

static bool surely_fits(const struct trial *trial, uint64_t pinned, uint64_t flexible)
{
	return fits(trial, worst_demand(trial->history, pinned, flexible));
}

static void add_demand(struct demands *on, const struct group *group, uint64_t demand, bool present,
		       bool ran)
{
	if (ran)
		*(group->pinned ? &on->pinned_that_ran : &on->flexible_that_ran) += demand;
	if (!present)
		return;
	if (group->pinned)
		on->pinned += demand;
	else if (group->place != TASK)
		on->cpu_flexible += demand;
	on->groups[priority_of(group)] += !group->pinned;
}

static void follow_group(struct trial *trial, int g, int step, uint64_t demand,
			 const struct demands *on)
{
	const struct history *history = trial->history;
	const struct group *group = &history->groups[g];
	uint64_t above = group->place == TASK ? on->cpu_flexible : 0;
	struct gain gain = trial->trace->gains[step][g];
	struct record *record = &trial->records[g];
	uint64_t unshared = demand_of(group, members_at(history, group, step));
	bool has_room;

	record->could_fit |= fits(trial, on->pinned + demand);
	record->was_kept_out |= !demand_fits(worst_demand(history, on->pinned_under_c, unshared));
	if (gain.running)
		return;

	if (surely_fits(trial, on->pinned, above + demand))
		record->wait += gain.enabled;
	else
		record->wait = 0;
	if (record->wait > record->longest_wait) {
		record->longest_wait = record->wait;
		record->wait_ended = step;
	}

	has_room = surely_fits(trial, on->pinned_that_ran, on->flexible_that_ran + demand);
	record->idle = has_room ? record->idle + gain.enabled : 0;
	if (record->idle > record->longest_idle) {
		record->longest_idle = record->idle;
		record->idle_ended = step;
	}
}

static void follow_step(struct trial *trial, int step)
{
	const struct history *history = trial->history;
	const struct gain *gains = trial->trace->gains[step];
	struct scene scene = scene_at(history, step);
	struct demands on[CPUS] = {};
	uint64_t demands[MAX_GROUPS];

	for (int g = 0; g < history->count; g++) {
		const struct group *group = &history->groups[g];

		demands[g] = demand_of(group, members_at(history, group, step));
		if (group->pinned && is_present(group, scene))
			on[cpu_of(group, scene)].pinned_under_c += demands[g];
		if (trial->shares)
			demands[g] = demand_to_share(demands[g]);
		add_demand(&on[cpu_of(group, scene)], group, demands[g], is_present(group, scene),
			   gains[g].running);
	}
	for (int g = 0; g < history->count; g++) {
		const struct group *group = &history->groups[g];
		const struct demands *here = &on[cpu_of(group, scene)];
		struct record *record = &trial->records[g];

		if (gains[g].running || gains[g].ran_before || (!demands[g] && !is_lasting(group)))
			record->wait = record->idle = 0;
		if (group->pinned || !demands[g] || !is_present(group, scene))
			continue;
		if (here->groups[priority_of(group)] > record->rivals)
			record->rivals = here->groups[priority_of(group)];
		follow_group(trial, g, step, demands[g], here);
	}
}

static double share_in(const struct trace *trace, int g)
{
	return (double)trace->ran[g] / trace->competed[g];
}

static bool is_settled(const struct trial *trial, int g)
{
	uint64_t needed = time_to_settle(trial->history);

	return is_lasting(&trial->history->groups[g]) && trial->trace->competed[g] >= needed &&
	       trial->under_c->competed[g] >= needed;
}

/* The groups that pinned ones keep out hold up C's walk, which leaves more to a task. */
static bool owes_cs_share(const struct trial *trial, int priority)
{
	for (int g = 0; priority >= CPUS && g < trial->history->count; g++)
		if (trial->history->groups[g].place != TASK && trial->records[g].was_kept_out)
			return false;
	return true;
}

static void judge_group(struct trial *trial, int g)
{
	const struct group *group = &trial->history->groups[g];
	const struct record *record = &trial->records[g];
	const struct trace *trace = trial->trace;

	if (group->pinned) {
		if (share_in(trace, g) < 0.99)
			report(trial, format("pinned group %d did not always run", g));
		return;
	}
	trial->verdict.waits += record->longest_wait > 0;
	if (record->longest_wait > 2 * record->rivals * INTERVAL)
		report(trial, format("wait: group %d, one of %d, waited %.1f intervals up to step %d",
				     g, record->rivals, (double)record->longest_wait / INTERVAL,
				     record->wait_ended));
	if (record->longest_idle > LONGEST_IDLE)
		report(trial, format("idle: group %d had room for %.1f intervals up to step %d", g,
				     (double)record->longest_idle / INTERVAL, record->idle_ended));
	if (!record->could_fit || !is_settled(trial, g))
		return;
	if (trial->under_c->ran[g] && !trace->ran[g] && owes_cs_share(trial, priority_of(group)))
		report(trial, format("starved: group %d counts only under C", g));
	if (group->twin && is_settled(trial, g - 1)) {
		trial->verdict.twins++;
		if (fabs(share_in(trace, g) - share_in(trace, g - 1)) > LIKE_SHARES)
			report(trial, format("unlike: the shares of groups %d and %d", g - 1, g));
	}
}

static void judge_priority(struct trial *trial, int priority)
{
	double least = INFINITY, least_under_c = INFINITY;

	for (int g = 0; g < trial->history->count; g++) {
		const struct group *group = &trial->history->groups[g];

		if (priority_of(group) != priority || !trial->records[g].could_fit)
			continue;
		/* It may have been served at the others' expense, where C neglects it. */
		if (!is_settled(trial, g))
			return;
		least = fmin(least, share_in(trial->trace, g));
		least_under_c = fmin(least_under_c, share_in(trial->under_c, g));
	}
	if (isinf(least) || !owes_cs_share(trial, priority))
		return;
	trial->verdict.priorities++;
	if (least < least_under_c - BELOW_C)
		report(trial, format("below C: the least share of %s is %.3f, and %.3f under C",
				     priority < CPUS ? format("CPU %d", priority) :
				     format("task %c", 'a' + priority - CPUS), least, least_under_c));
}

static char *shares_text(const struct trial *trial)
{
	char *text = format("shares in %d steps, with C's:", trial->trace->steps);

	for (int g = 0; g < trial->history->count; g++)
		text = format("%s %.3f (%.3f)", text, share_in(trial->trace, g),
			      share_in(trial->under_c, g));
	return text;
}

struct verdict judge(const struct history *history, const struct trace *trace,
		     const struct trace *under_c)
{
	struct trial trial = { .history = history, .trace = trace, .under_c = under_c };

	trial.shares = history->sharing && trace != under_c;
	for (int step = 0; step < trace->steps; step++)
		follow_step(&trial, step);
	for (int g = 0; g < history->count; g++)
		judge_group(&trial, g);
	for (int priority = 0; priority < PRIORITIES; priority++)
		judge_priority(&trial, priority);
	if (trial.verdict.broken)
		report(&trial, shares_text(&trial));
	return trial.verdict;
}
