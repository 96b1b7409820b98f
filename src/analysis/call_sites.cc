#include "analysis/call_sites.h"

#include <algorithm>

#include "analysis/function_names.h"
#include "analysis/runtime_code.h"
#include "base/text.h"

namespace sonde {
namespace {

// Programs wrap malloc under these names. It is the wrapper's caller that should be reported.
bool is_allocator_name(std::string_view name) {
  constexpr std::array<std::string_view, 10> kNames = {
      "malloc",         "calloc", "realloc", "reallocarray", "aligned_alloc",
      "posix_memalign", "valloc", "strdup",  "strndup",      "memalign"};
  return std::ranges::count(kNames, name.substr(name.starts_with('x') ? 1 : 0)) != 0 ||
         starts_with_any(name, {"operator new", "g_malloc", "g_realloc", "PyMem_", "_PyMem_",
                                "PyObject_Malloc", "_PyObject_Malloc", "PyObject_Realloc"});
}

bool is_in_standard_namespace(std::string_view name) {
  return starts_with_any(name, {"std::", "__gnu_cxx::", "core::", "alloc::", "hashbrown::"});
}

// In Rust's "<Type as Trait>::method", a type without a path is built in or generic.
bool is_standard_library_name(std::string_view name) {
  if (!name.starts_with('<')) return is_in_standard_namespace(without_return_type(name));
  name.remove_prefix(std::min(name.find_first_not_of("<&*[("), name.size()));
  if (name.starts_with("mut ")) name.remove_prefix(4);
  if (is_in_standard_namespace(name)) return true;
  const size_t as = name.find(" as ");
  return !contains(name.substr(0, std::min(as, name.find('>'))), "::") &&
         (as == std::string_view::npos || is_in_standard_namespace(name.substr(as + 4)));
}

// Frames that only the profiler adds: its client requests, and Valgrind's own malloc and memcpy.
bool is_profilers_frame(std::string_view name, std::string_view path) {
  return path.ends_with("sonde/dhat.h") || base_name(path).starts_with("vg_replace_") ||
         starts_with_any(name, {"iai_callgrind::client_requests::", "gungraun::client_requests::",
                                "valgrind_requests::", "crabgrind::", "dhat::", "<dhat::"});
}

// DHAT's files do not say which binary a frame with a line is in, so glibc is known by its paths.
bool is_glibc_file(std::string_view path) {
  if (path.starts_with("./")) path.remove_prefix(2);
  return contains(path, "/glibc-2.") ||
         starts_with_any(path, {"elf/.",          "csu/.",    "nptl/.",   "libio/.",  "malloc/.",
                                "stdio-common/.", "stdlib/.", "string/.", "locale/.", "intl/.",
                                "iconv/.",        "time/.",   "posix/.",  "dirent/.", "dlfcn/.",
                                "misc/.",         "nss/.",    "resolv/.", "wcsmbs/.", "io/."});
}

bool is_loader_frame(const Profile& profile, const Frame& frame) {
  return module_name(profile, frame.module).starts_with("ld-") ||
         profile.name_of(frame.function).starts_with("_dl_") ||
         base_name(profile.strings[frame.file]) == "dl-init.c";
}

FunctionId host_of(const Profile& profile, StackId stack) {
  return profile.frame_of(without_inlined_calls(profile, stack)).function;
}

// What the loader called, if the stack starts in the loader.
FunctionId started_function(const Profile& profile, StackId stack) {
  FunctionId started;
  bool is_in_loader = false;
  for (; stack; stack = profile.stacks[stack].caller) {
    const Frame& frame = profile.frame_of(stack);
    if (!frame.address || (!frame.module && !profile.functions[frame.function].is_named)) continue;
    is_in_loader = is_loader_frame(profile, frame);
    if (!is_in_loader) started = frame.function;
  }
  return is_in_loader ? started : FunctionId();
}

// Every system call comes through these, so the function after them says more.
bool is_kernel_entry(std::string_view name) {
  return starts_with_any(name, {"entry_SYSCALL", "do_syscall_64", "x64_sys_call", "el0t_64_sync",
                                "el0_svc", "do_el0_svc", "invoke_syscall"});
}

// Valgrind gives files without their directories, and inlined functions without their scopes.
bool is_standard_library_file(std::string_view path) {
  return starts_with_any(path, {"/usr/include/", "/rustc/", "/rust/deps/", "stl_", "basic_string.",
                                "new_allocator.h", "alloc_traits.h", "allocator.h", "unique_ptr.h",
                                "shared_ptr", "hashtable", "vector.tcc", "char_traits.h"}) ||
         contains(path, "/include/c++/") || contains(path, "/rustlib/src/");
}

}  // namespace

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view prefix) { return text.starts_with(prefix); });
}

std::string_view module_name(const Profile& profile, ModuleId module) {
  return module ? std::string_view(profile.modules[module].name) : "";
}

StackId without_inlined_calls(const Profile& profile, StackId stack) {
  while (profile.frame_of(stack).inline_depth != 0 && profile.stacks[stack].caller) {
    stack = profile.stacks[stack].caller;
  }
  return stack;
}

bool is_start_up_code(std::string_view name) {
  return name == "_start" || name == "clone" || public_name(name) == "clone3" ||
         name == "start_thread" || name == "kthread" || name == "(below main)" ||
         starts_with_any(
             name, {"__libc_start_", "__clone", "ret_from_fork", "execute_native_thread_routine",
                    "thread_native_entry", "Thread::call_run"});
}

bool is_openmp_runtime(const Profile& profile, const Frame& frame) {
  return starts_with_any(module_name(profile, frame.module), {"libgomp", "libomp", "libiomp"}) ||
         starts_with_any(profile.name_of(frame.function), {"gomp_", "GOMP_"});
}

bool is_library_frame(const Profile& profile, const Frame& frame) {
  if (!frame.address || frame.category == Category::kKernel) return true;
  const std::string_view name = profile.name_of(frame.function);
  const std::string_view file = profile.strings[frame.file];
  if (is_runtime_library_frame(profile, frame)) return true;
  if (language_of(profile, frame) || is_go_frame(profile, frame)) return false;
  // In a static binary, only the names tell.
  return is_start_up_code(name) || is_loader_frame(profile, frame) ||
         starts_with_any(module_name(profile, frame.module),
                         {"libc.so", "libc-", "libpthread", "libstdc++", "libc++", "libstd-",
                          "vgpreload_", "[vdso]", "ld-musl", "libtcmalloc", "libheaptrack"}) ||
         starts_with_any(name, {"__", "_IO_", "pthread_", "sem_", "parking_lot", "absl::", "usleep",
                                "nanosleep", "clock_nanosleep", "syscall", "take_gil"}) ||
         is_openmp_runtime(profile, frame) || is_allocator_name(name) ||
         is_standard_library_name(name) || is_standard_library_file(file) ||
         is_profilers_frame(name, file) || (!frame.module && is_glibc_file(file));
}

bool CallSiteFinder::is_in_library(StackId stack) const {
  std::optional<bool>& known = is_library_[profile_.stacks[stack].frame];
  if (!known) known = is_library_frame(profile_, profile_.frame_of(stack));
  return *known;
}

std::vector<FunctionId> CallSiteFinder::own_functions(StackId stack) const {
  std::vector<FunctionId> functions;
  for (; stack; stack = profile_.stacks[stack].caller) {
    const FunctionId function = profile_.frame_of(stack).function;
    if (!is_in_library(stack) && (functions.empty() || functions.back() != function)) {
      functions.push_back(function);
    }
  }
  return functions;
}

std::vector<FunctionId> CallSiteFinder::callers_of_site(StackId stack) const {
  std::vector<FunctionId> functions = own_functions(stack);
  if (!functions.empty()) functions.erase(functions.begin());
  return functions;
}

CallSite CallSiteFinder::find(StackId innermost) const {
  CallSite site;
  bool has_source_callee = false;
  for (StackId stack = innermost; stack; stack = profile_.stacks[stack].caller) {
    const Frame& frame = profile_.frame_of(stack);
    // The program's own code has no name here. Further out is only the runtime that started it.
    if (!frame.address && site.library_callee && !site.function) break;
    if (is_in_library(stack)) {
      const std::string_view name = profile_.name_of(frame.function);
      if (!site.function && frame.address && frame.inline_depth == 0 &&
          profile_.functions[frame.function].is_named &&
          !(site.library_callee && (is_start_up_code(name) || is_kernel_entry(name)))) {
        site.library_callee = frame.function;
        has_source_callee = is_source_frame(profile_, frame);
      }
    } else if (!site.function) {
      site.function = frame.function;
      site.file = frame.file;
      site.line = frame.line;
      site.is_inlined = frame.inline_depth != 0;
      site.function_host = host_of(profile_, stack);
      // The JVM has many ways into one lock, which would each get a row.
      if (language_of(profile_, frame) == Language::kJava && !has_source_callee) {
        site.library_callee = {};
      }
    } else if (frame.function != site.function) {
      site.caller = frame.function;
      site.caller_host = host_of(profile_, stack);
      break;
    }
  }
  if (site.function) return site;
  // All of Node.js runs inside one function, so the other end says more.
  for (StackId stack = innermost; stack; stack = profile_.stacks[stack].caller) {
    const Frame& frame = profile_.frame_of(stack);
    if (is_in_node(profile_, frame)) return {.library_callee = frame.function};
  }
  if (const FunctionId started = started_function(profile_, innermost)) {
    site.library_callee = started;
    site.is_library_start_up = true;
  }
  return site;
}

}  // namespace sonde
