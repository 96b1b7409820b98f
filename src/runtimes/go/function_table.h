#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "base/bytes.h"

namespace sonde::go {

// The table that the runtime of Go 1.18 and later keeps of its own functions, `.gopclntab`. It
// survives stripping. It is not trusted: what is damaged reads as missing.
class FunctionTable {
 public:
  struct Segment {
    ElfAddress address;
    Bytes bytes;
  };
  struct Function {
    Range<ElfAddress> range;
    Bytes fields;  // from the start of its `_func`
  };
  struct Place {
    std::string_view function;
    std::string_view file;
    uint32_t line = 0;
  };
  enum class Frame : uint8_t { kPlain, kOutermost, kSwitchesStack };

  // Searches the binary's loaded segments. Nothing if they have no table that we know.
  static std::optional<FunctionTable> find_in(std::vector<Segment> segments);

  std::optional<Function> function_at(ElfAddress address) const;
  // The function, and then the calls that were inlined at the address.
  std::vector<Place> places_at(const Function& function, ElfAddress address) const;
  Frame frame_of(const Function& function) const;
  // How far the stack pointer is below its value at the function's entry.
  std::optional<uint32_t> frame_bytes_at(const Function& function, ElfAddress address) const;

 private:
  FunctionTable(std::vector<Segment> segments, Bytes table, Bytes module);

  Bytes bytes_from(uint64_t address) const;
  // The function's table at this offset maps addresses to values. -1 if it has none for this one.
  int32_t value_at(uint32_t table_offset, const Function& function, ElfAddress address) const;
  Place line_at(const Function& function, ElfAddress address) const;

  std::vector<Segment> segments_;
  bool has_start_lines_;  // from Go 1.20 on
  uint8_t instruction_bytes_;
  size_t function_count_;
  ElfAddress text_start_;
  Bytes names_, files_by_unit_, files_, value_tables_, functions_, function_data_;
};

}  // namespace sonde::go
