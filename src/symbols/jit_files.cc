#include "symbols/jit_files.h"

#include <algorithm>

#include "base/byte_reader.h"
#include "base/error.h"
#include "base/hash_map.h"
#include "base/text.h"
#include "object/jitdump_format.h"

namespace sonde {
namespace {

// The jitdumps of some versions of node have garbage in place of file names.
bool is_text(std::string_view name) {
  return !name.empty() && repair_utf8(name) == name &&
         std::ranges::none_of(name, [](unsigned char byte) { return byte < ' '; });
}

// V8 adds the size of the ELF header that `perf inject` once put before the code.
constexpr uint32_t kV8LineBiasBytes = 64;

bool is_from_v8(std::string_view function_name) {
  return std::ranges::any_of(std::array{"JS:", "LazyCompile:", "Function:", "Script:", "Eval:"},
                             [&](const char* prefix) { return function_name.starts_with(prefix); });
}

class JitdumpReader {
 public:
  explicit JitdumpReader(std::vector<JitFunction>& functions) : functions_(functions) {}

  void read_record(const jitdump::RecordHeader& header, ByteReader reader) {
    if (header.clock_ns < 0) fail("the time is negative");
    if (header.type == jitdump::kCodeLoad) read_load(reader, header.clock_ns);
    if (header.type == jitdump::kCodeMove) read_move(reader, header.clock_ns);
    if (header.type == jitdump::kDebugInfo) read_lines(reader);
  }

 private:
  void read_load(ByteReader& reader, int64_t clock_ns) {
    reader.skip(16);  // the pid, the tid and a second copy of the address
    const RuntimeAddress start{reader.u64()};
    JitFunction function{{start, start + reader.u64()}, clock_ns};
    const uint64_t code_index = reader.u64();
    function.name = reader.c_string();
    if (auto lines = pending_lines_.extract(start); lines && !lines.mapped().empty()) {
      if (is_from_v8(function.name)) {
        for (JitFunction::Line& line : lines.mapped()) {
          line.offset -= std::min(line.offset, kV8LineBiasBytes);
        }
      }
      function.lines = std::make_shared<std::vector<JitFunction::Line>>(std::move(lines.mapped()));
    }
    position_by_code_index_[code_index] = functions_.size();
    functions_.push_back(std::move(function));
  }

  void read_move(ByteReader& reader, int64_t clock_ns) {
    reader.skip(24);  // the pid, the tid, a second copy of the address, and the old address
    const RuntimeAddress start{reader.u64()};
    const RuntimeAddress end = start + reader.u64();
    const auto original = position_by_code_index_.find(reader.u64());
    if (original == position_by_code_index_.end()) fail("unknown code was moved");
    JitFunction moved = functions_[original->second];
    moved.range = {start, end};
    moved.load_clock_ns = clock_ns;
    functions_.push_back(std::move(moved));
  }

  // A function's lines come before its code.
  void read_lines(ByteReader& reader) {
    const RuntimeAddress start{reader.u64()};
    std::vector<JitFunction::Line> lines;
    for (uint64_t left = reader.u64(); left > 0; --left) {
      JitFunction::Line line{static_cast<uint32_t>(reader.u64() - start.value), reader.u32()};
      reader.u32();  // a column
      line.file = reader.c_string();
      if (line.file == "\xff" && !lines.empty()) line.file = lines.back().file;
      if (!is_text(line.file)) return;  // it may hold NULs, which put the rest out of step
      lines.push_back(line);
    }
    std::ranges::stable_sort(lines, {}, &JitFunction::Line::offset);
    pending_lines_[start] = std::move(lines);
  }

  std::vector<JitFunction>& functions_;
  HashMap<uint64_t, size_t> position_by_code_index_;
  HashMap<RuntimeAddress, std::vector<JitFunction::Line>> pending_lines_;
};

}  // namespace

void read_jitdump(Bytes file, std::vector<JitFunction>& functions, Diagnostics& diagnostics) {
  QuietByteReader reader(file);
  if (reader.u32() != jitdump::kMagic) {
    if (!file.empty()) diagnostics.note("A jitdump was skipped: its header is not valid.");
    return;
  }
  reader.u32();  // the version
  reader.seek(reader.u32());
  JitdumpReader records(functions);
  // A runtime that is still running, or was killed, leaves its last record unfinished.
  while (!reader.at_end()) {
    const auto header = reader.read<jitdump::RecordHeader>();
    const Bytes body = reader.take(header.size_bytes - sizeof header);
    try {
      if (reader.ok()) records.read_record(header, ByteReader(body));
    } catch (const Error&) {
      diagnostics.count(Damage::kBadRecords);
    }
  }
}

// Each line is "START SIZE NAME", in hex.
void read_perf_map(Bytes file, std::vector<JitFunction>& functions, Diagnostics& diagnostics) {
  for_each_line(as_text(file), [&](std::string_view line) {
    const std::optional<uint64_t> start = parse_integer<uint64_t>(take_word(line), 16);
    const std::optional<uint64_t> size = parse_integer<uint64_t>(take_word(line), 16);
    if (start && size && !trim(line).empty()) {
      functions.push_back({.range = {{*start}, {*start + *size}}, .name = trim(line)});
    } else {
      diagnostics.count(Damage::kBadLines);
    }
  });
}

}  // namespace sonde
