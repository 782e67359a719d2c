// SPDX-License-Identifier: GPL-2.0
/* What the cases of this suite have in common. */
#include "model.h"
#include "sharing.h"

struct tenant tenant_start(const char *name, int cpu)
{
	struct tenant tenant = { .path = cgroup_make("%s", name) };

	tenant.worker = worker_start(tenant.path, cpu);
	tenant.cgroup = in_cgroup(tenant.path, cpu);
	tenant.task = on_task(tenant.worker.pid, -1);
	return tenant;
}

struct perf_event_attr user_kind(int kind)
{
	return of_kind(user_instructions(), kind);
}

struct perf_event_attr sampling(struct perf_event_attr attr, long period)
{
	attr.sample_period = period;
	return attr;
}

void copies_open(int *fds, int count, struct perf_event_attr attr, struct target target)
{
	for (int i = 0; i < count; i++)
		fds[i] = event_open(attr, target, -1);
}

void check_exact_at(struct site site, const int *fds, int count, uint64_t value)
{
	for (int i = 0; i < count; i++) {
		struct reading got = event_read(fds[i]);

		if (got.value != value || got.running != got.enabled)
			fail_at(site, "event %d of %d counted %lu for %lu, and ran %lu of %lu ns",
				i, count, got.value, value, got.running, got.enabled);
	}
}

char *info_field(int fd, const char *key)
{
	return text_field(file_read(format("/proc/self/fdinfo/%d", fd)),
			  format("rust_perf.%s:", key));
}

bool is_shared(int fd)
{
	char *answer = info_field(fd, "shared");

	if (!strcmp(answer, "yes"))
		return true;
	CHECK_STR(answer, "no");
	return false;
}

void fall_back(void)
{
	file_write(MODULE_DEBUGFS "/fail", "event_add");
	close(event_open(disabled(user_instructions()), on_cpu(0), -1));
	sleep_ns(100 * MS);
	CHECK_HAS(module_get("state"), "failed: ");
}

uint64_t interrupts_while_idle(int cpu)
{
	uint64_t interrupts;

	pin_to_cpu(cpu);
	interrupts = model_pmu_interrupts();
	sleep_ns(5 * SECOND);
	interrupts = model_pmu_interrupts() - interrupts;
	pin_to_cpu(0);
	return interrupts;
}
