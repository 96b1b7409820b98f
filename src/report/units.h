#pragma once

#include <string>

#include "analysis/selection.h"

// page/units.js must agree with these. tests/data/units.tsv holds both to that.

namespace sonde {

std::string format_duration(int64_t duration_ns);
std::string format_heap_time(const HeapRecording& heap, int64_t time);
// What the blocks of a HeapAmount are.
std::string_view block_noun(HeapMode mode);
std::string format_count(int64_t count);
std::string format_bytes(int64_t bytes);
// Such as "1 thread" or "2 threads".
std::string format_counted(int64_t count, std::string_view singular, std::string_view plural = {});
std::string format_weight(const Weight& weight, int64_t value);
// Never rounds to 0% or 100% what is not.
std::string format_percent(int64_t part, int64_t whole, int decimals = 0);
// Such as "db.cpp:31"; empty if `line` is 0.
std::string format_source_line(std::string_view path, uint32_t line);

}  // namespace sonde
