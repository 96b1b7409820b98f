#include "symbols/kernel_source.h"

#include "base/text.h"
#include "object/running_kernel.h"
#include "symbols/demangle.h"
#include "symbols/symbol_table.h"

namespace sonde {
namespace {

// kallsyms gives no sizes, and the last function of a module is followed by a gap.
constexpr uint32_t kLongestKernelFunctionBytes = 128 * kKiB;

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

}  // namespace

std::unique_ptr<SymbolSource> open_kernel_source(KernelSymbolList& list, ModuleOffset highest) {
  const std::optional<uint64_t> text_address = running_kernel_text_address();
  return text_address ? std::make_unique<KernelSource>(list, *text_address, highest) : nullptr;
}

}  // namespace sonde
