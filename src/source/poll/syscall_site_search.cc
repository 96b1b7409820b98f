#include "source/poll/syscall_site_search.h"

#include <algorithm>

#include "agent/sampler/go_program.h"
#include "base/blob.h"
#include "base/text.h"
#include "source/poll/process_map.h"

namespace sonde {
namespace {

std::vector<SyscallSite> find_go_syscall_sites(Bytes code, uint64_t address) {
  std::vector<SyscallSite> sites;
  for_each_go_syscall_site(as_text(code), address,
                           [&](const SyscallSite& site) { sites.push_back(site); });
  return sites;
}

}  // namespace

std::vector<SyscallSite> find_syscall_sites(Bytes code, uint64_t address) {
  using namespace std::string_view_literals;
  // Each ends with an instruction of five bytes that works at any address, and then `syscall`.
  static constexpr std::array kPatterns = {
      "\xb8\x83\0\0\0\x0f\x05"sv,                                // sigaltstack
      "\xb8\x0d\0\0\0\x0f\x05"sv,                                // rt_sigaction
      "\xb8\x9d\0\0\0\x0f\x05"sv,                                // prctl
      "\xb8\x3d\x01\0\0\x0f\x05"sv,                              // seccomp
      "\xb8\x65\0\0\0\x0f\x05"sv,                                // ptrace
      "\x4d\x89\xc2\x4d\x89\xc8\x4c\x8b\x4c\x24\x08\x0f\x05"sv,  // glibc's `syscall`
  };
  constexpr std::string_view kSystemCall = "\x0f\x05";
  const std::string_view text = as_text(code);
  std::vector<SyscallSite> sites;
  for (size_t at = 0; (at = text.find(kSystemCall, at)) != std::string_view::npos; ++at) {
    const std::string_view before = text.substr(0, at + kSystemCall.size());
    if (std::ranges::none_of(kPatterns, [&](auto pattern) { return before.ends_with(pattern); })) {
      continue;
    }
    SyscallSite& site = sites.emplace_back(SyscallSite{address + at - kSyscallSiteBytes});
    std::ranges::copy(code.subspan(at - kSyscallSiteBytes, kSyscallSiteBytes),
                      site.instruction.begin());
  }
  return sites;
}

std::vector<SyscallSite> find_syscall_sites(int32_t tid,
                                            const std::vector<MemoryMapping>& mappings) {
  const auto program = std::ranges::find_if(mappings, [](const MemoryMapping& mapping) {
    return mapping.executable && mapping.inode != 0;
  });
  if (program == mappings.end()) return {};
  const auto libc = std::ranges::find_if(mappings, [](const MemoryMapping& mapping) {
    const std::string_view name = base_name(mapping.path);
    return mapping.executable && (name.starts_with("libc.so") || name.starts_with("libc-") ||
                                  name.starts_with("ld-musl-"));
  });
  std::vector<SyscallSite> sites;
  const auto search_file = [&](const MemoryMapping& mapping,
                               std::vector<SyscallSite> (*search)(Bytes, uint64_t)) {
    const UniqueFd file = open_mapped_file(tid, mapping);
    if (!file) return;
    const Blob content = Blob::from_file(file.get());
    // An earlier patch has split the mapping.
    Range<uint64_t> range{mapping.range.begin.value, mapping.range.end.value};
    for (const MemoryMapping& part : mappings) {
      if (part.executable && part.inode == mapping.inode && part.range.begin.value == range.end) {
        range.end = part.range.end.value;
      }
    }
    const Bytes code = content.bytes().subspan(std::min(mapping.file_offset.value, content.size()));
    std::ranges::copy(search(code.first(std::min(code.size(), range.size())), range.begin),
                      std::back_inserter(sites));
  };
  constexpr size_t kNotesBytes = 16 * kKiB;
  const UniqueFd program_file = open_mapped_file(tid, *program);
  const bool is_go = program_file && has_go_note(read_at(program_file.get(), 0, kNotesBytes));
  // The patterns of libc also match in Go's runtime, whose stacks have no room for their guard.
  if (libc != mappings.end() || !is_go) {
    search_file(libc != mappings.end() ? *libc : *program, find_syscall_sites);
  }
  if (is_go) search_file(*program, find_go_syscall_sites);
  return sites;
}

}  // namespace sonde
