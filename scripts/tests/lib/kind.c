// SPDX-License-Identifier: GPL-2.0
/* Events that are unlike to the driver, and that our QEMU all counts as instructions. */
#include "test.h"

static int unused_kind;

static uint64_t config_of(int kind)
{
#ifdef __aarch64__
	return 0x100 + kind;
#else
	/* Intel's driver has constraints for the unit masks 0 and 1. */
	const int masks = 250, first_mask = 2;

	return 0xc0 | (first_mask + kind % masks) << 8 | kind / masks << 24;
#endif
}

struct perf_event_attr of_kind(struct perf_event_attr attr, int kind)
{
	kind %= EVENT_KINDS;
	if (kind == unused_kind)
		unused_kind = (kind + 1) % EVENT_KINDS;
	/* It stays with any PMU that it names. */
	if (attr.type == PERF_TYPE_HARDWARE && attr.config >> PERF_PMU_TYPE_SHIFT)
		attr.type = attr.config >> PERF_PMU_TYPE_SHIFT;
	else if (!is_raw(attr))
		attr.type = PERF_TYPE_RAW;
	attr.config = config_of(kind);
	return attr;
}

struct perf_event_attr unlike(struct perf_event_attr attr)
{
	return of_kind(attr, unused_kind);
}

struct perf_event_attr next_kind(struct perf_event_attr attr)
{
	for (int kind = 0; is_raw(attr) && kind < EVENT_KINDS; kind++)
		if (attr.config == config_of(kind))
			return of_kind(attr, kind + 1);
	return attr;
}
