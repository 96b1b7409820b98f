#include "analysis/runtime_code.h"

#include <algorithm>

#include "analysis/call_sites.h"
#include "base/text.h"

namespace sonde {
namespace {

// The standard library and installed packages, with their extensions.
bool is_python_library(std::string_view path) {
  return path.starts_with("<frozen ") || contains(path, "/lib/python3") ||
         contains(path, "/lib64/python3");
}

// A stub has no class, and the class of a lambda only forwards to it.
bool is_java_glue(std::string_view name) {
  return !contains(name, ".") || contains(name, "$$Lambda") ||
         name.starts_with("java.lang.invoke.");
}

bool is_go_runtime(std::string_view name, std::string_view file) {
  return starts_with_any(name, {"runtime.", "runtime/internal/", "internal/"}) ||
         (file.ends_with(".s") && !contains(name, "."));
}

bool is_go_standard_library(std::string_view name) {
  constexpr std::string_view kPackages =
      " bufio bytes compress container context crypto database encoding errors fmt hash io iter "
      "log maps math net os path reflect regexp runtime slices sort strconv strings sync syscall "
      "time unicode ";
  return contains(kPackages, " " + std::string(name.substr(0, name.find_first_of("./"))) + " ");
}

}  // namespace

std::optional<Language> language_of(const Profile& profile, const Frame& frame) {
  const auto* found = std::ranges::find(kLanguageModuleNames, module_name(profile, frame.module));
  if (found == kLanguageModuleNames.end()) return std::nullopt;
  return static_cast<Language>(found - kLanguageModuleNames.begin());
}

bool has_frames_of(const Profile& profile, Language language) {
  return std::ranges::count(profile.modules, module_name_of(language), &Module::name) != 0;
}

bool is_in_node(const Profile& profile, const Frame& frame) {
  const std::string_view module = module_name(profile, frame.module);
  return is_node_binary(module) || module.starts_with("libuv.so");
}

bool is_go_frame(const Profile& profile, const Frame& frame) {
  const std::string_view file = profile.strings[frame.file];
  return file.ends_with(".go") ||
         (file.ends_with(".s") && (contains(file, "runtime/") || contains(file, "internal/")));
}

bool is_source_frame(const Profile& profile, const Frame& frame) {
  const std::string_view name = profile.name_of(frame.function);
  const std::optional<Language> language = language_of(profile, frame);
  if (language == Language::kJava) return name == kUnnamedCodeName || !is_java_glue(name);
  if (language == Language::kDotNet) return contains(name, ".") && !contains(name, "IL_STUB");
  if (language == Language::kJavaScript) return name == kUnnamedCodeName || !name.starts_with('[');
  return language ||
         (is_go_frame(profile, frame) && !is_go_runtime(name, profile.strings[frame.file]));
}

bool has_source_frames(const Profile& profile) {
  const auto is_of_language = [](const Module& module) {
    return std::ranges::count(kLanguageModuleNames, module.name) != 0;
  };
  const auto is_in_go = [&](const Function& function) {
    return profile.strings[function.file].ends_with(".go");
  };
  return std::ranges::any_of(profile.modules, is_of_language) ||
         std::ranges::any_of(profile.functions, is_in_go);
}

bool is_runtime_library_frame(const Profile& profile, const Frame& frame) {
  const std::string_view name = profile.name_of(frame.function);
  const std::string_view file = profile.strings[frame.file];
  if (const std::optional<Language> language = language_of(profile, frame)) {
    switch (*language) {
      case Language::kPython: return is_python_library(file);
      case Language::kJava:
        return is_java_glue(name) ||
               starts_with_any(name, {"java.", "javax.", "jdk.", "sun.", "kotlin.", "scala."});
      case Language::kJavaScript:
        return name.starts_with('[') || file.starts_with("node:") ||
               contains(file, "/node_modules/");
      case Language::kDotNet:
        return !is_source_frame(profile, frame) ||
               starts_with_any(name, {"System.", "Microsoft.", "Interop.", "Internal."});
    }
  }
  if (is_go_frame(profile, frame)) return is_go_runtime(name, file) || is_go_standard_library(name);
  if (is_in_node(profile, frame)) return has_frames_of(profile, Language::kJavaScript);
  const std::string_view module = module_name(profile, frame.module);
  return starts_with_any(module, {"libjvm.", "libjava.", "libjli.", "libjimage.", "libnio.",
                                  "libnet.so", "libverify.", "libcoreclr.", "libclrjit.",
                                  "libhostfxr.", "libhostpolicy.", "libSystem."}) ||
         module == "dotnet" || module == "java" ||
         (module == "libzip.so" && has_frames_of(profile, Language::kJava)) ||
         (frame.module && is_python_library(profile.modules[frame.module].path));
}

bool is_in_go_scheduler(const Profile& profile, StackId stack) {
  bool has_go = false;
  for (; stack; stack = profile.stacks[stack].caller) {
    const Frame& frame = profile.frame_of(stack);
    if (!is_go_frame(profile, frame)) continue;
    const std::string_view name = profile.name_of(frame.function);
    if (is_source_frame(profile, frame) || name == "runtime.asmcgocall") return false;
    has_go = true;
  }
  return has_go;
}

bool is_helper_thread_of_dotnet(const Profile& profile, StackId stack) {
  bool is_in_runtime = false;
  for (; stack; stack = profile.stacks[stack].caller) {
    const Frame& frame = profile.frame_of(stack);
    if (frame.category == Category::kJit || profile.name_of(frame.function) == kTruncatedName) {
      return false;
    }
    is_in_runtime |=
        starts_with_any(module_name(profile, frame.module), {"libcoreclr.", "libSystem.Native."});
  }
  return is_in_runtime;
}

}  // namespace sonde
