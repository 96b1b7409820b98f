#include "object/loader_graft.h"

#include <elf.h>

#include "base/byte_reader.h"

namespace sonde {
namespace {

constexpr uint64_t kGraftAlignment = 64 * kKiB;  // the largest size of a page

// What the loader wants to find. Valgrind's library needs a few functions of libc.so.6.
struct Graft {
  char interpreter[32]{};
  char strings[16] = "\0libc.so.6";
  Elf64_Sym no_symbol{};
  Elf64_Dyn dynamic[5]{};
};

template <class T>
void append_struct(std::string& content, const T& value) {
  content.append(reinterpret_cast<const char*>(&value), sizeof value);
}

uint64_t page_after(uint64_t position) {
  return (position + kGraftAlignment - 1) & -kGraftAlignment;
}

}  // namespace

// A new segment at the end holds a new table of segments, and the graft.
std::string graft_dynamic_loader(const ObjectFile& program) {
  ByteReader reader(program.bytes());
  auto header = reader.read<Elf64_Ehdr>();
  reader.seek(header.e_phoff);
  std::vector<Elf64_Phdr> kept;
  uint64_t address = 0;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = reader.read<Elf64_Phdr>();
    if (segment.p_type == PT_LOAD) address = page_after(segment.p_vaddr + segment.p_memsz);
    // The program relocates itself, so the loader must not make anything read-only first.
    if (segment.p_type != PT_GNU_RELRO && segment.p_type != PT_DYNAMIC &&
        segment.p_type != PT_PHDR) {
      kept.push_back(segment);
    }
  }

  std::string content(as_text(program.bytes()));
  content.resize(page_after(content.size()));
  const uint64_t offset = content.size();
  const uint64_t table_bytes = (kept.size() + 4) * sizeof(Elf64_Phdr);
  const auto append_segment = [&](uint32_t type, uint64_t start, uint64_t size) {
    append_struct(content,
                  Elf64_Phdr{type, PF_R | PF_W, offset + start, address + start, address + start,
                             size, size, type == PT_LOAD ? kGraftAlignment : 8});
  };
  Graft graft;
  const std::string_view loader =
      header.e_machine == EM_AARCH64 ? "/lib/ld-linux-aarch64.so.1" : "/lib64/ld-linux-x86-64.so.2";
  loader.copy(graft.interpreter, sizeof graft.interpreter);
  append_segment(PT_PHDR, 0, table_bytes);
  append_segment(PT_INTERP, table_bytes, sizeof graft.interpreter);
  for (const Elf64_Phdr& segment : kept) append_struct(content, segment);
  append_segment(PT_LOAD, 0, table_bytes + sizeof graft);
  append_segment(PT_DYNAMIC, table_bytes + offsetof(Graft, dynamic), sizeof graft.dynamic);

  const uint64_t start = address + table_bytes;
  graft.dynamic[0] = {DT_NEEDED, {1}};
  graft.dynamic[1] = {DT_STRTAB, {start + offsetof(Graft, strings)}};
  graft.dynamic[2] = {DT_STRSZ, {sizeof graft.strings}};
  graft.dynamic[3] = {DT_SYMTAB, {start + offsetof(Graft, no_symbol)}};
  append_struct(content, graft);

  header.e_phoff = offset;
  header.e_phnum = kept.size() + 4;
  return content.replace(0, sizeof header, reinterpret_cast<const char*>(&header), sizeof header);
}

}  // namespace sonde
