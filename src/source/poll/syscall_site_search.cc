#include "source/poll/syscall_site_search.h"

#include <algorithm>

#include "base/blob.h"
#include "base/text.h"
#include "source/poll/process_map.h"

namespace sonde {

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
  using namespace std::string_view_literals;
  constexpr std::string_view kGoNoteOwner = "\4\0\0\0Go\0\0"sv;  // after the type of its build id
  constexpr size_t kNotesBytes = 16 * kKiB;
  auto libc = std::ranges::find_if(mappings, [](const MemoryMapping& mapping) {
    const std::string_view name = base_name(mapping.path);
    return mapping.executable && (name.starts_with("libc.so") || name.starts_with("libc-") ||
                                  name.starts_with("ld-musl-"));
  });
  if (libc == mappings.end()) {
    libc = std::ranges::find_if(mappings, [](const MemoryMapping& mapping) {
      return mapping.executable && mapping.inode != 0;
    });
  }
  const UniqueFd file = libc == mappings.end() ? UniqueFd() : open_mapped_file(tid, *libc);
  if (!file || contains(read_at(file.get(), 0, kNotesBytes), kGoNoteOwner)) return {};
  const Blob content = Blob::from_file(file.get());
  std::vector<SyscallSite> sites;
  // An earlier patch has split the mapping.
  for (const MemoryMapping& part : mappings) {
    if (!part.executable || part.inode != libc->inode) continue;
    const Bytes code = content.bytes().subspan(std::min(part.file_offset.value, content.size()));
    std::ranges::copy(find_syscall_sites(code.first(std::min(code.size(), part.range.size())),
                                         part.range.begin.value),
                      std::back_inserter(sites));
  }
  return sites;
}

}  // namespace sonde
