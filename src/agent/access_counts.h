#pragma once

#include "agent/lane_writer.h"

// Counts the reads and writes of heap blocks, once code from `sonde cc` has asked for that. The
// counts lie in memory that sonde shares, so they outlive the process however it ends.

namespace sonde::agent {

// Sets up the segment of a new image, and waits until sonde has it. False if it cannot.
bool share_new_tallies(LaneWriter& lane);
// For the calling thread. 0 if there is no room.
uint32_t create_tally();
void forget_threads_tallies();

// What it takes to go on counting a block after realloc.
struct CountedBlock {
  uint32_t tally = 0;
  uint64_t size = 0;
  bool has_histogram = false;
};

void count_block(const void* block, uint64_t size, uint32_t tally);
CountedBlock stop_counting_block(const void* block);
void count_block_again(const void* block, const CountedBlock& counted);
void count_moved_block(const void* block, uint64_t size, const CountedBlock& before);

// An access is charged in full to the block that holds its first byte.
void count_read(const void* address, size_t size);
void count_write(const void* address, size_t size);

// Serves DHAT_HISTOGRAM_MEMORY.
void start_histogram(uint64_t address);

}  // namespace sonde::agent
