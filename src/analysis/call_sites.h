#pragma once

#include "model/profile.h"

namespace sonde {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes);

// Empty for no module.
std::string_view module_name(const Profile& profile, ModuleId module);

// Whether a frame belongs to the kernel, or to a language's runtime or standard library.
bool is_library_frame(const Profile& profile, const Frame& frame);
bool is_openmp_runtime(const Profile& profile, const Frame& frame);

// Whether a function only starts a program or a thread.
bool is_start_up_code(std::string_view name);

// The stack without the calls that were inlined into its innermost machine code.
StackId without_inlined_calls(const Profile& profile, StackId stack);

// Where the program itself is in a stack. Each part is none if the stack does not have it.
struct CallSite {
  FunctionId function;
  FunctionId caller;
  FunctionId library_callee;
  StringId file;
  uint32_t line = 0;
  bool is_inlined = false;
  bool is_library_start_up = false;  // `library_callee` was called by the dynamic loader
  // An inlined lambda is a bare "operator()". The function that it was inlined into may say more.
  FunctionId function_host;
  FunctionId caller_host;

  // Gives the site its name.
  FunctionId main_function() const { return function ? function : library_callee; }
};

class CallSiteFinder {
 public:
  explicit CallSiteFinder(const Profile& profile)
      : profile_(profile), is_library_(profile.frames.size()) {}
  CallSite find(StackId innermost) const;
  // The program's own functions in a stack, innermost first. A recursion counts once.
  std::vector<FunctionId> own_functions(StackId stack) const;
  // `own_functions` but the first.
  std::vector<FunctionId> callers_of_site(StackId stack) const;
  // Of its innermost frame.
  bool is_in_library(StackId stack) const;

 private:
  const Profile& profile_;
  mutable Table<FrameId, std::optional<bool>> is_library_;  // most frames are never asked about
};

}  // namespace sonde
