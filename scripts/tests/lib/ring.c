// SPDX-License-Identifier: GPL-2.0
/* The consumer's side of an event's ring buffer. */
#include <sys/mman.h>

#include "test.h"

struct ring ring_map(int fd, int pages)
{
	struct ring ring = { .length = (size_t)(pages + 1) * getpagesize() };

	ring.page = mmap(NULL, ring.length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring.page == MAP_FAILED)
		FAIL("mapping %d pages of descriptor %d: %m", pages, fd);
	return ring;
}

void ring_unmap(struct ring *ring)
{
	SYS(munmap(ring->page, ring->length));
	free(ring->record);
	*ring = (struct ring){};
}

struct perf_event_header *ring_next(struct ring *ring)
{
	struct perf_event_mmap_page *page = ring->page;
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	char *data = (char *)page + page->data_offset;
	size_t start, size, before_wrap;

	if (head == page->data_tail)
		return NULL;

	/* Records are 8-byte aligned, so a header never wraps. */
	start = page->data_tail % page->data_size;
	size = ((struct perf_event_header *)(data + start))->size;
	CHECK_RANGE(size, sizeof(struct perf_event_header), head - page->data_tail);
	before_wrap = size < page->data_size - start ? size : page->data_size - start;

	free(ring->record);
	ring->record = malloc(size);
	memcpy(mempcpy(ring->record, data + start, before_wrap), data, size - before_wrap);
	__atomic_store_n(&page->data_tail, page->data_tail + size, __ATOMIC_RELEASE);
	return ring->record;
}

long ring_count(struct ring *ring, unsigned int type)
{
	struct perf_event_header *record;
	long count = 0;

	while ((record = ring_next(ring)))
		if (record->type == type)
			count++;
	return count;
}
