#include "symbols/module_symbols.h"

#include "base/build_id.h"
#include "base/special_paths.h"
#include "base/text.h"
#include "object/running_kernel.h"
#include "symbols/breakpad_source.h"
#include "symbols/demangle.h"
#include "symbols/elf_source.h"
#include "symbols/symbol_table.h"

namespace sonde {
namespace {

// kallsyms gives no sizes, and the last function of a module is followed by a gap.
constexpr uint32_t kLongestKernelFunctionBytes = 128 * kKiB;

// Names the running kernel's addresses up to `highest`. `list` must outlive it.
class KernelSource final : public SymbolSource {
 public:
  KernelSource(KernelSymbolList& list, uint64_t text_address, ModuleOffset highest) {
    // Returns whether it lies past all that will be asked for.
    const auto add = [&](const KernelSymbol& symbol) {
      if (!contains("tTwW", {&symbol.type, 1}) || symbol.address < text_address) return false;
      const uint64_t offset = symbol.address - text_address;
      const uint8_t rank = symbol.type == 'T' ? 2 : symbol.type == 't' ? 1 : 0;
      symbols_.add({offset, kLongestKernelFunctionBytes, false, rank, symbol.name});
      return offset > highest.value;
    };
    bool is_enough = false;
    list.for_each_in_image([&](const KernelSymbol& symbol) { return !(is_enough = add(symbol)); });
    if (!is_enough) {
      symbols_ = {};
      list.for_each([&](const KernelSymbol& symbol) {
        add(symbol);
        return true;
      });
    }
    symbols_.finish();
  }

  CodeInfo describe(ModuleOffset address) override {
    const SymbolTable::Entry* symbol = symbols_.find(address.value);
    if (!symbol) return {.function_start = address};
    return {{symbol->start}, symbol->size_bytes, {{.function = names_[symbol->name]}}};
  }

 private:
  SymbolTable symbols_;
  DemangledNames names_;
};

bool has_dwarf(const SharedObject& file) { return file && file->has_debug_info(); }

ModuleSymbols open_kernel_symbols(const Module& module, const FileFinder& finder,
                                  ModuleOffset highest) {
  const std::string running = running_kernel_build_id();
  if (module.path != kKernelPath || !same_build_id(module.build_id, running)) {
    return {.problem = "it is not the kernel that runs here"};
  }
  const std::optional<uint64_t> text_address = running_kernel_text_address();
  if (!text_address) return {.problem = "kernel.kptr_restrict hides its addresses from this user"};
  return {.source =
              std::make_unique<KernelSource>(finder.kernel_symbols(), *text_address, highest)};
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
