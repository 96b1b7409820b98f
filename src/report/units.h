#pragma once

#include <string>

#include "analysis/selection.h"

// page/units.js must format alike. Both are tested with tests/data/units.tsv.

namespace sonde {

std::string format_duration(int64_t duration_ns);
std::string format_heap_time(const HeapRecording& heap, int64_t time);
// The word for `HeapAmount::blocks`.
std::string_view block_noun(HeapMode mode);
std::string format_count(int64_t count);
// Four digits, or the whole number if that has more.
std::string format_fraction(double count);
std::string format_bytes(int64_t bytes);
// Such as "1 thread" or "2 threads".
std::string format_counted(int64_t count, std::string_view singular, std::string_view plural = {});
std::string format_weight(const Weight& weight, int64_t value);
// Gives 0% or 100% only if that is exact.
std::string format_percent(int64_t part, int64_t whole, int decimals = 0);
// A character for each value, which is at its highest for `top`.
std::string draw_bars(std::span<const double> values, double top = 1);
// Empty for none.
std::string format_id(std::optional<int32_t> id);
// Such as "db.cpp:31"; empty if `line` is 0.
std::string format_source_line(std::string_view path, uint32_t line);

}  // namespace sonde
