#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "base/heap_mode.h"
#include "event/heap_events.h"

// The memory that sonde shares with every process of a recording. It is in System V segments,
// because those need no descriptor and no path, which a program could close or hide, and because
// the kernel removes them after their last user. Only the pages that are touched exist.

namespace sonde {

// In the environment, followed by the id of the segment of the Channel.
inline constexpr std::string_view kChannelSetting = "SONDE_HEAP_CHANNEL=";
// Changes with this file, since the agent and sonde could be of different releases.
inline constexpr uint64_t kChannelMagic = 0x05'6c'6e'61'68'63'64'73;

inline constexpr size_t kCacheLineBytes = 64;
inline constexpr size_t kLaneSlots = 16384;
inline constexpr size_t kLaneBytes = kLaneSlots * sizeof(HeapOperation);

// A bank is a segment that holds the slots of some lanes. A process maps only its own lanes, but
// attaching takes room for a whole bank for a moment. So it uses the largest that fits at its
// start.
struct BankLayout {
  uint32_t first_lane;
  uint32_t lane_count;

  constexpr size_t size_bytes() const { return lane_count * kLaneBytes; }
};
inline constexpr std::array<BankLayout, 5> kBanks = {
    {{0, 1024}, {1024, 192}, {1216, 48}, {1264, 12}, {1276, 4}}};
inline constexpr size_t kLaneCount = kBanks.back().first_lane + kBanks.back().lane_count;

struct Bank {
  int32_t segment_id;
  uint32_t usable_lanes;  // as many as sonde has room to map; 0 if there is no segment
  std::atomic<uint32_t> lanes_ever_used;
};

// Why less was counted in a process.
enum class Shortage : uint8_t {
  kLanes,       // counting stopped
  kMemory,      // counting stopped
  kTurns,       // counting stopped: the recorders that threads share did not come free
  kStackDepth,  // deep stacks were cut
  kAccesses,    // some sites have no access counts
};
inline constexpr size_t kShortageCount = 5;

// A ring with one writer and one reader. Positions count slots, and never wrap.
struct LaneHeader {
  alignas(kCacheLineBytes) std::atomic<uint32_t> image;  // its owner; 0 if it is free
  std::atomic<uint32_t> writer_is_waiting;               // a futex
  std::atomic<bool> is_spare;  // its owner has unmapped it, and may claim it again
  std::atomic<uint64_t> read_position;
  alignas(kCacheLineBytes) std::atomic<uint64_t> write_position;
};

struct Channel {
  uint64_t magic;
  HeapMode mode;
  bool reads_interpreters;
  bool ticks_are_cycles;      // else they are nanoseconds of CLOCK_MONOTONIC
  uint64_t allowance_bytes;   // for the agent in a process that has a memory limit
  uint64_t sample_bytes;      // the mean distance of samples; 0 for every block
  uint64_t most_tally_bytes;  // in a segment that sonde has room to attach
  std::atomic<bool> is_closed;
  std::atomic<uint32_t> image_count;  // an image lasts from a fork or an exec to the next exec
  std::array<Bank, kBanks.size()> banks;
  std::array<std::atomic<uint32_t>, kShortageCount> images_short_of;
  alignas(kCacheLineBytes) std::atomic<uint32_t> reader_is_asleep;  // a futex
  // sonde holds this robust lock, so the kernel tells a waiting writer if sonde was killed.
  pthread_mutex_t reader_lock;
  // Files that some process has searched for client requests in vain, by a hash of their build id.
  alignas(kCacheLineBytes) std::array<std::atomic<uint64_t>, 1024> files_without_requests;
  std::array<LaneHeader, kLaneCount> lanes;
};

// An operation of the kind kMessage has one of these as `stack`. Its `size` bytes of text follow
// in the next slots, after the struct that is named here. `address` is a number.
enum class Message : uint32_t {
  kImage,             // ImageMessage; the arguments, each ended by a NUL
  kThread,            // the tid; its name
  kThreadExit,        // its name
  kExit,              // ExitMessage
  kCode,              // CodeMessage; the path, which is empty for generated code
  kWillExec,          // the path, or a name to look up in PATH
  kTallies,           // the id of the segment that holds the image's tallies; TalliesMessage
  kLoaded,            // whether it is built to count accesses; the path of a library
  kRequestRefused,    // a Refusal
  kSanitizer,         // a Sanitizer, because of which nothing is counted; the program's path
  kUnreached,         // an Unreached
  kInterpretedFrame,  // what stands for its instruction; its entry, as runtimes/frame_list.h has it
};
inline constexpr size_t kLongestMessageBytes = 8192;

struct ImageMessage {
  int32_t pid;
  int32_t parent_pid;
  uint64_t pid_namespace;  // its inode; 0 if it is sonde's, or unknown
  uint8_t is_forked;
  std::array<char, 16> name;
};

struct ExitMessage {
  int64_t resident_bytes;
  int64_t file_bytes;
};

struct CodeMessage {
  uint64_t start;
  uint64_t end;
  uint64_t file_offset;
  std::array<uint8_t, 32> build_id;
  uint32_t build_id_bytes;
};

struct TalliesMessage {
  uint64_t segment_bytes;
};

enum class Sanitizer : uint8_t { kAddress, kLeak, kThread, kMemory, kUnnamed };

// What runs without the agent's hooks.
enum class Unreached : uint8_t { kPlugIns, kShellCommand };

// Why a client request came to nothing.
enum class Refusal : uint8_t { kNoAccessCounts, kNoSuchBlock, kTooLarge, kOtherSize, kUnpatchable };

// A program that counts its accesses has a segment of its own: an array of 64-bit words.
// It holds tallies and histograms, which are named by the index of their first word.
struct TallySegment {
  std::atomic<uint64_t> used_words;
  std::atomic<uint32_t> newest_tally;
};
inline constexpr uint64_t kLargestTallySegmentBytes = uint64_t{1} << 32;
inline constexpr uint64_t kLargestAutomaticHistogramBytes = 1024;
inline constexpr uint64_t kLargestHistogramBytes = 1 << 20;

// One thread's accesses to the blocks of one stack. No other thread adds to it.
struct Tally {
  uint64_t read_bytes;
  uint64_t written_bytes;
  uint32_t thread;
  // By how much each byte's count exceeds that of the byte before, so that an access of any width
  // changes two words. 0 until there is an access.
  uint32_t histogram;
  uint32_t histogram_bytes;  // 0 for no histogram
  uint32_t origin;           // the tally of the allocating thread, which may be this one
  uint32_t older_tally;
  uint32_t histogram_requests;
  bool has_blocks;
  bool has_mixed_sizes;  // which makes an automatic histogram meaningless
  bool is_incomplete;    // for lack of memory, which makes all its counts meaningless
};

}  // namespace sonde
