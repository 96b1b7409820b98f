#include "passes/frame_removal.h"

#include <algorithm>

#include "analysis/call_sites.h"
#include "analysis/function_names.h"
#include "model/stack_index.h"

namespace sonde {
namespace {

bool is_helper(std::string_view name) {
  return starts_with_any(name, {"__syscall_cancel", "__internal_syscall_cancel", "__syscall_cp"}) ||
         name == "__cp_begin" || name == "__cp_end" || name == "sccp";
}

// These call nothing else, so what has no name inside them is such a helper.
bool is_bare_system_call(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"read",     "write",     "readv",      "writev",      "pread",          "pwrite",  "pread64",
       "pwrite64", "recv",      "send",       "recvfrom",    "sendto",         "recvmsg", "sendmsg",
       "open",     "open64",    "openat",     "openat64",    "close",          "poll",    "ppoll",
       "select",   "pselect",   "epoll_wait", "epoll_pwait", "accept",         "accept4", "connect",
       "fsync",    "fdatasync", "wait4",      "waitid",      "clock_nanosleep"});
  name = public_name(name);
  return std::ranges::count(kNames, name.substr(name.starts_with("__") ? 2 : 0)) != 0;
}

bool is_unnamed_in_libc(const Profile& profile, const Frame& frame) {
  return frame.module && !profile.functions[frame.function].is_named &&
         profile.modules[frame.module].name.starts_with("libc.so");
}

}  // namespace

void elide_deep_stacks(Profile& profile) {
  constexpr uint32_t kMostWholeFrames = 2048;
  constexpr uint32_t kFramesAtEachEnd = 256;
  if (profile.stacks.size() <= kMostWholeFrames) return;
  struct Place {
    uint32_t depth = 0;
    StackId outer_end;
  };
  Table<StackId, Place> places;
  for (const StackId id : profile.stacks.ids()) {
    const StackId caller = profile.stacks[id].caller;
    const Place outer = caller ? places[caller] : Place();
    places.add({outer.depth + 1, outer.depth < kFramesAtEachEnd ? id : outer.outer_end});
  }

  StackIndex index(profile.stacks);
  FrameId label;
  HashMap<StackId, StackId> shortened;
  for_each_stack_reference(profile, [&](StackId& stack) {
    if (!stack || places[stack].depth <= kMostWholeFrames) return;
    StackId& replacement = shortened[stack];
    if (!replacement) {
      if (!label) label = add_label_frame(profile, kElidedName);
      std::vector<FrameId> inner(kFramesAtEachEnd);
      StackId at = stack;
      for (size_t i = inner.size(); i-- > 0; at = profile.stacks[at].caller) {
        inner[i] = profile.stacks[at].frame;
      }
      replacement = index.intern(index.intern(places[stack].outer_end, label), inner);
    }
    stack = replacement;
  });
}

void remove_system_call_helpers(Profile& profile) {
  const auto is_removable = [&](StackId caller, FrameId id) {
    const Frame& frame = profile.frames[id];
    if (!caller || !profile.frame_of(caller).address) return false;
    return is_helper(profile.name_of(frame.function)) ||
           (is_unnamed_in_libc(profile, frame) && profile.frame_of(caller).module == frame.module &&
            is_bare_system_call(profile.name_of(profile.frame_of(caller).function)));
  };
  const auto has_removable = [&](const StackNode& node) {
    return is_removable(node.caller, node.frame);
  };
  if (std::ranges::none_of(profile.stacks, has_removable)) return;
  rewrite_stacks(profile, [&](StackIndex& index, StackId caller, FrameId frame) {
    return is_removable(caller, frame) ? caller : index.intern(caller, frame);
  });
}

}  // namespace sonde
