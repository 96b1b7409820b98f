#include "analysis/call_sites.h"

#include <algorithm>

#include "base/text.h"

namespace sonde {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view prefix) { return text.starts_with(prefix); });
}

// Programs wrap malloc under these names, and the wrapper is nobody's answer.
bool is_allocator_name(std::string_view name) {
  constexpr std::array<std::string_view, 10> kNames = {
      "malloc",         "calloc", "realloc", "reallocarray", "aligned_alloc",
      "posix_memalign", "valloc", "strdup",  "strndup",      "memalign"};
  return std::ranges::count(kNames, name.substr(name.starts_with('x') ? 1 : 0)) != 0 ||
         starts_with_any(name, {"operator new", "g_malloc", "g_realloc", "PyMem_", "_PyMem_",
                                "PyObject_Malloc", "_PyObject_Malloc", "PyObject_Realloc"});
}

// The name of a template function starts with its return type.
bool is_standard_library_name(std::string_view name) {
  return contains(name.substr(0, name.find_first_of("<(")), " std::") ||
         starts_with_any(name, {"<core::", "alloc::", "<alloc::", "hashbrown::", "<hashbrown::"});
}

// Valgrind gives files without their directories, and inlined functions without their scopes.
bool is_standard_library_file(std::string_view path) {
  return starts_with_any(path, {"/usr/include/", "/rustc/", "/rust/deps/", "stl_", "basic_string.",
                                "new_allocator.h", "alloc_traits.h", "allocator.h", "unique_ptr.h",
                                "shared_ptr", "hashtable", "vector.tcc", "char_traits.h"}) ||
         contains(path, "/include/c++/") || contains(path, "/rustlib/src/");
}

template <class IsLibrary>
CallSite find_site(const Profile& profile, StackId stack, IsLibrary is_library) {
  CallSite site;
  for (; stack; stack = profile.stacks[stack].caller) {
    const Frame& frame = profile.frame_of(stack);
    // The program's own code has no name here. Further out is only the runtime that started it.
    if (!frame.address && site.library_callee && !site.function) break;
    if (is_library(profile.stacks[stack].frame)) {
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
                                  "libstd-", "vgpreload_", "libjvm", "[vdso]"}) ||
         starts_with_any(
             profile.name_of(frame.function),
             {"__", "_IO_", "std::", "<std::", "core::", "pthread_", "sem_", "parking_lot",
              "absl::", "usleep", "nanosleep", "clock_nanosleep", "syscall", "take_gil"}) ||
         is_allocator_name(profile.name_of(frame.function)) ||
         is_standard_library_name(profile.name_of(frame.function)) ||
         is_standard_library_file(profile.strings[frame.file]);
}

CallSite find_call_site(const Profile& profile, StackId stack) {
  return find_site(profile, stack,
                   [&](FrameId frame) { return is_library_frame(profile, profile.frames[frame]); });
}

CallSiteFinder::CallSiteFinder(const Profile& profile) : profile_(profile) {
  for (const Frame& frame : profile.frames) is_library_.push_back(is_library_frame(profile, frame));
}

CallSite CallSiteFinder::find(StackId stack) const {
  return find_site(profile_, stack, [&](FrameId frame) { return is_library_[frame.index()]; });
}

}  // namespace sonde
