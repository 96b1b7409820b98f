#include "agent/client_requests.h"

#include <string.h>
#include <sys/auxv.h>

#include <algorithm>
#include <bit>

#include "agent/access_counts.h"
#include "agent/processor_code.h"
#include "agent/recorder_pool.h"
#include "base/hash_multiplier.h"

namespace sonde::agent {
namespace {

constexpr uint64_t kAdHocEventCode = 0x44480000;

void patch_request(const LoadedObject& object, uint64_t address) {
  const Elf64_Phdr* segment = object.segment_holding(address);
  char* code = pointer_to<char>(address);
  if (!segment || !(segment->p_flags & PF_X) ||
      segment != object.segment_holding(address + request_code.size() - 1) ||
      std::string_view(code, request_code.size()) != request_code) {
    return;
  }
  const uint64_t page = start_of_page(address);
  const uint64_t size = address + request_code.size() - page;
  const std::string_view call = call_of_request_entry();
  if (call.empty() || system_call(SYS_mprotect, page, size, PROT_READ | PROT_WRITE) != 0) {
    return report_text(Message::kRequestRefused, static_cast<uint64_t>(Refusal::kUnpatchable));
  }
  std::ranges::copy(call, code);
  publish_code(address, call.size());
  system_call(SYS_mprotect, page, size,
              PROT_READ | PROT_EXEC | (segment->p_flags & PF_W ? PROT_WRITE : 0));
}

// `code` is a copy of what lies at `address`, or that itself. Returns whether it has any requests.
bool patch_requests_in(const LoadedObject& object, std::string_view code, uint64_t address) {
  bool has_any = false;
  for (const char* at = code.begin();
       (at = static_cast<const char*>(
            memmem(at, code.end() - at, request_code.data(), request_code.size())));
       at += request_code.size()) {
    patch_request(object, address + (at - code.begin()));
    has_any = true;
  }
  return has_any;
}

// The file is read, since reading the mapping would add all of it to the program's RSS. And its
// sections tell code from constants that merely look like a request. Nothing if it has none.
std::optional<bool> patch_by_sections(const LoadedObject& object, const ReadOnlyFile& file) {
  static std::array<char, 32 * kKiB> buffer;
  Elf64_Ehdr header;
  if (!file.read_struct_at(0, header) || header.e_shnum == 0) return std::nullopt;
  bool has_any = false;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    Elf64_Shdr section;
    if (!file.read_struct_at(header.e_shoff + index * sizeof section, section)) return std::nullopt;
    if (!(section.sh_flags & SHF_EXECINSTR) || section.sh_type != SHT_PROGBITS) continue;
    for (uint64_t at = 0; at < section.sh_size; at += buffer.size() - (request_code.size() - 1)) {
      const auto part = std::span(buffer).first(std::min(buffer.size(), section.sh_size - at));
      has_any |= patch_requests_in(object, file.read_at(section.sh_offset + at, part),
                                   object.bias + section.sh_addr + at);
    }
  }
  return has_any;
}

// 0 if it has no build id.
uint64_t identity_of(const LoadedObject& object) {
  uint64_t hash = 0;
  for (const uint8_t byte : object.build_id()) {
    hash = std::rotl((hash ^ byte) * kGoldenRatio, 29);
  }
  return hash;
}

}  // namespace

void serve_request(const uint64_t* request, const Caller& caller) {
  if (request[0] != kAdHocEventCode) {
    if (process.counts_heap) start_histogram(request[1]);
  } else if (process.counts_events) {
    report_with_stack(HeapOperation::Kind::kCount, nullptr, request[1], caller);
  }
}

void patch_client_requests(const LoadedObject& object, std::span<char> path_buffer) {
  const uint64_t start = object.extent().begin;
  // We run inside these, so their code cannot be taken away for patching. They have no requests.
  for (const Range<uint64_t>& code : {process.own_code, process.libc_code, process.loader_code}) {
    if (code.contains(start)) return;
  }
  if (start == getauxval(AT_SYSINFO_EHDR)) return;  // nor has the vDSO, which is no file
  const uint64_t identity = identity_of(object);
  auto& searched = process.channel->files_without_requests;
  if (identity != 0 && searched[identity % searched.size()] == identity) return;
  const ReadOnlyFile file(object.name[0] != '\0' ? object.name : object.path(path_buffer).data());
  if (const std::optional<bool> has_any = patch_by_sections(object, file)) {
    if (!*has_any) searched[identity % searched.size()] = identity;
    return;
  }
  for (const Elf64_Phdr& segment : object.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_X | PF_R)) != (PF_X | PF_R)) continue;
    const uint64_t address = object.range_of(segment).begin;
    patch_requests_in(object, {pointer_to<const char>(address), segment.p_filesz}, address);
  }
}

}  // namespace sonde::agent
