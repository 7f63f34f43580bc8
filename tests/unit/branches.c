/* The CPU's branch records, against the kernel's own structures. */
#include "harness.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "counter/branch_records.h"
#include "counter/counter.h"
#include "counter/ring.h"
#include "profile/branches.h"

TEST(a_branch_stack_is_read_as_the_kernel_lays_it_out)
{
	struct perf_branch_entry entries[] = {
		{ .from = 0x30, .to = 0x10, .predicted = 1, .cycles = 65535 },
		{ .from = 0x20, .to = 0x28, .mispred = 1 }
	};
	struct branch_stack_record record = { .origin = { 5, 6, 7 }, .count = 2 };

	assert_int_equal(sizeof(*entries), sizeof(*record.branches));
	memcpy(record.branches, entries, sizeof(entries));
	struct jump newest = branch_stack_decode(&record, 0),
		    older = branch_stack_decode(&record, 1);

	assert_true(newest.from == 0x30 && newest.to == 0x10 && !newest.mispredicted);
	assert_true(older.from == 0x20 && older.to == 0x28 && older.mispredicted && older.tid == 7);
}

TEST(branches_between_two_records_were_not_taken)
{
	struct branch all[] = { { 0x08 }, { 0x10 }, { 0x18 }, { 0x20, .kind = BRANCH_CALL },
				{ 0x28 }, { 0x30 } };
	branches_t branches = { all, ARRAY_SIZE(all) };
	size_t first;

	assert_int_equal(branches_take(&branches, 0x10, 0x20, true, &first), 2);
	assert_int_equal(first, 1);
	assert_int_equal(branches_take(&branches, 0, 0x30, false, &first), 1);
	assert_int_equal(branches_take(&branches, 0x08, 0x08, false, &first), 0);
	assert_int_equal(branches_take(&branches, 0x2c, 0x40, false, &first), 1);
	const uint64_t known[][3] = { { 1, 0, 0 }, { 0, 1, 0 }, { 0, 1, 0 },
				      { 1, 0, 1 }, { 0, 1, 0 }, { 1, 1, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		assert_memory_equal(
			((uint64_t[]){ all[i].taken, all[i].not_taken, all[i].mispredicted }),
			known[i], sizeof(*known));
}

struct faults {
	char *pages;
	uint64_t seen, lost;
};

static void take_fault(void *context, const struct perf_event_header *header)
{
	struct faults *faults = context;
	struct jump jump;

	if (!branch_trace_decode(header, &jump, &faults->lost))
		return;
	assert_true(jump.pid == (uint32_t)getpid() && jump.tid == (uint32_t)gettid() && jump.from &&
		    jump.time);
	faults->seen += jump.to == (uintptr_t)faults->pages + faults->seen * getpagesize();
}

/* Page faults come in the same layout, with the page where BTS has the destination. */
TEST(the_trace_reader_follows_a_real_ring_round_its_end)
{
	enum {
		PAGES = 2000,
		BATCH = 20
	};
	struct perf_event_attr attr = branch_trace_attr();
	size_t size = (size_t)PAGES * getpagesize();
	struct faults faults = { mmap(NULL, size, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) };
	struct ring ring;

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_PAGE_FAULTS;
	int fd = perf_open(&attr, 0, -1);

	need(fd >= 0, "counters for users");
	assert_true(ring_open(&ring, fd, 1));
	madvise(faults.pages, size, MADV_NOHUGEPAGE);
	ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	for (size_t page = 0; page < PAGES; page++) {
		faults.pages[page * getpagesize()] = 1;
		/* The second half is not read in time. */
		if (page % BATCH == BATCH - 1 && page < PAGES / 2)
			ring_read(&ring, take_fault, &faults);
	}
	assert_true(faults.seen == PAGES / 2 && !faults.lost);
	ring_read(&ring, take_fault, &faults);
	madvise(faults.pages, size, MADV_DONTNEED);
	faults.pages[0] = 1;
	ring_read(&ring, take_fault, &faults);
	assert_true(faults.lost > 0 && faults.seen + faults.lost >= PAGES);
	ring_close(&ring);
	close(fd);
}

TEST(a_wrong_path_and_a_missing_prediction_are_told)
{
	struct perf_branch_entry entries[] = {
		{ .predicted = 1, .type = 15, .spec = PERF_BR_SPEC_WRONG_PATH },
		{ .mispred = 1, .spec = PERF_BR_SPEC_CORRECT_PATH },
		{}
	};
	struct branch_stack_record record = { .count = 3 };

	memcpy(record.branches, entries, sizeof(entries));
	assert_true(branch_stack_decode(&record, 0).wrong_path);
	assert_true(!branch_stack_decode(&record, 1).wrong_path &&
		    branch_stack_decode(&record, 1).has_prediction);
	assert_false(branch_stack_decode(&record, 2).has_prediction);
}

TEST(nothing_falls_through_a_jump_that_the_kernel_takes)
{
	struct branch all[] = { { 0x00, .unseen = true }, { 0x10 }, { 0x20 } };
	size_t first;

	assert_int_equal(
		branches_take(&(branches_t){ all, ARRAY_SIZE(all) }, 0, 0x20, false, &first), 0);
	assert_true(!all[1].not_taken && all[2].taken == 1);
}
