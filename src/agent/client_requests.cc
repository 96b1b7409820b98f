#include "agent/client_requests.h"

#include <cpuid.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>

#include "agent/access_counts.h"
#include "agent/recorder_pool.h"

extern "C" {
void sonde_request_entry();
// Which parts of the vector state to save; 0 where there is no xsave.
[[gnu::used]] uint32_t sonde_xsave_mask = 0;
}

// A patched request calls this.
// rax points to the request's code and arguments. The compiler believes that only the flags change,
// and may have values in any register. Requests for other tools leave at once, with their default
// result still in rdx. The caller moved the stack pointer by 128, which the CFI allows for.
asm(R"(
  .pushsection .text
  .hidden sonde_request_entry
  .globl sonde_request_entry
  .type sonde_request_entry, @function
sonde_request_entry:
  .cfi_startproc
  .cfi_def_cfa_offset 136
  .cfi_offset %rip, -136
  endbr64
  cmpq $0x44480000, (%rax)
  je 1f
  cmpq $0x44480001, (%rax)
  je 1f
  ret $128
1:
  push %rbp
  .cfi_def_cfa_offset 144
  .cfi_offset %rbp, -144
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
  push %\name
  .endr
  mov %rax, %rdi
  mov %rbp, %rsi
  # Room for all up to AVX-512. xrstor insists on zeros in the header.
  sub $2688, %rsp
  and $-64, %rsp
  xor %edx, %edx
  .irp offset, 512, 520, 528, 536, 544, 552, 560, 568
  mov %rdx, \offset(%rsp)
  .endr
  mov sonde_xsave_mask(%rip), %eax
  test %eax, %eax
  jz 2f
  xsave64 (%rsp)
  call sonde_serve_request
  xor %edx, %edx
  mov sonde_xsave_mask(%rip), %eax
  xrstor64 (%rsp)
  jmp 3f
2:
  fxsave64 (%rsp)
  call sonde_serve_request
  fxrstor64 (%rsp)
3:
  lea -72(%rbp), %rsp
  .irp name, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
  pop %\name
  .endr
  pop %rbp
  .cfi_def_cfa %rsp, 136
  .cfi_restore %rbp
  ret $128
  .cfi_endproc
  .size sonde_request_entry, . - sonde_request_entry
  .popsection
)");

namespace sonde::agent {
namespace {

// Four rotations of rdi that add up to nothing, and an exchange of rbx with itself.
constexpr std::string_view kRequest =
    "\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d\x48\xc1\xc7\x33\x48\x87\xdb";

constexpr uint64_t kAdHocEventCode = 0x44480000;
constexpr uint64_t kRedZoneBytes = 128;

using Entry = void (*)();
constinit thread_local Entry request_entry = sonde_request_entry;

// Returns where `request_entry` lies, from the thread pointer.
int32_t prepare_request_entry() {
  // SSE, AVX and the three parts of AVX-512. Nothing that we call uses the x87 registers.
  constexpr uint32_t kVectorState = 0b1110'0110;
  static bool is_prepared = false;
  if (!std::exchange(is_prepared, true)) {
    std::array<unsigned, 4> words{};
    __get_cpuid(1, words.data(), &words[1], &words[2], &words[3]);
    if (words[2] & bit_OSXSAVE) sonde_xsave_mask = kVectorState;
  }
  // Else GCC 16 loads only half of the offset, with a relocation that the assembler refuses.
  const volatile uint64_t address = address_of(&request_entry);
  return static_cast<int32_t>(address - address_of(__builtin_thread_pointer()));
}

// The call goes through a thread-local pointer, which is in reach from any address.
std::array<char, kRequest.size()> call_of_request_entry() {
  constexpr std::string_view kCode{
      "\x48\x8d\x64\x24\x80"       // lea -128(%rsp), %rsp: below the red zone
      "\x64\xff\x14\x25\0\0\0\0"   // call *%fs:OFFSET, which returns with `ret $128`
      "\x66\x0f\x1f\x44\x00\x00",  // nop
      kRequest.size()};
  constexpr size_t kOffsetAt = 9;
  std::array<char, kRequest.size()> code{};
  kCode.copy(code.data(), code.size());
  const int32_t offset = prepare_request_entry();
  memcpy(&code[kOffsetAt], &offset, sizeof offset);
  return code;
}

void patch_request(const LoadedObject& object, uint64_t address) {
  const Elf64_Phdr* segment = object.segment_holding(address);
  char* code = pointer_to<char>(address);
  if (!segment || !(segment->p_flags & PF_X) ||
      segment != object.segment_holding(address + kRequest.size() - 1) ||
      std::string_view(code, kRequest.size()) != kRequest) {
    return;
  }
  const uint64_t page = address & -kPageBytes;
  const uint64_t size = address + kRequest.size() - page;
  if (system_call(SYS_mprotect, page, size, PROT_READ | PROT_WRITE) != 0) {
    return report_text(Message::kRequestRefused, static_cast<uint64_t>(Refusal::kUnpatchable));
  }
  std::ranges::copy(call_of_request_entry(), code);
  system_call(SYS_mprotect, page, size,
              PROT_READ | PROT_EXEC | (segment->p_flags & PF_W ? PROT_WRITE : 0));
}

// `code` is a copy of what lies at `address`, or that itself. Returns whether it has any requests.
bool patch_requests_in(const LoadedObject& object, std::string_view code, uint64_t address) {
  bool has_any = false;
  for (const char* at = code.begin(); (at = static_cast<const char*>(memmem(
                                           at, code.end() - at, kRequest.data(), kRequest.size())));
       at += kRequest.size()) {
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
    for (uint64_t at = 0; at < section.sh_size; at += buffer.size() - (kRequest.size() - 1)) {
      const auto part = std::span(buffer).first(std::min(buffer.size(), section.sh_size - at));
      has_any |= patch_requests_in(object, file.read_at(section.sh_offset + at, part),
                                   object.bias + section.sh_addr + at);
    }
  }
  return has_any;
}

// 0 if it is unknown.
uint64_t identity_of(const ReadOnlyFile& file) {
  struct stat status {};
  if (system_call(SYS_fstat, file.fd(), &status) != 0) return 0;
  uint64_t hash = 0;
  for (const uint64_t part : std::initializer_list<uint64_t>{
           status.st_dev, status.st_ino, static_cast<uint64_t>(status.st_ctim.tv_sec),
           static_cast<uint64_t>(status.st_ctim.tv_nsec), static_cast<uint64_t>(status.st_size)}) {
    hash = std::rotl((hash ^ part) * 0x9e3779b97f4a7c15, 29);
  }
  return hash;
}

}  // namespace

extern "C" [[gnu::used]] void sonde_serve_request(const uint64_t* request, const uint64_t* frame) {
  if (request[0] != kAdHocEventCode) {
    if (process.counts_heap) start_histogram(request[1]);
  } else if (process.counts_events) {
    report_with_stack(HeapOperation::Kind::kCount, nullptr, request[1],
                      {frame[1], address_of(frame + 2) + kRedZoneBytes, frame[0]});
  }
}

void patch_client_requests(const LoadedObject& object, std::span<char> path_buffer) {
  const uint64_t start = object.extent().begin;
  // We run inside these, so their code cannot be taken away for patching. They have no requests.
  for (const Range<uint64_t>& code : {process.own_code, process.libc_code, process.loader_code}) {
    if (code.contains(start)) return;
  }
  if (start == getauxval(AT_SYSINFO_EHDR)) return;  // nor has the vDSO, which is no file
  const ReadOnlyFile file(object.name[0] != '\0' ? object.name : object.path(path_buffer).data());
  const uint64_t identity = identity_of(file);
  auto& searched = process.channel->files_without_requests;
  if (identity != 0 && searched[identity % searched.size()] == identity) return;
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
