#include "source/poll/syscall_site_search.h"

#include <algorithm>

#include "base/blob.h"
#include "base/text.h"
#include "source/poll/process_map.h"

namespace sonde {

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
  const auto search_file = [&](const MemoryMapping& mapping, bool is_go) {
    const UniqueFd file = open_mapped_file(tid, mapping);
    if (!file) return;
    const Blob content = Blob::from_file(file.get());
    // An earlier patch has split the mapping.
    Range<RuntimeAddress> range = mapping.range;
    for (const MemoryMapping& part : mappings) {
      if (part.executable && part.inode == mapping.inode && part.range.begin == range.end) {
        range.end = part.range.end;
      }
    }
    const std::string_view code = as_text(content.bytes())
                                      .substr(std::min(mapping.file_offset.value, content.size()))
                                      .substr(0, range.size());
    const auto add = [&](const SyscallSite& site) { sites.push_back(site); };
    is_go ? host::for_each_go_site(code.substr(0, kSearchedGoBytes), range.begin.value, add)
          : host::for_each_libc_site(code, range.begin.value, add);
  };
  constexpr size_t kNotesBytes = 16 * kKiB;
  const UniqueFd program_file = open_mapped_file(tid, *program);
  const bool is_go = program_file && has_go_note(read_at(program_file.get(), 0, kNotesBytes));
  // The patterns of libc also match in Go's runtime, whose stacks have no room for their guard.
  if (libc != mappings.end() || !is_go) {
    search_file(libc != mappings.end() ? *libc : *program, false);
  }
  if (is_go) search_file(*program, true);
  return sites;
}

}  // namespace sonde
