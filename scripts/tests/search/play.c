// SPDX-License-Identifier: GPL-2.0
/* Playing a history. The actors are real-time tasks on one CPU, so nothing else interleaves. */
#include <sched.h>

#include "search.h"

#define LONGEST_PLAY		SECOND
#define FLICKERS_PER_STEP	3
#define IS_ACTOR_B		"SEARCH_ACTOR_B"
#define CUE_EXEC		-1L

struct stage {
	const struct history *history;
	int steps;
	struct trace *trace;
	pid_t actor_b;
	int cues, replies;
	int cpu;
	struct target targets[MAX_GROUPS];
	int fds[MAX_GROUPS][MAX_MEMBERS];
	int members[MAX_GROUPS];	/* that are enabled */
	struct reading last[MAX_GROUPS];
};

/* Actor B: replies, and takes the next cue, which is a time to run for or CUE_EXEC. */
static void __noreturn act(void)
{
	long cue;

	while (write(STDERR_FILENO, "", 1) == 1 && read(STDIN_FILENO, &cue, sizeof(cue)) > 0) {
		if (cue == CUE_EXEC)
			SYS(execle("/proc/self/exe", "actor", NULL,
				   (char *[]){ IS_ACTOR_B "=1", NULL }));
		spin(cue);
	}
	_exit(EXIT_SUCCESS);
}

static void __attribute__((__constructor__)) act_after_exec(void)
{
	if (getenv(IS_ACTOR_B))
		act();
}

static void await_actor_b(struct stage *stage)
{
	char reply;

	CHECK_EQ(read(stage->replies, &reply, 1), 1);
}

static void cue_actor_b(struct stage *stage, long cue)
{
	SYS(write(stage->cues, &cue, sizeof(cue)));
	await_actor_b(stage);
}

static void start_actor_b(struct stage *stage)
{
	int cues[2], replies[2];

	SYS(pipe(cues));
	SYS(pipe(replies));
	stage->actor_b = SYS(fork());
	if (!stage->actor_b) {
		SYS(dup2(cues[0], STDIN_FILENO));
		SYS(dup2(replies[1], STDERR_FILENO));
		closefrom(STDERR_FILENO + 1);
		act();
	}
	close(cues[0]);
	close(replies[1]);
	stage->cues = cues[1];
	stage->replies = replies[0];
	await_actor_b(stage);
}

static void open_members(struct stage *stage, int g, int from, int to)
{
	const struct group *group = &stage->history->groups[g];

	for (int i = from; i < to; i++) {
		struct perf_event_attr attr = event_with_need(group->needs[i], group->kind + i);

		attr.disabled = !i;
		attr.pinned = !i && group->pinned;
		attr.enable_on_exec = !i && group->change == STARTS_AT_EXEC;
		attr.remove_on_exec = group->change == ENDS_AT_EXEC;
		stage->fds[g][i] = event_open(attr, stage->targets[g], i ? stage->fds[g][0] : -1);
	}
}

static void set_stage(struct stage *stage)
{
	char *const homes[] = { cgroup_make("top/a"), cgroup_make("top/b") };

	run_realtime();
	start_actor_b(stage);
	cgroup_join(homes[ACTOR_A], 0);
	cgroup_join(homes[ACTOR_B], stage->actor_b);
	for (int g = 0; g < stage->history->count; g++) {
		const struct group *group = &stage->history->groups[g];
		struct target *target = &stage->targets[g];

		if (group->place == CPU_WIDE)
			*target = on_cpu(0);
		else if (group->place == TASK)
			*target = on_task(group->actor == ACTOR_A ? 0 : stage->actor_b, 0);
		else
			*target = in_cgroup(group->place == PARENT ? cgroup_make("top") :
					    homes[group->actor], 0);
		target->cpu = group->cpu;
		if (group->change != REOPENS)
			open_members(stage, g, 0, group->size);
	}
	/* C's timer keeps to whole intervals, so a seed plays alike whenever it starts. */
	sleep_ns(2 * INTERVAL - now_ns() % INTERVAL);
}

static void change_group(struct stage *stage, int g, int members)
{
	enum change change = stage->history->groups[g].change;
	int *fds = stage->fds[g], before = stage->members[g];

	stage->members[g] = members;
	if (change == STARTS_AT_EXEC || (change == ENDS_AT_EXEC && !members))
		return;
	if (change == REOPENS || (change == MEMBERS_REOPEN && before)) {
		open_members(stage, g, before, members);
		for (int i = before - 1; i >= members; i--)
			SYS(close(fds[i]));
		if (!members)
			stage->last[g] = (struct reading){};
	} else if (!members) {
		event_disable(fds[0]);
	} else if (before) {
		for (int i = before; i < members; i++)
			event_enable(fds[i]);
		for (int i = members; i < before; i++)
			event_disable(fds[i]);
	}
	if (!before)
		event_enable(fds[0]);
}

static void migrate(struct stage *stage, int cpu)
{
	cpu_set_t set = {};

	CPU_SET(cpu, &set);
	SYS(sched_setaffinity(stage->actor_b, sizeof(set), &set));
	pin_to_cpu(cpu);
	stage->cpu = cpu;
}

/* Returns whether anything changed. */
static bool make_changes(struct stage *stage, int step, struct scene scene)
{
	const struct history *history = stage->history;
	bool changed = false;

	if (scene.cpu != stage->cpu) {
		migrate(stage, scene.cpu);
		changed = true;
	}
	if (step && step == history->exec_step) {
		cue_actor_b(stage, CUE_EXEC);
		changed = true;
	}
	for (int g = 0; g < history->count; g++) {
		int members = members_at(history, &history->groups[g], step);

		if (members != stage->members[g]) {
			change_group(stage, g, members);
			changed = true;
		}
	}
	return changed;
}

static void flicker(struct stage *stage)
{
	for (int on = 0; on < 2; on++)
		for (int g = 0; g < stage->history->count; g++)
			if (stage->history->groups[g].change == FLICKERS)
				(on ? event_enable : event_disable)(stage->fds[g][0]);
}

static void run_scene(struct stage *stage, struct scene scene)
{
	if (scene.actor == ACTOR_A) {
		for (int i = 0; i < FLICKERS_PER_STEP; i++) {
			flicker(stage);
			spin(scene.length / FLICKERS_PER_STEP & ~1L);
		}
		return;
	}
	flicker(stage);
	if (scene.actor == ACTOR_B)
		cue_actor_b(stage, scene.length);
	else
		sleep_ns(scene.length);
}

static struct reading look(struct stage *stage, int g)
{
	if (!stage->members[g])
		return (struct reading){};
	return event_delta(stage->fds[g][0], &stage->last[g]);
}

static void play_step(struct stage *stage, int step)
{
	const struct history *history = stage->history;
	struct scene scene = scene_at(history, step);
	struct trace *trace = stage->trace;
	struct gain *gains = trace->gains[step];
	bool changed = make_changes(stage, step, scene);

	for (int g = 0; g < history->count; g++)
		gains[g].ran_before = changed && look(stage, g).running;
	run_scene(stage, scene);
	for (int g = 0; g < history->count; g++) {
		struct reading gain = look(stage, g);

		gains[g].enabled = gain.enabled;
		gains[g].running = gain.running;
		if (is_present(&history->groups[g], scene)) {
			trace->competed[g] += gain.enabled;
			trace->ran[g] += gain.running;
		}
	}
}

/* With a margin, since the same steps take a little less time under another scheduler. */
static bool has_settled(const struct history *history, const struct trace *trace)
{
	uint64_t needed = time_to_settle(history) / 20 * 21;

	for (int g = 0; g < history->count; g++) {
		const struct group *group = &history->groups[g];

		if (!group->pinned && is_lasting(group) && trace->competed[g] < needed)
			return false;
	}
	return true;
}

static bool is_over(struct stage *stage)
{
	int played = stage->trace->steps;
	long time = played * stage->history->slice;

	if (stage->steps)
		return played == stage->steps;
	if (played == MAX_STEPS || time >= LONGEST_PLAY)
		return true;
	return time >= time_to_settle(stage->history) && has_settled(stage->history, stage->trace);
}

static void perform(void *arg)
{
	struct stage *stage = arg;

	set_stage(stage);
	while (!is_over(stage))
		play_step(stage, stage->trace->steps++);
	close(stage->cues);
	join(stage->actor_b);
}

void play(const struct history *history, int steps, struct trace *trace)
{
	struct stage stage = { .history = history, .steps = steps, .trace = trace };

	memset(trace, 0, offsetof(struct trace, gains));
	join(spawn(perform, &stage));
}
