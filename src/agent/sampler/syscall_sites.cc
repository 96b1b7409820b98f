#include "agent/sampler/syscall_sites.h"

#include <elf.h>

#include <algorithm>

#include "agent/kernel.h"
#include "agent/sampler/processor.h"

namespace sonde::agent {

namespace {

// Within reach of a jump. 0 if no such page is free.
uint64_t map_page_near(uint64_t address) {
  constexpr uint64_t kStepBytes = 1 << 16;
  const uint64_t most_bytes = jump_reach_bytes() / 2;  // the other sites lie further on
  for (uint64_t distance = kStepBytes; distance < std::min(most_bytes, address);
       distance += kStepBytes) {
    const long page = system_call(SYS_mmap, start_of_page(address - distance), page_bytes(),
                                  PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page < 0) break;
    if (page - address + most_bytes < 2 * most_bytes) return page;
    system_call(SYS_munmap, page, page_bytes());
  }
  return 0;
}

bool protect_page_of(uint64_t address, int protection) {
  return system_call(SYS_mprotect, start_of_page(address), page_bytes(), protection) == 0;
}

void patch_sites_of_one_file(std::span<const SyscallSite> sites) {
  const uint64_t page = sites.empty() ? 0 : map_page_near(sites[0].address);
  if (page == 0) return;
  for (size_t i = 0; i < sites.size(); ++i) write_trampoline(sites[i], page + i * kTrampolineBytes);
  publish_code(page, sites.size() * kTrampolineBytes);
  if (!protect_page_of(page, PROT_READ | PROT_EXEC)) return;
  for (size_t i = 0; i < sites.size(); ++i) {
    const uint64_t address = sites[i].address;
    const bool is_in_reach = address - page + jump_reach_bytes() < 2 * jump_reach_bytes();
    if (!is_in_reach || !protect_page_of(address, PROT_READ | PROT_WRITE | PROT_EXEC)) continue;
    write_jump(sites[i], page + i * kTrampolineBytes);
    publish_code(address, SyscallSite::kBytes);
    protect_page_of(address, PROT_READ | PROT_EXEC);
  }
}

}  // namespace

void patch_syscall_sites(std::span<const SyscallSite> sites) {
  const auto first_of_go = std::ranges::find_if(sites, &SyscallSite::is_of_go);
  patch_sites_of_one_file({sites.begin(), first_of_go});
  patch_sites_of_one_file({first_of_go, sites.end()});
}

void patch_go_program() {
  // The program may have no libc to ask for its auxiliary vector.
  std::array<Elf64_auxv_t, 32> entries{};
  ReadOnlyFile("/proc/self/auxv").read_struct_at(0, entries);
  const auto value_of = [&](uint64_t type) {
    const auto* entry = std::ranges::find(entries, type, &Elf64_auxv_t::a_type);
    return entry == entries.end() ? 0 : entry->a_un.a_val;
  };
  const std::span headers(pointer_to<const Elf64_Phdr>(value_of(AT_PHDR)), value_of(AT_PHNUM));
  const auto own_segment = std::ranges::find(headers, PT_PHDR, &Elf64_Phdr::p_type);
  if (own_segment == headers.end()) return;
  const auto bytes_of = [&](const Elf64_Phdr& segment) {
    const uint64_t bias = address_of(headers.data()) - own_segment->p_vaddr;
    return std::string_view(pointer_to<char>(bias + segment.p_vaddr), segment.p_filesz);
  };
  const auto is_go_note = [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_NOTE && has_go_note(bytes_of(segment));
  };
  const auto code = std::ranges::find_if(headers, [](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X);
  });
  if (std::ranges::none_of(headers, is_go_note) || code == headers.end()) return;
  std::array<SyscallSite, kMostSyscallSites> sites;
  size_t count = 0;
  const std::string_view bytes = bytes_of(*code).substr(0, kSearchedGoBytes);
  host::for_each_go_site(bytes, address_of(bytes.data()), [&](const SyscallSite& site) {
    if (count < sites.size()) sites[count++] = site;
  });
  patch_sites_of_one_file(std::span(sites).first(count));
}

}  // namespace sonde::agent
