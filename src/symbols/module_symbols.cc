#include "symbols/module_symbols.h"

#include "base/build_id.h"
#include "base/special_paths.h"
#include "base/text.h"
#include "object/running_kernel.h"
#include "symbols/breakpad_source.h"
#include "symbols/demangle.h"
#include "symbols/elf_source.h"
#include "symbols/llvm_source.h"
#include "symbols/symbol_table.h"

namespace sonde {
namespace {

// kallsyms gives no sizes, and the last function of a module is followed by a gap.
constexpr uint32_t kLongestKernelFunctionBytes = 128 * kKiB;

// Names the running kernel's addresses. `list` must outlive it.
class KernelSource final : public SymbolSource {
 public:
  KernelSource(KernelSymbolList& list, uint64_t text_address)
      : list_(list), text_address_(text_address) {}

  CodeInfo describe(ModuleOffset address) override {
    const SymbolTable near = table_of(list_.around(text_address_ + address.value));
    const SymbolTable::Entry* symbol = near.find(address.value);
    if (!symbol && !all_) all_ = table_of(list_.all());
    if (!symbol) symbol = all_->find(address.value);
    if (!symbol) return {.function_start = address};
    return {{symbol->start}, symbol->size_bytes, {{.function = names_[symbol->name]}}};
  }

 private:
  SymbolTable table_of(const std::vector<KernelSymbol>& symbols) const {
    SymbolTable table;
    for (const auto& [address, type, name] : symbols) {
      if (!contains("tTwW", {&type, 1}) || address < text_address_) continue;
      const uint8_t rank = type == 'T' ? 2 : type == 't' ? 1 : 0;
      table.add({address - text_address_, kLongestKernelFunctionBytes, false, rank, name});
    }
    table.finish();
    return table;
  }

  KernelSymbolList& list_;
  uint64_t text_address_;
  std::optional<SymbolTable> all_;
  DemangledNames names_;
};

bool has_dwarf(const SharedObject& file) { return file && file->has_debug_info(); }

ModuleSymbols open_kernel_symbols(const Module& module, const FileFinder& finder) {
  const std::string running = running_kernel_build_id();
  if (module.path != kKernelPath || !same_build_id(module.build_id, running)) {
    return {.problem = "it is not the kernel that runs here"};
  }
  const std::optional<uint64_t> text_address = running_kernel_text_address();
  if (!text_address) return {.problem = "kernel.kptr_restrict hides its addresses from this user"};
  return {.source = std::make_unique<KernelSource>(finder.kernel_symbols(), *text_address)};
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
                                  const FileFinder& finder) {
  if (module.kind == ModuleKind::kKernel) return open_kernel_symbols(module, finder);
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
  } else if (auto candidates = finder.find_foreign_files(module.name, wanted_for(module));
             !candidates.empty()) {
    return open_llvm_symbols(module, std::move(candidates));
  } else {
    result.problem =
        module.problem.empty() ? "no file with its build id was found" : module.problem;
  }
  return result;
}

}  // namespace sonde
