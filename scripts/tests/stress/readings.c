// SPDX-License-Identifier: GPL-2.0
/* What must be true of every reading and record, and what they show to have happened. */
#include "stress.h"

#define RDT_OCCUPANCY 1

/*
 * inherit_stat swaps totals between parent and child, under the reader's feet.
 * Linux pairs the events by their places in two lists, so it can hit any other
 * inherited event of the task. Only the first user asks for it, on itself.
 */
static bool may_be_swapped(struct user *user, struct event *event)
{
	pid_t *pids = user->arena->pids, pid = event->target.pid ?: pids[user->index];

	return event->attr.inherit && !event->target.flags && pid == pids[0];
}

bool is_shared(const struct event *event)
{
	char *path = format("/proc/self/fdinfo/%d", event->fd), *text = file_read(path);
	bool shared = strstr(text, "rust_perf.shared:\tyes");

	CHECK_HAS(text, "flags:");
	if (shared)
		CHECK(event->source == HARDWARE && !event->attr.sample_period &&
		      !event->attr.exclusive);
	free(text);
	free(path);
	return shared;
}

static void tally_shared(struct arena *arena, const struct event *event)
{
	const struct target *target = &event->target;

	tally(arena, target->flags ? SHARED_IN_CGROUP :
		     target->pid < 0 ? SHARED_ON_CPU : SHARED_ON_TASK);
	if ((event->leader ?: event)->attr.pinned)
		tally(arena, SHARED_PINNED);
	if (event->leader)
		tally(arena, SHARED_IN_GROUP);
}

static void tally_count(struct arena *arena, const struct event *event)
{
	static const enum tally by_source[] = {
		[HARDWARE] = HARDWARE_COUNTED, [SOFTWARE] = SOFTWARE_COUNTED,
		[MODULE_TRACEPOINT] = MODULE_TRACED, [RDT] = RDT_COUNTED,
	};

	if (event->source != TRACEPOINT)
		tally(arena, by_source[event->source]);
	else if (event->attr.config == arena->tracepoints[0])
		tally(arena, CROSS_CALL_TRACED);
	if (event->source == RDT && load(arena->resctrl_mounted))
		tally(arena, RDT_BESIDE_RESCTRL);
	if (event->leader && event->leader->source == SOFTWARE)
		tally(arena, LED_BY_SOFTWARE);
	if (event->leader && event->leader->source == TRACEPOINT)
		tally(arena, LED_BY_TRACEPOINT);
}

static void note_progress(struct user *user, const struct event *event, struct reading now)
{
	uint64_t ran = now.running - event->last.running;
	uint64_t enabled = now.enabled - event->last.enabled;
	bool grew = now.value > event->last.value;
	struct arena *arena = user->arena;

	/* The code that puts an event on, takes it off or reads it is itself counted. */
	if (event->source == HARDWARE && !event->attr.exclude_kernel && !event->may_stall && ran) {
		add(arena->counts_due, 1);
		add(arena->counts_missing, !grew);
	}
	/* Across a load, it may have been C's doing. */
	if (event->last_stay != load(arena->stay))
		return;
	if (grew)
		tally_count(arena, event);
	if (grew && event->source == HARDWARE && is_shared(event))
		tally_shared(arena, event);
	if (event->source == HARDWARE && ran && enabled > ran + MS)
		tally(arena, MULTIPLEXED);
}

void op_read(struct user *user, struct event *event)
{
	bool is_level = event->source == RDT && event->attr.config == RDT_OCCUPANCY;
	struct reading now, last = event->last;
	long stay = load(user->arena->stay);
	bool falls;

	/* The kernel fetches the two times unlocked, so one reading may have them askew. */
	for (int tries = 0; tries < 3 && (!tries || now.running > now.enabled); tries++)
		if (!SYS(read(event->fd, &now, sizeof(now))))
			return;
	falls = (now.value < last.value && !is_level && !event->was_reset) ||
		now.enabled < last.enabled || now.running < last.running;
	if (now.running > now.enabled || (falls && !may_be_swapped(user, event)))
		FAIL("count, enabled, running went from %lu %lu %lu to %lu %lu %lu\n"
		     "type %u config %llu pid %d cpu %d flags %lu inherit %d period %llu",
		     last.value, last.enabled, last.running, now.value, now.enabled, now.running,
		     event->attr.type, event->attr.config, event->target.pid, event->target.cpu,
		     event->target.flags, event->attr.inherit, event->attr.sample_period);
	if (!event->was_reset && !may_be_swapped(user, event))
		note_progress(user, event, now);
	event->last = now;
	event->last_stay = stay;
	event->was_reset = false;
}

/* A group can be put on and taken off again while its PMU is disabled, but only rarely. */
void check_hardware_counted(struct arena *arena)
{
	note("%ld of %ld hardware events that ran did not count",
	     arena->counts_missing, arena->counts_due);
	CHECK_GT(arena->counts_due, 0);
	CHECK_LE(arena->counts_missing, 1 + arena->counts_due / 100);
}

/* Reading the records checks their sizes. */
void read_records(struct user *user, struct event *event)
{
	bool is_short = event->source == HARDWARE && !event->shares_ring && !event->attr.freq &&
			event->attr.sample_period < SHORT_PERIOD;
	struct perf_event_header *record;

	/* An event can refill its ring as fast as this empties it. */
	for (size_t bytes = 0; bytes < event->ring.length && (record = ring_next(&event->ring));
	     bytes += record->size) {
		if (record->type == PERF_RECORD_THROTTLE)
			tally(user->arena, THROTTLES);
		if (record->type == PERF_RECORD_SAMPLE && is_short)
			tally(user->arena, SHORT_SAMPLES);
	}
}
