#include "passes/system_call_frames.h"

#include <algorithm>

#include "analysis/function_names.h"
#include "model/stack_index.h"

namespace sonde {
namespace {

bool is_helper(std::string_view name) {
  return name.starts_with("__syscall_cancel") || name.starts_with("__internal_syscall_cancel") ||
         name.starts_with("__syscall_cp") || name == "__cp_begin" || name == "__cp_end" ||
         name == "sccp";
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
