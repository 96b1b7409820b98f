#include "agent/libc_symbols.h"

#include "agent/allocation.h"
#include "agent/exported_symbols.h"
#include "agent/loaded_object.h"

namespace sonde::agent {
namespace {

constexpr size_t kMostNamespaces = 16;  // glibc's DL_NNS

// The functions of one copy of libc. Each copy has a heap of its own, and the program's allocator
// may be none of them, so the usual hooks cannot stand in for these.
struct LibcAllocator {
  Next<void*(size_t)> malloc{"malloc"};
  Next<void*(size_t, size_t)> calloc{"calloc"};
  Next<void*(void*, size_t)> realloc{"realloc"};
  Next<void*(size_t, size_t)> aligned_alloc{"aligned_alloc"};
  Next<void*(size_t, size_t)> memalign{"memalign"};
  Next<int(void**, size_t, size_t)> posix_memalign{"posix_memalign"};
  Next<void*(size_t)> valloc{"valloc"};
  Next<void*(size_t)> pvalloc{"pvalloc"};
  Next<void(void*)> free{"free"};
};

// Changes the symbol table of a loaded libc, which is writable while this lives.
class SymbolWriter {
 public:
  explicit SymbolWriter(const link_map& libc) : symbols_(libc), bias_(libc.l_addr) {
    // The loader cannot find an object by address until it has relocated it.
    const auto& header = *pointer_to<const Elf64_Ehdr>(bias_);
    const LoadedObject object{
        bias_, libc.l_name, {pointer_to<const Elf64_Phdr>(bias_ + header.e_phoff), header.e_phnum}};
    const std::span<const Elf64_Sym> table = symbols_.all();
    pages_ = {start_of_page(address_of(table.data())), address_of(table.data() + table.size())};
    const Elf64_Phdr* segment = object.segment_holding(address_of(table.data()));
    if (!segment) return;
    protection_ = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
                  (segment->p_flags & PF_W ? PROT_WRITE : 0);
    is_open_ = protect(protection_ | PROT_WRITE);
  }
  SymbolWriter(const SymbolWriter&) = delete;
  SymbolWriter& operator=(const SymbolWriter&) = delete;
  ~SymbolWriter() {
    if (is_open_) protect(protection_);
  }

  bool is_open() const { return is_open_; }

  // Keeps libc's definition in `real`.
  template <class Signature>
  void wrap(Next<Signature>& real, Signature* wrapper) const {
    const Elf64_Sym* symbol = symbols_.find(real.name);
    if (!symbol) return;
    real.address = reinterpret_cast<Signature*>(address_in(*symbol));  // NOLINT(*-int-to-ptr)
    point(*symbol, reinterpret_cast<uint64_t>(wrapper));
  }

  // Only if the hook leads straight to libc. A library between the two would find the hook as its
  // own next definition, and call in a circle.
  void use_hook(const Next<void()>& next, uint64_t hook) const {
    const auto target = reinterpret_cast<uint64_t>(next.address);
    for (const Elf64_Sym* symbol = symbols_.find(next.name); symbol;
         symbol = symbols_.find(next.name, symbol)) {
      // The string functions are chosen for the processor, and are worth a detour only for copies.
      const bool is_target =
          ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC
              ? process.channel->mode == HeapMode::kCopy && process.libc_code.contains(target)
              : address_in(*symbol) == target;
      if (is_target) point(*symbol, hook);
    }
  }

 private:
  uint64_t address_in(const Elf64_Sym& symbol) const { return bias_ + symbol.st_value; }

  void point(const Elf64_Sym& symbol, uint64_t address) const {
    auto& changed = const_cast<Elf64_Sym&>(symbol);
    changed.st_value = address - bias_;
    changed.st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol.st_info), STT_FUNC);
  }

  bool protect(int protection) const {
    return system_call(SYS_mprotect, pages_.begin, pages_.size(), protection) == 0;
  }

  ExportedSymbols symbols_;
  uint64_t bias_;
  Range<uint64_t> pages_{};
  int protection_ = 0;
  bool is_open_ = false;
};

template <size_t kNamespace>
struct CountingAllocator {
  static inline constinit LibcAllocator real;

  template <auto kFunction>
  static void* allocate(size_t size) {
    return allocate_and_report(size, [&] { return (real.*kFunction)(size); });
  }
  template <auto kFunction>
  static void* allocate_aligned(size_t alignment, size_t size) {
    return allocate_and_report(size, [&] { return (real.*kFunction)(alignment, size); });
  }
  static void* calloc(size_t count, size_t size) {
    return allocate_and_report(count * size, [&] { return real.calloc(count, size); });
  }
  static void* realloc(void* old, size_t size) {
    return reallocate_and_report(real.realloc, old, size, this_caller());
  }
  static int posix_memalign(void** result, size_t alignment, size_t size) {
    const int error =
        inside_allocator([&] { return real.posix_memalign(result, alignment, size); });
    report_allocation(error == 0 ? *result : nullptr, size, this_caller());
    return error;
  }
  static void free(void* block) { report_and_free(block, real.free); }

  static void install(const SymbolWriter& writer) {
    writer.wrap(real.malloc, allocate<&LibcAllocator::malloc>);
    writer.wrap(real.calloc, calloc);
    writer.wrap(real.realloc, realloc);
    writer.wrap(real.aligned_alloc, allocate_aligned<&LibcAllocator::aligned_alloc>);
    writer.wrap(real.memalign, allocate_aligned<&LibcAllocator::memalign>);
    writer.wrap(real.posix_memalign, posix_memalign);
    writer.wrap(real.valloc, allocate<&LibcAllocator::valloc>);
    writer.wrap(real.pvalloc, allocate<&LibcAllocator::pvalloc>);
    writer.wrap(real.free, free);
  }
};

template <size_t... kNamespaces>
constexpr auto list_installers(std::index_sequence<kNamespaces...> /*all*/) {
  return std::array{&CountingAllocator<kNamespaces>::install...};
}
constexpr auto kInstallers = list_installers(std::make_index_sequence<kMostNamespaces>());

const link_map* find_libc(const r_debug& name_space) {
  const link_map* object = name_space.r_map;
  while (object && !ExportedSymbols(*object).has("gnu_get_libc_version")) object = object->l_next;
  return object;
}

bool is_redirected(const link_map& libc) {
  const Elf64_Sym* symbol = ExportedSymbols(libc).find("malloc");
  return !symbol || process.own_code.contains(libc.l_addr + symbol->st_value);
}

void use_other_hooks(const SymbolWriter& writer) {
  const link_map& agent = own_object(*process.loader);
  const ExportedSymbols hooks(agent);
  for (const Next<void()>& next : next_functions()) {
    if (const Elf64_Sym* hook = hooks.find(next.name)) {
      writer.use_hook(next, agent.l_addr + hook->st_value);
    }
  }
}

}  // namespace

bool may_look_up_symbols(const r_debug& name_space) {
  const link_map* libc = find_libc(name_space);
  for (const link_map* object = name_space.r_map; object; object = object->l_next) {
    if (object == libc || object->l_ld == _DYNAMIC) continue;
    const ExportedSymbols symbols(*object);
    if (symbols.imports("dlsym") || symbols.imports("dlvsym")) return true;
  }
  return false;
}

bool redirect_libc_symbols(const r_debug& name_space, size_t index) {
  const link_map* libc = find_libc(name_space);
  if (!libc || is_redirected(*libc)) return true;
  if (index >= kMostNamespaces) return false;
  const SymbolWriter writer(*libc);
  if (!writer.is_open()) return false;
  kInstallers[index](writer);
  // The other hooks would set the errno of the first libc, which is not the caller's.
  if (index == 0) use_other_hooks(writer);
  return true;
}

}  // namespace sonde::agent
