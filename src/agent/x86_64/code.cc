#include <cpuid.h>
#include <string.h>

#include <utility>

#include "agent/processor_code.h"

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

}  // namespace

constinit const std::string_view request_code = kRequest;

// The call goes through a thread-local pointer, which is in reach from any address.
std::string_view call_of_request_entry() {
  constexpr std::string_view kCode{
      "\x48\x8d\x64\x24\x80"       // lea -128(%rsp), %rsp: below the red zone
      "\x64\xff\x14\x25\0\0\0\0"   // call *%fs:OFFSET, which returns with `ret $128`
      "\x66\x0f\x1f\x44\x00\x00",  // nop
      kRequest.size()};
  constexpr size_t kOffsetAt = 9;
  static std::array<char, kRequest.size()> code;
  kCode.copy(code.data(), code.size());
  const int32_t offset = prepare_request_entry();
  memcpy(&code[kOffsetAt], &offset, sizeof offset);
  return {code.data(), code.size()};
}

extern "C" [[gnu::used]] void sonde_serve_request(const uint64_t* request, const uint64_t* frame) {
  constexpr uint64_t kRedZoneBytes = 128;
  serve_request(request, {frame[1], address_of(frame + 2) + kRedZoneBytes, frame[0]});
}

std::string_view jump_through(uint64_t slot, uint64_t place) {
  static std::array<char, 6> code;
  code = {'\xff', '\x25'};  // jmp *distance(%rip)
  const auto distance = static_cast<int32_t>(slot - (place + code.size()));
  memcpy(&code[2], &distance, sizeof distance);
  return {code.data(), code.size()};
}

}  // namespace sonde::agent
