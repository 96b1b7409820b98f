#include "runtimes/jvm/code_cache.h"

#include <algorithm>

#include "runtimes/jvm/processor.h"

namespace sonde::jvm {
namespace {

bool has_tables_outside(int java_version) { return java_version >= 23; }

}  // namespace

CodeCache::Layout CodeCache::read_layout(VmStructs& structs, int java_version) {
  const bool is_new = has_tables_outside(java_version);
  Layout at{
      .heaps = structs.require("CodeCache::_heaps"),
      .array_length = structs.require("GrowableArrayBase::_len"),
      .array_data = structs.require("GrowableArray<int>::_data"),
      .heap_memory = structs.require("CodeHeap::_memory"),
      .heap_segment_map = structs.require("CodeHeap::_segmap"),
      .heap_segment_shift = structs.require("CodeHeap::_log2_segment_size"),
      .space_low = structs.require("VirtualSpace::_low"),
      .space_limit = structs.require("VirtualSpace::_high_boundary"),
      .block_used = structs.require("HeapBlock::Header::_used"),
      .block_bytes = structs.require("HeapBlock"),
      .interpreter = structs.require("AbstractInterpreter::_code"),
      .queue_buffer = structs.require("StubQueue::_stub_buffer"),
      .queue_size = structs.require("StubQueue::_buffer_limit"),
      .queue_end = structs.require("StubQueue::_queue_end"),
      .call_stub = structs.require("StubRoutines::_call_stub_return_address"),
      .name = structs.require("CodeBlob::_name"),
      .size = structs.require("CodeBlob::_size"),
      .frame_words = structs.require("CodeBlob::_frame_size"),
      .frame_complete = structs.require("CodeBlob::_frame_complete_offset"),
      .oop_maps = structs.require("CodeBlob::_oop_maps"),
      .oop_map_count = structs.require("ImmutableOopMapSet::_count"),
      .nmethod_bytes = structs.require("nmethod"),
      .method = structs.require(is_new ? "nmethod::_method" : "CompiledMethod::_method"),
      .compile_id = structs.require("nmethod::_compile_id"),
      .stubs = structs.require("nmethod::_stub_offset"),
      .original_pc = structs.require("nmethod::_orig_pc_offset"),
      .points = structs.require("nmethod::_scopes_pcs_offset"),
      .code = structs.require(is_new ? "CodeBlob::_code_offset" : "CodeBlob::_code_begin"),
      .scopes = structs.require(is_new ? "nmethod::_scopes_data_offset"
                                       : "CompiledMethod::_scopes_data_begin"),
      .points_end = structs.require(is_new ? "nmethod::_scopes_data_offset"
                                           : "nmethod::_dependencies_offset"),
      .metadata =
          structs.require(is_new ? "CodeBlob::_relocation_size" : "nmethod::_metadata_offset"),
  };
  if (!is_new) return at;
  at.immutable_data = structs.require("nmethod::_immutable_data");
  at.immutable_size = structs.require("nmethod::_immutable_data_size");
  at.mutable_data = structs.require("CodeBlob::_mutable_data");
  at.mutable_size = structs.require("CodeBlob::_mutable_data_size");
  return at;
}

CodeCache::CodeCache(VmStructs& structs, int java_version, const ProcessMemory& memory,
                     Methods& methods, SourceFrames& frames, ReadClock& clock)
    : at_(read_layout(structs, java_version)),
      java_version_(java_version),
      memory_(memory),
      methods_(methods),
      frames_(frames),
      clock_(clock) {}

bool CodeCache::find_heaps() {
  constexpr uint32_t kMostHeaps = 8;
  const uint64_t queue = memory_.read(at_.interpreter);
  const uint64_t start = memory_.read(queue + at_.queue_buffer);
  interpreter_ = {start, start + memory_.read<uint32_t>(queue + at_.queue_size)};
  call_stub_ = memory_.read(at_.call_stub);
  // Once the interpreter is complete, the room that it has not used is given to other code.
  const uint64_t unused_bytes = interpreter_.size() - memory_.read<uint32_t>(queue + at_.queue_end);
  if (start == 0 || call_stub_ == 0 || unused_bytes > kKiB) return false;
  const uint64_t array = memory_.read(at_.heaps);
  const uint32_t count = std::min(memory_.read<uint32_t>(array + at_.array_length), kMostHeaps);
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t heap = memory_.read(memory_.read(array + at_.array_data) + 8 * i);
    heaps_.push_back({{memory_.read(heap + at_.heap_memory + at_.space_low),
                       memory_.read(heap + at_.heap_memory + at_.space_limit)},
                      memory_.read(heap + at_.heap_segment_map + at_.space_low),
                      memory_.read<uint32_t>(heap + at_.heap_segment_shift) % 32});
  }
  return !heaps_.empty();
}

const CodeCache::Heap* CodeCache::heap_of(uint64_t address) const {
  const auto found =
      std::ranges::find_if(heaps_, [&](const Heap& heap) { return heap.memory.contains(address); });
  return found != heaps_.end() ? &*found : nullptr;
}

// Each segment's byte in the map says how many segments to go back, until one that starts a block.
uint64_t CodeCache::find_start_of_blob(uint64_t address) const {
  constexpr uint8_t kFreeSegment = 0xff;
  constexpr int kMostHops = 10'000;
  const Heap* heap = heap_of(address);
  if (!heap) return 0;
  uint64_t segment = (address - heap->memory.begin) >> heap->segment_shift;
  for (int hop = 0; hop < kMostHops; ++hop) {
    const auto back = memory_.read<uint8_t>(heap->segment_map + segment);
    if (back == 0) return heap->memory.begin + (segment << heap->segment_shift) + at_.block_bytes;
    if (back == kFreeSegment || back > segment) break;
    segment -= back;
  }
  return 0;
}

// Empty if the block is free.
std::string CodeCache::read_header(uint64_t start) const {
  std::string block = memory_.copy(start - at_.block_bytes, at_.block_bytes + at_.nmethod_bytes);
  return field_at<uint8_t>(block, at_.block_used) != 0 ? block.erase(0, at_.block_bytes) : "";
}

std::array<uint64_t, 4> CodeCache::identity_of(std::string_view header, bool is_method) const {
  return {field_at<uint32_t>(header, at_.size), field_at(header, at_.name),
          is_method ? field_at(header, at_.method) : 0,
          is_method ? field_at<uint32_t>(header, at_.compile_id) : 0};
}

CodeBlob* CodeCache::find_blob(uint64_t address) {
  const auto after = blobs_.upper_bound(address);
  if (after == blobs_.begin() || !std::prev(after)->second.code.contains(address)) {
    return read_blob(address);
  }
  auto& [start, known] = *std::prev(after);
  // To free code takes the JVM several safepoints, after the last one in which it was on a stack.
  constexpr int64_t kLifetimeNs = 20 * kNsPerMs;
  if (!clock_.is_stale(known.checked_ns, kLifetimeNs)) return &known;
  known.checked_ns = clock_.now_ns();
  if (identity_of(read_header(start), known.method != 0) == known.identity) return &known;
  // If nothing has taken its place, it was there when the sample was taken.
  CodeBlob* successor = read_blob(address);
  return successor ? successor : &known;
}

CodeBlob* CodeCache::read_blob(uint64_t address) {
  constexpr size_t kLongestNameBytes = 64;
  const uint64_t start = find_start_of_blob(address);
  const std::string header = start != 0 ? read_header(start) : "";
  const auto offset_at = [&](uint64_t field) { return field_at<uint32_t>(header, field); };
  const bool is_new = has_tables_outside(java_version_);
  CodeBlob blob;
  blob.code = {is_new ? start + offset_at(at_.code) : field_at(header, at_.code),
               start + offset_at(at_.size)};
  if (blob.code.begin < start || !blob.code.contains(address)) return nullptr;

  blob.frame_bytes = 8 * uint64_t(std::max(field_at<int32_t>(header, at_.frame_words), 0));
  const int32_t complete_offset = is_new ? field_at<int16_t>(header, at_.frame_complete)
                                         : field_at<int32_t>(header, at_.frame_complete);
  blob.frame_is_complete_from = blob.code.begin + std::max(complete_offset, 0);
  blob.name =
      text_before_nul(as_bytes(memory_.copy(field_at(header, at_.name), kLongestNameBytes)));
  if (blob.name.ends_with("nmethod")) {
    blob.method = field_at(header, at_.method);
    blob.stubs_start = start + offset_at(at_.stubs);
    blob.original_pc_offset = offset_at(at_.original_pc);
    blob.debug_info = read_debug_info(start, header);
    methods_.find(blob.method);  // while the process is there
  }
  blob.identity = identity_of(header, blob.method != 0);
  blob.checked_ns = clock_.now_ns();
  clock_.note_new_code();

  auto overlapped = blobs_.lower_bound(start);
  if (overlapped != blobs_.begin() && std::prev(overlapped)->second.code.end > start) --overlapped;
  blobs_.erase(overlapped, blobs_.lower_bound(blob.code.end));
  return &blobs_.emplace(start, std::move(blob)).first->second;
}

DebugInfo CodeCache::read_debug_info(uint64_t start, std::string_view blob) const {
  const auto offset_at = [&](uint64_t field) { return field_at<uint32_t>(blob, field); };
  const auto copy = [&](uint64_t begin, uint64_t end) { return memory_.copy(begin, end - begin); };
  const bool is_new = has_tables_outside(java_version_);
  const uint64_t tables = is_new ? field_at(blob, at_.immutable_data) : start;
  const uint64_t points = tables + offset_at(at_.points);
  DebugInfo info{java_version_, copy(points, tables + offset_at(at_.points_end))};
  if (info.points.empty()) return info;  // it wraps a native method
  if (is_new) {
    const uint64_t data = field_at(blob, at_.mutable_data);
    info.scopes = copy(tables + offset_at(at_.scopes), tables + offset_at(at_.immutable_size));
    info.metadata = copy(data + offset_at(at_.metadata), data + offset_at(at_.mutable_size));
  } else {
    info.scopes = copy(field_at(blob, at_.scopes), points);
    info.metadata = copy(start + offset_at(at_.metadata), field_at(blob, at_.scopes));
  }
  // Each safepoint has a map of its references, and two more points mark the ends.
  const auto safepoint_count =
      memory_.read<uint32_t>(field_at(blob, at_.oop_maps) + at_.oop_map_count);
  info.covers_all_code = info.point_count() > safepoint_count + 2;
  return info;
}

// Where only safepoints are recorded, the one that ends a loop vouches for the code in the loop.
std::vector<Scope> CodeCache::scopes_of_instruction(const CodeBlob& blob, uint32_t offset) const {
  const DebugInfo& info = blob.debug_info;
  if (info.covers_all_code) return info.scopes_at(offset);
  const uint32_t next = info.offset_of_next_point(offset);
  const uint64_t loop_bytes =
      kProcessor.bytes_of_loop_before(memory_.copy(blob.code.begin + next, kLoopEndBytes));
  const bool is_in_loop = loop_bytes != 0 && loop_bytes <= next && next - offset <= loop_bytes;
  return is_in_loop ? info.scopes_of_call(next) : info.scopes_at(offset);
}

const Site& CodeCache::site_at(CodeBlob& blob, uint64_t address, bool is_return_address) {
  const auto [entry, is_new] = blob.sites.try_emplace({address, is_return_address});
  Site& site = entry->second;
  if (!is_new) return site;
  const auto offset = static_cast<uint32_t>(address - blob.code.begin);
  std::vector<Scope> scopes;
  if (is_return_address) scopes = blob.debug_info.scopes_of_call(offset);
  site.follows_java_call = !scopes.empty();
  if (!site.follows_java_call) {
    site.code =
        memory_.copy(address - Site::kBytesBefore, Site::kBytesBefore + kProcessor.site_bytes);
    if (address >= blob.frame_is_complete_from && address < blob.stubs_start) {
      // A call without a point is the compiler's own, as to the collector, and lies out of line.
      scopes = is_return_address ? blob.debug_info.scopes_around(offset - 1)
                                 : scopes_of_instruction(blob, offset);
    }
  }
  if (scopes.empty() && blob.method != 0) scopes.push_back({blob.method});
  for (const Scope& scope : scopes) {
    const Method* method = methods_.find(scope.method);
    const uint32_t line =
        method && scope.bytecode_index ? method->line_at(*scope.bytecode_index) : 0;
    site.frames.push_back(method ? SourceFrames::stand_in(method->function, line)
                                 : frames_.label(std::string(kUnnamedCodeName)));
  }
  if (site.frames.empty()) site.frames.push_back(frames_.label(blob.name));
  return site;
}

}  // namespace sonde::jvm
