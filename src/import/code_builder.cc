#include "import/code_builder.h"

#include <fmt/format.h>

#include "analysis/call_sites.h"
#include "base/special_paths.h"
#include "base/text.h"
#include "object/debug_id.h"

namespace sonde {
namespace {

ModuleKind kind_of_module(std::string_view path) {
  const std::string_view name = base_name(path);
  if (starts_with_any(name, {"[kernel", "[guest.kernel", "vmlinux"}) || name.ends_with(".ko") ||
      contains(name, ".ko.")) {
    return ModuleKind::kKernel;
  }
  const bool is_generated = (name.starts_with("perf-") && name.ends_with(".map")) ||
                            starts_with_any(name, {"jitted-", "[jit]", "[JIT]", "JIT"}) ||
                            std::ranges::count(kLanguageModuleNames, path) != 0;
  return is_generated ? ModuleKind::kJit : ModuleKind::kUser;
}

}  // namespace

ModuleId CodeBuilder::module(std::string_view path, std::string_view build_id) {
  if (path.empty()) return {};
  ModuleId& id = modules_[{std::string(path), std::string(build_id)}];
  if (id) return id;
  const bool is_hex = build_id.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  if (!is_hex) build_id = {};
  id = profile_.modules.add(
      {.name = path.starts_with(kKernelPath) ? "[kernel]" : repair_utf8(base_name(path)),
       .path = repair_utf8(path),
       .build_id = std::string(build_id),
       .debug_id = debug_id_from_build_id(build_id),
       .kind = kind_of_module(path)});
  return id;
}

ModuleId CodeBuilder::module_of_source(std::string_view file) {
  if (file.ends_with(".py") || file.starts_with("<frozen ")) {
    return module(module_name_of(Language::kPython));
  }
  const bool is_script = file.ends_with(".js") || file.ends_with(".mjs") ||
                         file.ends_with(".cjs") || file.ends_with(".ts") ||
                         file.starts_with("node:");
  return is_script ? module(module_name_of(Language::kJavaScript)) : ModuleId();
}

Category CodeBuilder::category_of(ModuleId module) const {
  switch (module ? profile_.modules[module].kind : ModuleKind::kUser) {
    case ModuleKind::kUser: break;
    case ModuleKind::kKernel: return Category::kKernel;
    case ModuleKind::kJit:
      return profile_.modules[module].name == module_name_of(Language::kPython) ? Category::kPython
                                                                                : Category::kJit;
  }
  return Category::kUser;
}

FrameId CodeBuilder::frame(const NamedFrame& named) {
  // JSON holds no more exactly, and the rest only says whether it is the kernel's.
  constexpr uint64_t kAddressBits = (uint64_t{1} << 48) - 1;
  const auto intern = [&](std::string_view text) {
    return profile_.strings.intern(repair_utf8(text));
  };
  const bool is_named = !named.function.empty();
  const StringId name =
      intern(is_named       ? std::string(named.function)
             : named.module ? fmt::format("??? in {}", profile_.modules[named.module].name)
                            : std::string(kUnknownCodeName));
  const StringId file = named.file.empty() ? StringId() : intern(named.file);
  const Category category = category_of(named.module);
  // The lines of a compiled function may be in several files. Two scripts may each have a `main`.
  const bool is_compiled = named.module && profile_.modules[named.module].kind != ModuleKind::kJit;
  FunctionId& function = functions_[{name, named.module, is_compiled ? StringId() : file}];
  if (!function) {
    function = profile_.functions.add(
        {name, named.module, file, is_named && !contains(named.function, "+0x")});
  }
  const uint64_t address = named.address & kAddressBits;
  FrameId& id = frames_[{function, address, file, named.line, named.inline_depth}];
  if (!id) {
    id = profile_.frames.add({.module = named.module,
                              .address = ModuleOffset{address},
                              .function = function,
                              .file = file,
                              .line = named.line,
                              .inline_depth = named.inline_depth,
                              .category = category});
  }
  return id;
}

NamedFrame CodeBuilder::describe(FrameId id) const {
  const Frame& frame = profile_.frames[id];
  const std::string_view name = profile_.name_of(frame.function);
  const bool has_name = profile_.functions[frame.function].is_named || contains(name, "+0x");
  return {has_name ? name : "",
          profile_.strings[frame.file],
          frame.line,
          frame.module,
          frame.address.value_or(ModuleOffset()).value,
          frame.inline_depth};
}

FrameId CodeBuilder::inlined_into(FrameId host, FrameId frame) {
  FrameId& id = inlined_[{host, frame}];
  if (!id) {
    NamedFrame named = describe(frame);
    if (!named.module) named.module = profile_.frames[host].module;
    named.inline_depth = std::min(profile_.frames[host].inline_depth + 1, UINT8_MAX);
    id = this->frame(named);
  }
  return id;
}

FrameId CodeBuilder::label(std::string_view text) {
  const std::string repaired = repair_utf8(text);
  FrameId& id = labels_[profile_.strings.intern(repaired)];
  if (!id) id = add_label_frame(profile_, repaired);
  return id;
}

Profile make_imported_profile() {
  Profile profile;
  profile.recording.loss_is_known = profile.recording.truncation_is_known = false;
  profile.recording.is_imported = true;
  return profile;
}

ThreadId add_only_thread(Profile& profile, std::string_view name) {
  profile.coverage.lacks_pids = profile.coverage.lacks_tids = true;
  return profile.threads.add({.process = profile.processes.add({.name = repair_utf8(name)}),
                              .name = repair_utf8(name),
                              .is_main = true});
}

std::string set_command(Profile& profile, std::string_view command) {
  if (profile.recording.name.empty()) profile.recording.name = repair_utf8(command);
  return repair_utf8(base_name(command.substr(0, command.find(' '))));
}

}  // namespace sonde
