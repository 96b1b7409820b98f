#include "analysis/call_sites.h"

#include <algorithm>

namespace sonde {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view prefix) { return text.starts_with(prefix); });
}

}  // namespace

bool is_start_up_code(std::string_view name) {
  return name == "_start" || name == "clone" || name == "clone3" || name == "start_thread" ||
         name == "kthread" ||
         starts_with_any(
             name, {"__libc_start_", "__clone", "ret_from_fork", "execute_native_thread_routine",
                    "thread_native_entry", "Thread::call_run"});
}

bool is_library_frame(const Profile& profile, const Frame& frame) {
  if (!frame.address || frame.category == Category::kKernel ||
      is_start_up_code(profile.name_of(frame.function))) {
    return true;
  }
  const std::string_view module =
      frame.module ? std::string_view(profile.modules[frame.module].name) : "";
  // In a static binary, only the names tell.
  return starts_with_any(module, {"libc.so", "libc-", "libpthread", "libstdc++", "libc++", "ld-",
                                  "libstd-", "libjvm", "[vdso]"}) ||
         starts_with_any(
             profile.name_of(frame.function),
             {"__", "_IO_", "std::", "<std::", "core::", "pthread_", "sem_", "parking_lot",
              "absl::", "usleep", "nanosleep", "clock_nanosleep", "syscall", "take_gil"}) ||
         starts_with_any(profile.strings[frame.file], {"/usr/include/", "/rustc/"});
}

CallSite find_call_site(const Profile& profile, StackId stack) {
  CallSite site;
  for (; stack; stack = profile.stacks[stack].caller) {
    const Frame& frame = profile.frame_of(stack);
    // The program's own code has no name here. Further out is only the runtime that started it.
    if (!frame.address && site.library_callee && !site.function) break;
    if (is_library_frame(profile, frame)) {
      if (!site.function && frame.address && frame.inline_depth == 0 &&
          profile.functions[frame.function].is_named &&
          !(site.library_callee && is_start_up_code(profile.name_of(frame.function)))) {
        site.library_callee = frame.function;
      }
    } else if (!site.function) {
      site = {frame.function, {},         site.library_callee,
              frame.file,     frame.line, frame.inline_depth != 0};
    } else if (frame.function != site.function) {
      site.caller = frame.function;
      break;
    }
  }
  return site;
}

}  // namespace sonde
