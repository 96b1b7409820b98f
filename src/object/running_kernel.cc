#include "object/running_kernel.h"

#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <array>

#include "base/build_id.h"
#include "base/file_cache.h"
#include "base/text.h"

namespace sonde {
namespace {

// Appends to `text`. False at the end of the file.
bool read_more(const UniqueFd& file, std::string& text) {
  std::array<uint8_t, 16 * kKiB> buffer;
  const size_t size = read_fully(file.get(), buffer).value_or(0);
  text += as_text(Bytes(buffer).first(size));
  return size != 0;
}

std::vector<KernelSymbol> parse_kernel_symbols(std::string_view lines) {
  std::vector<KernelSymbol> symbols;
  for_each_line(lines, [&](std::string_view line) {
    const std::optional<uint64_t> address = parse_integer<uint64_t>(take_until(line, ' '), 16);
    const std::string_view type = take_until(line, ' ');
    if (address && !type.empty()) symbols.push_back({*address, type[0], take_until(line, '\t')});
  });
  return symbols;
}

size_t start_of_line_at(std::string_view lines, size_t offset) {
  return lines.substr(0, offset).rfind('\n') + 1;
}

uint64_t address_in_line_at(std::string_view lines, size_t offset) {
  lines.remove_prefix(start_of_line_at(lines, offset));
  return parse_integer<uint64_t>(take_until(lines, ' '), 16).value_or(0);
}

// The offset of the first line whose address is higher. The lines are sorted.
size_t first_line_above(std::string_view lines, uint64_t address) {
  const auto is_not_above = [&](const char& letter) {
    return address_in_line_at(lines, &letter - lines.data()) <= address;
  };
  return std::ranges::partition_point(lines, is_not_above) - lines.begin();
}

std::string key_of_cached_image() {
  const std::string boot_id = read_file("/proc/sys/kernel/random/boot_id").value_or("");
  return fmt::format("kallsyms-{}-{}", running_kernel_build_id(), trim(boot_id));
}

}  // namespace

std::string running_kernel_build_id() {
  return build_id_in_notes(as_bytes(read_file("/sys/kernel/notes").value_or("")));
}

void KernelSymbolList::read_ahead() {
  if (FileCache().contains(key_of_cached_image())) return;
  reader_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested() && read_more(file_, text_)) {
    }
  });
  const sched_param no_priority{};
  pthread_setschedparam(reader_.native_handle(), SCHED_IDLE, &no_priority);
}

void KernelSymbolList::stop_reading_ahead() {
  if (!reader_.joinable()) return;
  // On a busy machine, an idle thread could keep us waiting.
  const sched_param no_priority{};
  pthread_setschedparam(reader_.native_handle(), SCHED_OTHER, &no_priority);
  reader_.request_stop();
  reader_.join();
}

void KernelSymbolList::read_to_the_end() {
  stop_reading_ahead();
  text_ += read_to_end(file_.get()).value_or("");
  file_.reset();
}

void KernelSymbolList::load_image() {
  if (!image_) image_ = FileCache().load(key_of_cached_image());
  if (image_) return;
  read_to_the_end();
  const size_t end = text_.find('\n', text_.find(" _etext\n")) + 1;
  const Bytes lines = as_bytes(text_).first(end);
  // Without the permission to see them, all addresses are 0.
  const bool has_addresses = end != 0 && address_in_line_at(text_, end - 1) != 0;
  if (has_addresses) FileCache().store(key_of_cached_image(), lines);
  image_ = Blob::copy_of(lines);
}

std::vector<KernelSymbol> KernelSymbolList::around(uint64_t address) {
  load_image();
  std::string_view lines = as_text(image_->bytes());
  lines = lines.substr(0, lines.rfind("_etext\n") + sizeof "_etext");
  const size_t next = first_line_above(lines, address);
  if (next == 0 || next == lines.size()) return {};
  const size_t first = first_line_above(lines, address_in_line_at(lines, next - 1) - 1);
  return parse_kernel_symbols(lines.substr(first, lines.find('\n', next) - first));
}

std::vector<KernelSymbol> KernelSymbolList::all() {
  read_to_the_end();
  return parse_kernel_symbols(text_);
}

std::optional<uint64_t> running_kernel_text_address() {
  const UniqueFd file = open_regular_file("/proc/kallsyms");
  for (std::string text; read_more(file, text);) {
    const size_t found = std::min(text.find(" _text\n"), text.find(" _stext\n"));
    if (found == std::string::npos) continue;
    const uint64_t address = address_in_line_at(text, found);
    return address == 0 ? std::nullopt : std::optional(address);
  }
  return std::nullopt;
}

}  // namespace sonde
