#pragma once

#include <map>

#include "runtimes/jvm/debug_info.h"
#include "runtimes/jvm/methods.h"

namespace sonde::jvm {

// One instruction of generated code, or the place that a call returns to.
struct Site {
  std::vector<RuntimeAddress> frames;  // stand-ins, innermost first; at least one
  bool follows_java_call = false;
  // The code from kBytesBefore before it. It is empty after a Java call, or if it is gone.
  static constexpr size_t kBytesBefore = 8;
  std::string code;
};

// A compiled method, or one of the JVM's stubs.
struct CodeBlob {
  Range<uint64_t> code;
  uint64_t frame_bytes = 0;  // with the return address; 0 if it has no frame of a fixed size
  uint64_t frame_is_complete_from = 0;
  // The rest is 0 or empty for a stub.
  uint64_t method = 0;
  uint64_t stubs_start = 0;  // they follow the method's body, and make no frame
  // Where a frame keeps its real instruction, once deoptimization has diverted it to a stub.
  uint64_t original_pc_offset = 0;
  DebugInfo debug_info;

  std::string name;
  std::array<uint64_t, 4> identity{};
  int64_t checked_ns = 0;
  HashMap<std::pair<uint64_t, bool>, Site> sites;
};

// Finds and remembers the code that a JVM has generated.
class CodeCache {
 public:
  CodeCache(VmStructs& structs, int java_version, const ProcessMemory& memory, Methods& methods,
            SourceFrames& frames, ReadClock& clock);

  // False until the JVM has made its interpreter.
  bool find_heaps();
  bool holds(uint64_t address) const { return heap_of(address) != nullptr; }
  bool is_in_interpreter(uint64_t address) const { return interpreter_.contains(address); }
  // Where Java code returns to, if C++ has called it.
  bool is_in_call_stub(uint64_t return_address) const { return return_address == call_stub_; }

  // Null if it cannot be read. Both results are valid until the next call of either.
  CodeBlob* find_blob(uint64_t address);
  const Site& site_at(CodeBlob& blob, uint64_t address, bool is_return_address);

 private:
  struct Heap {
    Range<uint64_t> memory;
    uint64_t segment_map = 0;
    uint32_t segment_shift = 0;
  };
  struct Layout {
    uint64_t heaps, array_length, array_data, heap_memory, heap_segment_map, heap_segment_shift;
    uint64_t space_low, space_limit, block_used, block_bytes;
    uint64_t interpreter, queue_buffer, queue_size, queue_end, call_stub;
    uint64_t name, size, frame_words, frame_complete, oop_maps, oop_map_count;
    uint64_t nmethod_bytes, method, compile_id, stubs, original_pc, points;
    // Java 23 moved a method's tables out of the code cache, and made its addresses offsets.
    uint64_t code, scopes, points_end, metadata;
    uint64_t immutable_data = 0, immutable_size = 0, mutable_data = 0, mutable_size = 0;
  };

  static Layout read_layout(VmStructs& structs, int java_version);
  const Heap* heap_of(uint64_t address) const;
  uint64_t find_start_of_blob(uint64_t address) const;
  std::string read_header(uint64_t start) const;
  std::array<uint64_t, 4> identity_of(std::string_view header, bool is_method) const;
  CodeBlob* read_blob(uint64_t address);
  std::vector<Scope> scopes_of_instruction(const CodeBlob& blob, uint32_t offset) const;
  DebugInfo read_debug_info(uint64_t start, std::string_view blob) const;

  const Layout at_;
  const int java_version_;
  const ProcessMemory& memory_;
  Methods& methods_;
  SourceFrames& frames_;
  ReadClock& clock_;
  std::vector<Heap> heaps_;
  Range<uint64_t> interpreter_{};
  uint64_t call_stub_ = 0;
  std::map<uint64_t, CodeBlob> blobs_;  // by their starts; they do not overlap
};

}  // namespace sonde::jvm
