#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "base/blob.h"
#include "base/file.h"

// The kernel that we run on, as a binary: recordings refer to it, and symbols come from it.

namespace sonde {

// In hex; empty if unknown.
std::string running_kernel_build_id();

struct KernelSymbol {
  uint64_t address = 0;
  char type = 0;
  std::string_view name;
};

// /proc/kallsyms, which takes the kernel some 50 ms to format. It is read once, and only as far as
// anyone looks. The part that holds until the next boot is cached.
class KernelSymbolList {
 public:
  ~KernelSymbolList() { stop_reading_ahead(); }

  // In a thread that takes only idle CPU time.
  void read_ahead();
  void stop_reading_ahead();
  // Until `visit` returns false. The names stay valid as long as this does.
  using Visit = std::function<bool(const KernelSymbol&)>;
  void for_each(const Visit& visit);
  // Only the code of the kernel's own image, in order. Modules and BPF programs come after that.
  void for_each_in_image(const Visit& visit);

 private:
  bool read_more();

  UniqueFd file_;
  std::deque<std::string> chunks_;  // of whole lines
  std::string partial_line_;
  std::optional<Blob> cached_image_;
  std::jthread reader_;
};

// Where the kernel's code starts. Nothing if we may not know.
std::optional<uint64_t> running_kernel_text_address();

}  // namespace sonde
