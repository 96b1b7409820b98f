#include "export/folded_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "model/stack_index.h"

namespace sonde {
namespace {

// Rust's array types hold the separator, as in "[u8; 4]". Readers drop blanks around a name.
std::string folded_name(std::string_view name) {
  std::string result(trim(printable(name)));
  if (result.empty()) return "[unnamed]";
  std::ranges::replace(result, ';', ':');
  return result;
}

}  // namespace

void write_folded(const Profile& profile, const Selection& selection, Inlined inlined,
                  Writer& out) {
  Table<FunctionId, std::string> names;
  for (const FunctionId id : profile.functions.ids()) names.add(folded_name(profile.name_of(id)));

  // Imported folded stacks already start with the thread's name, if they had one.
  const bool lacks_threads =
      is_folded(profile) || (profile.coverage.lacks_tids && profile.threads.size() == 1);
  std::map<std::string, int64_t> weights;
  for (const Selection::ThreadPart& part : selection.threads) {
    for (const WeightedStack& entry : part.stacks) {
      std::string line = lacks_threads ? "" : folded_name(profile.threads[part.thread].name);
      for (const FrameId id : frames_outermost_first(profile, entry.stack)) {
        const Frame& frame = profile.frames[id];
        if (frame.inline_depth == 0 || inlined == Inlined::kAsFrames) {
          line.append(line.empty() ? "" : ";").append(names[frame.function]);
        }
      }
      weights[std::move(line)] += entry.amount.weight;
    }
  }

  std::string text;
  for (const auto& [line, weight] : weights) {
    if (const std::string value = in_output_unit(selection.weight, weight); value != "0") {
      text += fmt::format("{} {}\n", line, value);
    }
    if (text.size() > 64 * kKiB) {
      out.write(text);
      text.clear();
    }
  }
  out.write(text);
}

}  // namespace sonde
