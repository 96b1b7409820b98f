#include "source/perf/record_decoder.h"

#include "base/text.h"

namespace sonde {
namespace {

constexpr size_t kBuildIdFieldBytes = 20;

void read_task_ids(ByteReader& reader, Event& event) {
  event.pid = reader.i32();
  event.tid = reader.i32();
}

ForkEvent read_task_pair(ByteReader& reader, Event& event) {
  ForkEvent fork;
  event.pid = reader.i32();
  fork.parent_pid = reader.i32();
  event.tid = reader.i32();
  fork.parent_tid = reader.i32();
  return fork;
}

// A larger count is damage, and would overflow the sums.
uint64_t read_lost_count(ByteReader& reader) { return std::min(reader.u64(), uint64_t{1} << 40); }

}  // namespace

bool RecordDecoder::decode(const perf_event_header& header, const RecordStamp& stamp,
                           Event& event) {
  event.time_ns = stamp.time_ns;
  event.pid = stamp.pid;
  event.tid = stamp.tid;
  event.cpu = stamp.cpu;
  ByteReader reader(stamp.body);
  const auto flag = [&](unsigned bit) { return (header.misc & bit) != 0; };
  switch (header.type) {
    case PERF_RECORD_SAMPLE:
      samples_.decode(header, stamp, event.body.emplace<SampleEvent>());
      break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      read_task_ids(reader, event);
      event.body = decode_mapping(header, reader);
      break;
    case PERF_RECORD_COMM:
      read_task_ids(reader, event);
      event.body = NameEvent{text_before_nul(reader.take_rest()), flag(PERF_RECORD_MISC_COMM_EXEC)};
      break;
    case PERF_RECORD_FORK: {
      ForkEvent fork = read_task_pair(reader, event);
      // perf makes one up for each task that is there already. Old versions do not flag it.
      fork.already_running =
          flag(PERF_RECORD_MISC_FORK_EXEC) || (stamp.time_ns == 0 && reader.u64() == 0);
      event.body = fork;
      break;
    }
    case PERF_RECORD_EXIT:
      read_task_pair(reader, event);
      event.body = ExitEvent{};
      break;
    case PERF_RECORD_READ:
      if (!stamp.layout->role.is_minor_fault_counter) return false;
      read_task_ids(reader, event);
      event.body = MinorFaultTotalEvent{reader.read<int64_t>(), true};
      break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      event.body =
          SwitchEvent{flag(PERF_RECORD_MISC_SWITCH_OUT), flag(PERF_RECORD_MISC_SWITCH_OUT_PREEMPT),
                      header.type == PERF_RECORD_SWITCH ? kUnknownTask
                                                        : static_cast<int32_t>(reader.u64() >> 32)};
      break;
    case PERF_RECORD_LOST: {
      reader.u64();  // the event's id
      const uint64_t records = read_lost_count(reader);
      lost_reported_ += records;
      event.body = LossEvent{records};
      break;
    }
    case PERF_RECORD_LOST_SAMPLES:
      // Without a time, it is a total that perf appends, and repeats what was reported above.
      if (stamp.time_ns == 0) {
        add_to_lost_total(read_lost_count(reader));
        return false;
      }
      event.body = LossEvent{read_lost_count(reader)};
      break;
    case PERF_RECORD_THROTTLE: event.body = ThrottleEvent{}; break;
    case kDeferredChainRecord: samples_.remove_deferred_chain(stamp.body); return false;
    default: return false;
  }
  return true;
}

MappingEvent RecordDecoder::decode_mapping(const perf_event_header& header, ByteReader& reader) {
  MappingEvent mapping;
  mapping.in_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
  mapping.executable = !(header.misc & PERF_RECORD_MISC_MMAP_DATA);
  mapping.range.begin = {reader.u64()};
  mapping.range.end = mapping.range.begin + std::min(reader.u64(), ~mapping.range.begin.value);
  mapping.file_offset = {reader.u64()};
  if (header.type == PERF_RECORD_MMAP2) {
    if (header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
      const auto size = static_cast<uint8_t>(reader.u32());
      build_id_ = to_hex(slice_or_empty(reader.take(kBuildIdFieldBytes), 0, size));
      mapping.build_id = build_id_;
    } else {
      reader.u64();  // the device, which overlay and btrfs file systems report differently to stat
      mapping.inode = reader.u64();
      mapping.inode_generation = reader.u64();
    }
    reader.u64();  // the protection and flags
  }
  mapping.path = text_before_nul(reader.take_rest());
  return mapping;
}

}  // namespace sonde
