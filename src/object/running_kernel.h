#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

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

// /proc/kallsyms, which takes the kernel some 50 ms to format. The part for the kernel's own image
// holds until the next boot, and is cached. Names stay valid as long as this does.
class KernelSymbolList {
 public:
  ~KernelSymbolList() { stop_reading_ahead(); }

  // In a thread that takes only idle CPU time.
  void read_ahead();
  void stop_reading_ahead();
  void load_image();
  // The nearest symbols at or below `address`, and the next. None outside the image.
  std::vector<KernelSymbol> around(uint64_t address);
  // With those of modules and BPF programs, which come and go.
  std::vector<KernelSymbol> all();

 private:
  void read_to_the_end();

  UniqueFd file_ = open_regular_file("/proc/kallsyms");
  std::string text_;
  std::optional<Blob> image_;
  std::jthread reader_;
};

// Where the kernel's code starts. Nothing if we may not know.
std::optional<uint64_t> running_kernel_text_address();

}  // namespace sonde
