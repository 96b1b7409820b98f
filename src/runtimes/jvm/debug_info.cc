#include "runtimes/jvm/debug_info.h"

#include <algorithm>

#include "runtimes/jvm/compressed_reader.h"
#include "runtimes/process_memory.h"

namespace sonde::jvm {
namespace {

// The first and the last only mark the ends.
struct Point {
  int32_t code_offset;
  uint32_t scope_offset;
  std::array<int32_t, 2> unused;
};

Point point_at(const DebugInfo& info, size_t index) {
  return field_at<Point>(info.points, index * sizeof(Point));
}

size_t first_point_from(const DebugInfo& info, int64_t code_offset) {
  size_t low = 0;
  for (size_t high = info.point_count(); low < high;) {
    const size_t middle = (low + high) / 2;
    if (point_at(info, middle).code_offset < code_offset) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::vector<Scope> scopes_of_point(const DebugInfo& info, size_t index) {
  std::vector<Scope> chain;
  CompressedReader reader(info.scopes, info.java_version);
  for (uint32_t offset = point_at(info, index).scope_offset; offset != 0;) {
    reader.seek(offset);
    const uint32_t callers_offset = reader.number();
    const uint64_t method = field_at(info.metadata, 8 * (uint64_t{reader.number()} - 1));
    // It counts from -1, which is the method's entry.
    chain.push_back({method, std::max<uint32_t>(reader.number(), 1) - 1});
    if (method == 0 || callers_offset >= offset) return {};
    offset = callers_offset;
  }
  return chain;
}

}  // namespace

size_t DebugInfo::point_count() const { return points.size() / sizeof(Point); }

uint32_t DebugInfo::offset_of_next_point(uint32_t offset) const {
  return point_at(*this, first_point_from(*this, offset)).code_offset;
}

std::vector<Scope> DebugInfo::scopes_of_call(uint32_t offset) const {
  const size_t index = first_point_from(*this, offset);
  const bool is_exact = int64_t{point_at(*this, index).code_offset} == offset;
  return is_exact ? scopes_of_point(*this, index) : std::vector<Scope>();
}

// A point is at the end of the instructions that it describes.
std::vector<Scope> DebugInfo::scopes_at(uint32_t offset) const {
  return covers_all_code ? scopes_of_point(*this, first_point_from(*this, int64_t{offset} + 1))
                         : scopes_around(offset);
}

std::vector<Scope> DebugInfo::scopes_around(uint32_t offset) const {
  const size_t next = first_point_from(*this, int64_t{offset} + 1);
  std::vector<Scope> after = scopes_of_point(*this, next);
  const std::vector<Scope> before = scopes_of_point(*this, next - 1);
  auto [own, other] = std::mismatch(after.rbegin(), after.rend(), before.rbegin(), before.rend());
  if (own != after.rend() && other != before.rend() && own->method == other->method) ++own;
  after.erase(after.begin(), own.base());
  // Two safepoints on one line say nothing of the code between them.
  if (!after.empty()) after[0].bytecode_index.reset();
  return after;
}

}  // namespace sonde::jvm
