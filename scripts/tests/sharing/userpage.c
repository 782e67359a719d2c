// SPDX-License-Identifier: GPL-2.0
/* The user page of an event that was a subscriber when it was mapped. */
#include "registers.h"

/* An arm64 event that can share has no user access, and so no index. */
static void check_page(struct perf_event_mmap_page *page, int fd)
{
	uint64_t before = event_count(fd), count;
	uint32_t lock;

	do {
		lock = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
		count = page->offset;
		if (page->index) {
			int unused = 64 - page->pmc_width;

			count += (int64_t)(register_read(page->index - 1) << unused) >> unused;
		}
	} while (lock != __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE));

	CHECK_EQ(!!page->index, page->cap_user_rdpmc);
	CHECK_RANGE(count, page->index ? before : 0, event_count(fd));
}

TEST(mapped_subscriber_gets_a_true_page, SHARED_OR_NOT)
{
	struct worker worker = worker_start(NULL, 0);
	int other = event_open(user_kind(0), on_task(worker.pid, -1), -1);

	event_open(user_kind(0), on_cpu(0), -1);
	for (int is_task = 0; is_task < 2; is_task++) {
		struct ring ring;
		int fd;

		worker_spin(&worker, 10 * WORK);
		fd = event_open(user_kind(0), is_task ? SELF : on_cpu(0), -1);
		spin(WORK);
		CHECK(test_mode == UNLOADED || is_shared(fd));
		ring = ring_map(fd, 0);
		CHECK(test_mode == UNLOADED || !is_shared(fd));
		check_page(ring.page, fd);
		worker_spin(&worker, 10 * WORK);
		check_page(ring.page, fd);

		event_disable(fd);
		CHECK_EQ(ring.page->index, 0);
		CHECK_EXACT(fd, ring.page->offset);
		CHECK_NEAR(event_count(fd), is_task ? WORK : 11 * WORK, WORK / 2);
		ring_unmap(&ring);
		close(fd);
	}
	CHECK_EXACT(other, 4 * worker_cost(10 * WORK, 1));
}

TEST(mapped_parked_event_gets_a_true_page, SHARED_OR_NOT)
{
	struct tenant tenant = tenant_start("home", 0), other = tenant_start("other", 0);
	struct ring ring;
	int fds[2];

	copies_open(fds, 2, user_kind(0), tenant.cgroup);
	event_open(user_kind(0), other.cgroup, -1);
	worker_spin(&tenant.worker, WORK);
	worker_spin(&other.worker, 10 * WORK);
	ring = ring_map(fds[0], 0);
	for (int jobs = 1; jobs <= 2; jobs++) {
		CHECK_EQ(ring.page->index, 0);
		CHECK_EQ(ring.page->offset, jobs * JOB);
		CHECK_EQ(ring.page->time_running, ring.page->time_enabled);
		worker_spin(&tenant.worker, WORK);
	}
	CHECK_ALL_EXACT(fds, 3 * JOB);
}
