#include "base/running_kernel.h"

#include <array>

#include "base/build_id.h"
#include "base/file.h"
#include "base/text.h"

namespace sonde {

std::string running_kernel_build_id() {
  return build_id_in_notes(as_bytes(read_file("/sys/kernel/notes").value_or("")));
}

void for_each_kernel_symbol(const std::function<bool(const KernelSymbol&)>& visit) {
  const UniqueFd file = open_regular_file("/proc/kallsyms");
  std::string pending;
  std::array<uint8_t, 16 * kKiB> chunk;
  while (const size_t size = file ? read_fully(file.get(), chunk).value_or(0) : 0) {
    pending += as_text(Bytes(chunk).first(size));
    const size_t whole_size = pending.rfind('\n') + 1;
    for (std::string_view lines(pending.data(), whole_size); !lines.empty();) {
      std::string_view line = take_until(lines, '\n');
      const std::optional<uint64_t> address = parse_integer<uint64_t>(take_word(line), 16);
      const std::string_view type = take_word(line);
      if (address && !type.empty() && !visit({*address, type[0], take_word(line)})) return;
    }
    pending.erase(0, whole_size);
  }
}

std::optional<uint64_t> running_kernel_text_address() {
  uint64_t address = 0;
  for_each_kernel_symbol([&](const KernelSymbol& symbol) {
    if (symbol.name != "_text" && symbol.name != "_stext") return true;
    address = symbol.address;
    return false;
  });
  return address == 0 ? std::nullopt : std::optional(address);
}

}  // namespace sonde
