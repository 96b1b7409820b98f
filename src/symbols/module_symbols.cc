#include "symbols/module_symbols.h"

#include "base/build_id.h"
#include "base/special_paths.h"
#include "object/running_kernel.h"
#include "symbols/breakpad_source.h"
#include "symbols/elf_source.h"
#include "symbols/kernel_source.h"

namespace sonde {
namespace {

bool has_dwarf(const SharedObject& file) { return file && file->has_debug_info(); }

ModuleSymbols open_kernel_symbols(const Module& module, const FileFinder& finder,
                                  ModuleOffset highest) {
  const std::string running = running_kernel_build_id();
  if (module.path != kKernelPath || !same_build_id(module.build_id, running)) {
    return {.problem = "it is not the kernel that runs here"};
  }
  return {.source = open_kernel_source(finder.kernel_symbols(), highest),
          .problem = "kernel.kptr_restrict hides its addresses from this user"};
}

WantedBinary wanted_for(const Module& module) {
  return {module.path, module.build_id, module.debug_id};
}

}  // namespace

SharedObject find_module_binary(const Module& module, const FileFinder& finder) {
  return finder.find_binary(wanted_for(module), SearchScope::kServers).file;
}

std::optional<std::string> read_source_file(const Module& module, const std::string& path,
                                            const FileFinder& finder) {
  std::optional<std::string> text = read_file(path);
  return text ? text : finder.download_source(module.build_id, path);
}

ModuleSymbols open_module_symbols(const Module& module, SharedObject binary,
                                  const FileFinder& finder, ModuleOffset highest) {
  if (module.kind == ModuleKind::kKernel) return open_kernel_symbols(module, finder, highest);
  if (!binary) binary = finder.find_binary(wanted_for(module), SearchScope::kThisMachine).file;
  ModuleSymbols result{.binary = std::move(binary)};
  SharedObject debug_file = has_dwarf(result.binary)
                                ? result.binary
                                : finder.find_debug_file(wanted_for(module), result.binary);

  if (!has_dwarf(debug_file)) {
    if (const auto path = finder.find_breakpad_file(module.name, module.debug_id)) {
      result.source = open_breakpad_source(read_file(*path).value_or(""), result.diagnostics);
      return result;
    }
    if (SharedObject fetched = finder.download_debug_file(module.build_id)) debug_file = fetched;
  }
  if (result.binary || debug_file) {
    result.source = open_elf_source(result.binary, debug_file, finder);
  } else {
    result.problem =
        module.problem.empty() ? "no file with its build id was found" : module.problem;
  }
  return result;
}

}  // namespace sonde
