#include "source/heap/remote_process.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "agent/import_slots.h"
#include "agent/mailbox.h"
#include "base/arch.h"
#include "base/error.h"

namespace sonde {
namespace {

constexpr uint64_t kRemotePageBytes = 4096;

// For tables, which do not change and are read in small pieces.
class PageCache {
 public:
  explicit PageCache(const RemoteMemory& memory) : memory_(memory) {}

  template <class T>
  T read(uint64_t address) {
    T value{};
    const uint64_t offset = address % kRemotePageBytes;
    if (offset + sizeof value > kRemotePageBytes) return memory_.read<T>(address);
    std::string& page = pages_[address - offset];
    if (page.empty()) {
      page.resize(kRemotePageBytes);
      memory_.read_bytes(address - offset, page.data(), page.size());
    }
    std::memcpy(&value, page.data() + offset, sizeof value);
    return value;
  }

  bool has_name_at(uint64_t address, std::string_view name) {
    for (const char letter : name) {
      if (read<char>(address++) != letter) return false;
    }
    return read<char>(address) == '\0';
  }

 private:
  const RemoteMemory& memory_;
  std::map<uint64_t, std::string> pages_;
};

Range<uint64_t> rest_of_page(uint64_t used_end) {
  constexpr uint64_t kAlignment = 16;
  return {(used_end + kAlignment - 1) & -kAlignment,
          (used_end + kRemotePageBytes - 1) & -kRemotePageBytes};
}

}  // namespace

RemoteMemory::RemoteMemory(int32_t pid)
    : file_(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDWR | O_CLOEXEC)) {
  if (!file_ && (errno == EACCES || errno == EPERM)) {
    fail(
        "that needs the permission to ptrace it. Run sonde as root, or as the process's user with "
        "kernel.yama.ptrace_scope at 0");
  }
  if (!file_) fail("its memory cannot be opened: {}", errno_text());
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) fail("another sonde is recording its heap");
}

bool RemoteMemory::read_bytes(uint64_t address, void* into, size_t size) const {
  return pread(file_.get(), into, size, static_cast<off_t>(address)) == static_cast<ssize_t>(size);
}

std::string RemoteMemory::read_text(uint64_t address, size_t most_bytes) const {
  std::string text(most_bytes, '\0');
  read_bytes(address, text.data(), text.size());
  return text.substr(0, text.find('\0'));
}

bool RemoteMemory::write_bytes(uint64_t address, const void* bytes, size_t size) const {
  return pwrite(file_.get(), bytes, size, static_cast<off_t>(address)) ==
         static_cast<ssize_t>(size);
}

std::optional<RemoteObject> RemoteObject::at(const RemoteMemory& memory, uint64_t start) {
  PageCache pages(memory);
  const auto header = pages.read<Elf64_Ehdr>(start);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_machine != elf_machine(kHostArch)) {
    return std::nullopt;
  }
  RemoteObject object{.extent = {start, start}};
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = pages.read<Elf64_Phdr>(start + header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_type == PT_DYNAMIC) object.dynamic_address = segment.p_vaddr;
    if (segment.p_type != PT_LOAD) continue;
    if (object.extent.end == start) object.bias = start - (segment.p_vaddr & -kRemotePageBytes);
    object.extent.end = object.bias + segment.p_vaddr + segment.p_memsz;
    if (segment.p_flags & PF_X) object.spare_code = rest_of_page(object.extent.end);
    object.spare_data =
        segment.p_flags & PF_W ? rest_of_page(object.extent.end) : Range<uint64_t>();
  }
  if (object.dynamic_address == 0) return std::nullopt;
  object.dynamic_address += object.bias;
  // A program may also map such a file as data. The loader makes the table's addresses absolute.
  const ImportSlots imports(pages, 0, object.dynamic_address);
  return object.extent.contains(imports.symbols_address()) ? std::optional(object) : std::nullopt;
}

// Linkers put the names after the symbols, which is all that bounds those.
uint64_t RemoteObject::find_symbol(const RemoteMemory& memory, std::string_view name) const {
  PageCache pages(memory);
  const ImportSlots imports(pages, bias, dynamic_address);
  const uint64_t end = std::min(imports.names_address(), extent.end);
  for (uint64_t at = imports.symbols_address(); at < end; at += sizeof(Elf64_Sym)) {
    const auto symbol = pages.read<Elf64_Sym>(at);
    if (symbol.st_shndx != SHN_UNDEF &&
        pages.has_name_at(imports.names_address() + symbol.st_name, name)) {
      return bias + symbol.st_value;
    }
  }
  return 0;
}

std::vector<RemoteObject::Slot> RemoteObject::find_borrowable_slots(
    const RemoteMemory& memory) const {
  PageCache pages(memory);
  std::vector<Slot> slots;
  ImportSlots(pages, bias, dynamic_address).for_each([&](const auto& slot) {
    for (size_t index = 0; index < kBorrowedFunctions.size(); ++index) {
      if (pages.has_name_at(slot.name_address, kBorrowedFunctions[index])) {
        slots.push_back({slot.address, index, slot.own_definition});
      }
    }
  });
  return slots;
}

}  // namespace sonde
