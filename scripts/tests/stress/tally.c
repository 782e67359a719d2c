// SPDX-License-Identifier: GPL-2.0
/* What a run was seen to do, and whether that is enough for its pass to mean something. */
#include "stress.h"

enum need { NOTHING, EMULATOR, RDT_PMU, SPARE_RMIDS, MODULE, FAIR_POLICY, RELOADS, TWO_CPUS };

static const struct {
	const char *name;
	/* It must happen at least once in so many operations or, with RELOADS, loads. */
	long every;
	enum need need;
	/* The module's counter that tells of it. */
	const char *stat;
} tallies[TALLIES] = {
	[OPENED]		= { "events opened", 20 },
	[OPENED_UNPRIVILEGED]	= { "events opened without privilege", 500 },
	[DAMAGED_REFUSED]	= { "invalid attributes refused", 1000 },
	[HARDWARE_COUNTED]	= { "hardware counts that grew", 200 },
	[SOFTWARE_COUNTED]	= { "software counts that grew", 500 },
	[MULTIPLEXED]		= { "events that both ran and waited", 1000 },
	[LED_BY_SOFTWARE]	= { "counts under a software leader", 5000 },
	[LED_BY_TRACEPOINT]	= { "counts under a tracepoint leader", 2000 },
	[CROSS_CALL_TRACED]	= { "tracepoints that fired in cross-calls", 500 },
	[HARDWARE_RAN_OUT]	= { "hardware REFRESHes that ran out", 2000 },
	[SOFTWARE_RAN_OUT]	= { "software REFRESHes that ran out", 10000 },
	[TRACEPOINT_RAN_OUT]	= { "tracepoint REFRESHes that ran out", 2000 },
	[SHORT_SAMPLES]		= { "samples with periods below 1,000", 500 },
	[THROTTLES]		= { "throttle records", 2000 },
	[LATE_INTERRUPTS]	= { "overflow interrupts delayed", 1000, EMULATOR },
	[SIGTRAPS]		= { "SIGTRAPs delivered", 1000 },
	[PRCTL_STOPS]		= { "events stopped and started by prctl", 20000 },
	[REMOVED_ON_EXEC]	= { "events removed on exec", 5000 },
	[ENABLED_ON_EXEC]	= { "events enabled on exec", 5000 },
	[SWAPS]			= { "cloned contexts swapped", 2000 },
	[RDT_COUNTED]		= { "rust_rdt counts that grew", 5000, RDT_PMU },
	[RDT_BESIDE_RESCTRL]	= { "rust_rdt counts that grew beside resctrl", 10000, RDT_PMU },
	[BANDWIDTH_TOTALS]	= { "totals of bandwidth read", 3000, RDT_PMU },
	[RESCTRL_MOUNTS]	= { "mounts and unmounts of resctrl", 3000, RDT_PMU },
	[RESCTRL_GROUPS_MADE]	= { "resctrl groups made", 3000, SPARE_RMIDS },
	[RESCTRL_GROUPS_REMOVED] = { "resctrl groups removed", 10000, SPARE_RMIDS },
	[RESCTRL_MOVES]		= { "tasks moved into resctrl groups", 3000, SPARE_RMIDS },
	[RMIDS_RETURNED]	= { "RMIDs returned to resctrl", 20000, SPARE_RMIDS,
				    "rmids_returned" },
	[MODULE_TRACED]		= { "counts of the module's tracepoint", 20000, MODULE },
	[REPLUGS]		= { "CPU replugs", 2000, TWO_CPUS },
	[LOADS_IN_HOTPLUG]	= { "loads during hotplug", 25, RELOADS },
	[UNLOADS_IN_HOTPLUG]	= { "unloads during hotplug", 25, RELOADS },
	[ROTATIONS]		= { "rotations in Rust", 1000, MODULE, "rotations" },
	[QUICK_PLACEMENTS]	= { "quick placements", 1000, FAIR_POLICY,
				    "quick_placements" },
	[FAST_SWITCHES]		= { "fast cgroup switches", 1000, MODULE,
				    "cgroup_switches_fast" },
	[INHERITED]		= { "contexts inherited in Rust", 5000, MODULE,
				    "contexts_inherited" },
	[OVERFLOWS]		= { "overflows handled in Rust", 500, MODULE,
				    "overflows_handled" },
	[SUBSCRIPTIONS]		= { "groups put on shared counters", 50, FAIR_POLICY,
				    "groups_shared" },
	[RESUMED]		= { "groups resumed at a cgroup switch", 20000, FAIR_POLICY,
				    "groups_handed_over" },
	[EVICTIONS]		= { "warm counters evicted", 1000, FAIR_POLICY,
				    "counters_evicted" },
	[SHARING_FLIPS]		= { "flips of the setting sharing", 2000, MODULE },
	[SHARED_ON_CPU]		= { "shared counts of a CPU", 5000, FAIR_POLICY },
	[SHARED_IN_CGROUP]	= { "shared counts of a cgroup", 5000, FAIR_POLICY },
	[SHARED_ON_TASK]	= { "shared counts of a task", 5000, FAIR_POLICY },
	[SHARED_PINNED]		= { "shared counts of pinned groups", 5000, FAIR_POLICY },
	[SHARED_IN_GROUP]	= { "shared counts of siblings", 5000, FAIR_POLICY },
	[MAPPED_WHILE_SHARED]	= { "events mapped while they shared", 5000, FAIR_POLICY },
	[LISTS_SET]		= { "lists written to cgroup_events", 3000, MODULE },
	[LISTS_EMPTIED]		= { "empty lists written to cgroup_events", 6000, MODULE },
	[CHARGES]		= { "charges to cgroups", 200, MODULE, "cgroup_charges" },
	[TOTALS_READ]		= { "reads of perf_event.stat", 500, MODULE, "cgroup_reads" },
	[TOTALS_GREW]		= { "totals that grew", 3000, MODULE },
	[CGROUPS_MADE]		= { "cgroups made", 2000 },
	[CGROUPS_REMOVED]	= { "cgroups removed", 2000 },
	[CHARGED_AND_REMOVED]	= { "cgroups removed with a total", 10000, MODULE },
};

void tally(struct arena *arena, enum tally what)
{
	if (!arena->uses_module || load(arena->stay) % 2)
		add(arena->tallies[what], 1);
}

void tally_module(struct arena *arena)
{
	static long stay, earlier[TALLIES];
	char *stats = module_get("stats");

	if (stay != arena->stay)
		memcpy(earlier, arena->tallies, sizeof(earlier));
	stay = arena->stay;
	for (int i = 0; i < TALLIES; i++)
		if (tallies[i].stat)
			arena->tallies[i] = earlier[i] + atol(text_field(stats, tallies[i].stat));
	free(stats);
}

static bool is_possible(struct arena *arena, enum need need)
{
	switch (need) {
	case EMULATOR:
		return arena->emulated;
	case RDT_PMU:
		return arena->uses_module && arena->has_rdt;
	case SPARE_RMIDS:
		return arena->uses_module && arena->has_spare_rmids;
	case MODULE:
		return arena->uses_module;
	case FAIR_POLICY:
		return arena->uses_module && test_mode != STOCK;
	case RELOADS:
		return arena->reloads && arena->cpus > 1;
	case TWO_CPUS:
		return arena->cpus > 1;
	default:
		return true;
	}
}

const char *tally_lacking(struct arena *arena, long operations)
{
	for (int i = 0; i < TALLIES; i++)
		if (is_possible(arena, tallies[i].need) &&
		    load(arena->tallies[i]) * tallies[i].every <
		    (tallies[i].need == RELOADS ? arena->reloads : operations))
			return tallies[i].name;
	return NULL;
}

void tally_print(struct arena *arena)
{
	for (int i = 0; i < TALLIES; i++)
		if (is_possible(arena, tallies[i].need))
			note("%9ld %s", arena->tallies[i], tallies[i].name);
}
