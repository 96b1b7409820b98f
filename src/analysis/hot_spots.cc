#include "analysis/hot_spots.h"

#include <algorithm>
#include <map>

#include "analysis/call_sites.h"
#include "analysis/function_names.h"
#include "analysis/rows.h"
#include "analysis/runtime_code.h"

namespace sonde {
namespace {

struct SpotTallies {
  int64_t weight = 0;
  std::map<std::pair<StringId, uint32_t>, int64_t> lines;
  std::map<FunctionId, int64_t> inlined_callees;
  std::map<FunctionId, int64_t> callers;
};

// The program's innermost function among the inlined calls that end the stack, closures aside.
FunctionId own_inlined_function(const Profile& profile, StackId stack) {
  for (; stack && profile.frame_of(stack).inline_depth != 0; stack = profile.stacks[stack].caller) {
    const Frame& frame = profile.frame_of(stack);
    if (!is_library_frame(profile, frame) && !is_closure_name(profile.name_of(frame.function))) {
      return frame.function;
    }
  }
  return {};
}

// What a function has its language's runtime and the kernel do for it is its own time.
StackId without_runtime_internals(const Profile& profile, StackId stack) {
  for (StackId at = stack; at; at = profile.stacks[at].caller) {
    const Frame& frame = profile.frame_of(at);
    if (is_source_frame(profile, frame)) return at;
    const bool is_system_library =
        frame.module && starts_with_any(profile.modules[frame.module].path, {"/usr/lib", "/lib"});
    if (!is_system_library && !is_library_frame(profile, frame)) break;
  }
  return stack;
}

FunctionId telling_caller(const Profile& profile, StackId stack) {
  const Frame& callee = profile.frame_of(stack);
  const bool is_source = is_source_frame(profile, callee);
  FunctionId library_caller;
  for (StackId at = profile.stacks[stack].caller; at; at = profile.stacks[at].caller) {
    const Frame& frame = profile.frame_of(at);
    if (frame.function == callee.function) continue;
    // Their libraries call each other a lot, and it is the program's own call that tells.
    if (is_source && is_library_frame(profile, frame)) {
      if (!library_caller && is_source_frame(profile, frame)) library_caller = frame.function;
    } else if (frame.inline_depth == 0 && frame.category != Category::kKernel) {
      const bool is_telling = frame.address && !is_start_up_code(profile.name_of(frame.function));
      return is_telling ? frame.function : FunctionId();
    }
  }
  return is_library_frame(profile, callee) ? library_caller : FunctionId();
}

}  // namespace

std::vector<HotSpot> find_hot_spots(const Profile& profile, const Selection& selection,
                                    size_t limit) {
  using Key = std::pair<FunctionId, FunctionId>;  // a function, and its `own_inlined_function`
  const auto key_of = [&](StackId stack) {
    return Key(profile.frame_of(without_inlined_calls(profile, stack)).function,
               own_inlined_function(profile, stack));
  };
  const bool has_runtime = has_source_frames(profile);
  const auto for_each_stack = [&](auto visit) {
    selection.for_each_stack([&](StackId stack, const Amount& amount) {
      if (stack) visit(has_runtime ? without_runtime_internals(profile, stack) : stack, amount);
    });
  };
  HashMap<Key, int64_t> parts;
  HashMap<FunctionId, int64_t> wholes;
  for_each_stack([&](StackId stack, const Amount& amount) {
    const Key key = key_of(stack);
    parts[key] += amount.weight;
    wholes[key.first] += amount.weight;
  });

  std::map<Key, SpotTallies> tallies;
  for_each_stack([&](StackId stack, const Amount& amount) {
    Key key = key_of(stack);
    if (parts[key] < wholes[key.first] / 5) key.second = {};
    const StackId physical = without_inlined_calls(profile, stack);
    const Frame& frame = profile.frame_of(physical);
    SpotTallies& spot = tallies[key];
    spot.weight += amount.weight;
    if (frame.line != 0) spot.lines[{frame.file, frame.line}] += amount.weight;
    if (physical != stack) spot.inlined_callees[profile.frame_of(stack).function] += amount.weight;
    spot.callers[telling_caller(profile, physical)] += amount.weight;
  });

  std::vector<HotSpot> spots;
  for (auto& [key, spot] : tallies) {
    auto [function, inlined] = key;
    const int64_t nearly_all = spot.weight - spot.weight / 50 - 1;
    if (!inlined) inlined = heaviest_above(spot.inlined_callees, nearly_all).value_or(FunctionId());
    const auto [file, line] = heaviest_above(spot.lines, 0).value_or(std::pair(StringId(), 0U));
    const FunctionId caller = heaviest_above(spot.callers, spot.weight / 2).value_or(FunctionId());
    spots.push_back({function, spot.weight, file, line, inlined, caller, spot.callers[caller]});
  }
  std::ranges::stable_sort(spots, std::greater(), &HotSpot::weight);
  spots.resize(std::min(spots.size(), limit));
  return spots;
}

std::vector<ModuleShare> share_by_module(const Profile& profile, const Selection& selection) {
  std::vector<ModuleShare> shares(profile.modules.size() + 1);
  const auto share_of = [&](const Frame& frame) -> ModuleShare& {
    return frame.module ? shares[frame.module.index()] : shares.back();
  };
  std::vector<bool> was_seen(profile.stacks.size());
  selection.for_each_stack([&](StackId stack, const Amount& amount) {
    if (!stack) return;
    const Frame& frame = profile.frame_of(without_inlined_calls(profile, stack));
    share_of(frame).weight += amount.weight;
    if (!profile.functions[frame.function].is_named) {
      share_of(frame).unnamed_weight += amount.weight;
    }
    for (StackId at = stack; at && !was_seen[at.index()]; at = profile.stacks[at].caller) {
      was_seen[at.index()] = true;
      share_of(profile.frame_of(at)).is_on_a_stack = true;
    }
  });
  for (const ModuleId id : profile.modules.ids()) shares[id.index()].module = id;
  std::erase_if(shares, [](const ModuleShare& share) { return !share.is_on_a_stack; });
  std::ranges::stable_sort(shares, std::greater(), &ModuleShare::weight);
  return shares;
}

}  // namespace sonde
