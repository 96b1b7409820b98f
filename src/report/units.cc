#include "report/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"

namespace sonde {

std::string format_duration(int64_t duration_ns) {
  const auto ns = static_cast<double>(duration_ns);
  const double size = std::abs(ns);
  if (size >= 999.5e6) {
    return fmt::format("{:.{}f} s", ns / 1e9, size >= 99.95e9 ? 0 : size >= 9.995e9 ? 1 : 2);
  }
  if (size >= 9.95e6 || duration_ns == 0) return fmt::format("{:.0f} ms", ns / 1e6);
  if (size >= 999.5e3) return fmt::format("{:.1f} ms", ns / 1e6);
  if (size >= 1e3) return fmt::format("{:.{}f} µs", ns / 1e3, size >= 9950 ? 0 : 1);
  return fmt::format("{} ns", duration_ns);
}

std::string format_heap_time(const HeapRecording& heap, int64_t time) {
  if (heap.time_unit != "ns") return fmt::format("{} {}", format_count(time), heap.time_unit);
  return time == 0 ? "0 ns" : format_duration(time);
}

std::string_view block_noun(HeapMode mode) {
  return mode == HeapMode::kHeap ? "block" : mode == HeapMode::kCopy ? "call" : "event";
}

std::string format_count(int64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); count > 0 && end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string format_fraction(double count) {
  return count < 999.95 ? fmt::format("{:.4g}", count) : format_count(std::llround(count));
}

std::string format_bytes(int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 9995e6) return fmt::format("{:.1f} GB", size / 1e9);
  if (size >= 950e3) return fmt::format("{:.{}f} MB", size / 1e6, size >= 9.95e6 ? 0 : 1);
  if (size >= 1e3) return fmt::format("{:.{}f} kB", size / 1e3, size >= 9950 ? 0 : 1);
  return fmt::format("{} B", bytes);
}

std::string format_counted(int64_t count, std::string_view singular, std::string_view plural) {
  if (count != 1 && !plural.empty()) return fmt::format("{} {}", format_count(count), plural);
  return fmt::format("{} {}{}", format_count(count), singular, count == 1 ? "" : "s");
}

std::string format_weight(const Weight& weight, int64_t value) {
  if (weight.unit() == Unit::kBytes) return format_bytes(value);
  if (weight.unit() == Unit::kMillionths) {
    return format_fraction(static_cast<double>(value) / kMillion);
  }
  return weight.is_time() || weight.is_clock ? format_duration(value) : format_count(value);
}

std::string format_percent(int64_t part, int64_t whole, int decimals) {
  const double percent =
      whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  const double step = std::pow(10, -decimals);
  if (part > 0 && percent < step / 2) return fmt::format("<{:.{}f}%", step, decimals);
  if (part < whole && percent >= 100 - step / 2) {
    return fmt::format(">{:.{}f}%", 100 - step, decimals);
  }
  return fmt::format("{:.{}f}%", percent, decimals);
}

std::string draw_bars(std::span<const double> values, double top) {
  constexpr std::array kBars = {"_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string bars;
  for (const double value : values) {
    bars += kBars[std::lround(std::clamp(value / top, 0.0, 1.0) * 8)];
  }
  return bars;
}

std::string format_id(std::optional<int32_t> id) { return id ? std::to_string(*id) : ""; }

std::string format_source_line(std::string_view path, uint32_t line) {
  return line == 0 ? "" : fmt::format("{}:{}", base_name(path), line);
}

}  // namespace sonde
