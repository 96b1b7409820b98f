#include "runtimes/source_frames.h"

namespace sonde {
namespace {

constexpr uint64_t kStandInBit = uint64_t{1} << 62;
constexpr uint64_t kNotCompiledBit = uint64_t{1} << 61;

}  // namespace

SourceFrames::Function SourceFrames::intern(std::string name, std::string file) {
  const auto [entry, is_new] =
      ids_.try_emplace({std::move(name), std::move(file)}, Function(functions_.size()));
  if (is_new) functions_.push_back(entry->first);
  return entry->second;
}

RuntimeAddress SourceFrames::stand_in(Function function, uint32_t line, bool is_interpreted) {
  return {kStandInBit | (is_interpreted ? kNotCompiledBit : 0) | uint64_t{function.index()} << 32 |
          line};
}

std::optional<SourceFrame> SourceFrames::find(RuntimeAddress address) const {
  const uint64_t index = ((address.value & ~kNotCompiledBit) - kStandInBit) >> 32;
  if (index >= functions_.size()) return std::nullopt;
  return SourceFrame{language_, functions_[index].first, functions_[index].second,
                     static_cast<uint32_t>(address.value), (address.value & kNotCompiledBit) != 0};
}

}  // namespace sonde
