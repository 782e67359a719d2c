// SPDX-License-Identifier: GPL-2.0
/* Opening competing groups and measuring their shares. */
#include "lineup.h"

struct lineup *lineup_start(int interval_ms)
{
	struct lineup *lineup = calloc(1, sizeof(*lineup));

	CHECK_EQ(general_counters(), COUNTERS);
	lineup->pair = pair_start();
	lineup->round = 312 * US;
	set_mux_interval(interval_ms);
	return lineup;
}

static int add_from(struct lineup *lineup, struct perf_event_attr attr, enum place place,
		    int size, int groups)
{
	struct pair *pair = &lineup->pair;
	const struct target targets[] = {
		[TASK] = pair->task[0],
		[TASK_HERE] = on_task(pair->workers[0].pid, 0),
		[CPU] = on_cpu(0),
		[CPU_PINNED] = on_cpu(0),
		[CGROUP_A] = pair->cgroup[0],
		[CGROUP_B] = pair->cgroup[1],
		[PARENT] = pair->parent,
	};
	int first = lineup->count;

	CHECK_LE(first + groups, MAX_GROUPS);
	attr.pinned = place == CPU_PINNED;
	lineup->two_workers |= place >= CGROUP_A;
	for (; groups; groups--, lineup->count++) {
		lineup->fds[lineup->count] = group_open(attr, targets[place], size);
		lineup->sizes[lineup->count] = size;
		lineup->places[lineup->count] = place;
		for (int i = 0; i < size; i++)
			attr = next_kind(attr);
	}
	return first;
}

int lineup_add(struct lineup *lineup, enum place place, int size, int groups)
{
	return add_from(lineup, unlike(instructions()), place, size, groups);
}

int lineup_add_to_both(struct lineup *lineup, int size, int groups)
{
	struct perf_event_attr attr = unlike(instructions());
	int first = add_from(lineup, attr, CGROUP_A, size, groups);

	add_from(lineup, attr, CGROUP_B, size, groups);
	return first;
}

void lineup_run(struct lineup *lineup, int ms)
{
	struct worker *workers = lineup->pair.workers;
	struct reading last[MAX_GROUPS];
	long round = lineup->round;
	char *summary = "";
	uint64_t start;

	for (int i = 0; i < lineup->count; i++)
		last[i] = event_read(lineup->fds[i]);
	start = now_ns();
	/* The second worker takes a quarter of each round. */
	if (lineup->two_workers)
		worker_post(&workers[1], round / 4, ms * MS / round);
	worker_post(&workers[0], lineup->two_workers ? round / 4 * 3 : round, ms * MS / round);
	for (int i = 0; i <= lineup->two_workers; i++)
		worker_wait(&workers[i]);

	lineup->counters_busy = 0;
	for (int i = 0; i < lineup->count; i++) {
		struct reading gain = event_delta(lineup->fds[i], &last[i]);

		lineup->shares[i] = share_of(gain);
		lineup->counters_busy += (double)lineup->sizes[i] * gain.running / (now_ns() - start);
		summary = format("%s %d:%.2f", summary, lineup->sizes[i], lineup->shares[i]);
	}
	context("size:share%s", summary);
}

struct spread lineup_spread(struct lineup *lineup, int first, int count)
{
	struct spread spread = { .least = 1, .most = 0 };

	for (int i = first; i < first + count; i++) {
		double share = lineup->shares[i];

		CHECK_RANGE(share, 0, 1);
		spread.least = share < spread.least ? share : spread.least;
		spread.most = share > spread.most ? share : spread.most;
	}
	return spread;
}

char *fd_text(int fd)
{
	return file_read(format("/proc/self/fdinfo/%d", fd));
}

double fd_figure(int fd, const char *name)
{
	return atof(text_field(fd_text(fd), format("rust_perf.%s", name)));
}
