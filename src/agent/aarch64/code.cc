#include <sys/auxv.h>

#include <algorithm>

#include "agent/processor_code.h"
#include "base/bytes.h"

extern "C" {
void sonde_request_entry();
[[gnu::used]] bool sonde_has_sve = false;
}

// A patched request calls this, having pushed x16 and x30.
// x4 points to the request's code and arguments. The compiler believes that only the flags change,
// and may have values in any register. Requests for other tools leave at once, with their default
// result still in x3. The caller may be a leaf, so the CFI keeps its x30 apart from our return.
asm(R"(
  .pushsection .text
  .arch_extension sve
  .balign 4
  .hidden sonde_request_entry
  .globl sonde_request_entry
  .type sonde_request_entry, %function

  .macro vectors_of_sve operation
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  \operation z\n, [sp, #\n + 2, mul vl]
  .if \n < 16
  \operation p\n, [sp, #\n, mul vl]
  .endif
  .endr
  .endm
  .macro vectors_of_neon operation
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  \operation q\n, [sp, #\n * 16]
  .endr
  .endm
  .macro integers operation
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,17,18,19
  \operation x\n, [x29, #16 + \n * 8]
  .endr
  .endm

sonde_request_entry:
  .cfi_startproc
  .cfi_return_column 32
  .cfi_def_cfa_offset 16
  .cfi_register 32, 30
  .cfi_offset 30, -8
  ldr x16, [x4]
  eor x16, x16, #0x40000000
  eor x16, x16, #0x04000000
  sub x16, x16, #0x480, lsl #12
  cmp x16, #1                        // 0x44480000 and the next are ours
  b.ls 1f
  ret
1:
  stp x29, x30, [sp, #-176]!
  .cfi_def_cfa_offset 192
  .cfi_offset 29, -192
  .cfi_offset 32, -184
  mov x29, sp
  .cfi_def_cfa_register 29
  integers str
  mrs x19, fpsr
  mov x0, x4
  mov x1, x29
  adrp x16, sonde_has_sve
  ldrb w16, [x16, #:lo12:sonde_has_sve]
  cbz w16, 2f
  addvl sp, sp, #-17
  addvl sp, sp, #-17
  vectors_of_sve str
  bl sonde_serve_request
  vectors_of_sve ldr
  b 3f
2:
  sub sp, sp, #512
  vectors_of_neon str
  bl sonde_serve_request
  vectors_of_neon ldr
3:
  msr fpsr, x19
  integers ldr
  mov sp, x29
  ldp x29, x30, [sp], #176
  .cfi_def_cfa sp, 16
  .cfi_restore 29
  .cfi_register 32, 30
  ret
  .cfi_endproc
  .size sonde_request_entry, . - sonde_request_entry
  .popsection
)");

namespace sonde::agent {
namespace {

template <size_t kCount>
std::string_view text_of(const std::array<uint32_t, kCount>& instructions) {
  return {reinterpret_cast<const char*>(instructions.data()), sizeof instructions};
}

// A request has room for only two instructions that load an address, which give 32 of its 48 bits.
// So it calls a jump at a round address. 0 on failure.
uint64_t map_jump_to_entry() {
  constexpr uint64_t kRoundBytes = 64 * kKiB;
  char* room = map_array<char>(2 * kRoundBytes);
  if (!room) return 0;
  const uint64_t start = (address_of(room) + kRoundBytes) & -kRoundBytes;
  unmap_array(room, start - address_of(room));
  const uint64_t end = start + page_bytes();
  unmap_array(pointer_to<char>(end), address_of(room) + 2 * kRoundBytes - end);
  const auto entry = reinterpret_cast<uint64_t>(&sonde_request_entry);
  const std::array<uint32_t, 4> jump = {0x58000050,  // ldr x16, the two words below
                                        0xd61f0200,  // br x16
                                        static_cast<uint32_t>(entry),
                                        static_cast<uint32_t>(entry >> 32)};
  std::ranges::copy(jump, pointer_to<uint32_t>(start));
  publish_code(start, sizeof jump);
  return system_call(SYS_mprotect, start, page_bytes(), PROT_READ | PROT_EXEC) == 0 ? start : 0;
}

}  // namespace

// Four rotations of x12 that add up to nothing, and an `orr` of x10 with itself.
constinit const std::string_view request_code =
    "\x8c\x0d\xcc\x93\x8c\x35\xcc\x93\x8c\xcd\xcc\x93\x8c\xf5\xcc\x93\x4a\x01\x0a\xaa";

std::string_view call_of_request_entry() {
  static std::array<uint32_t, 5> code;
  if (code[0] != 0) return text_of(code);
  const uint64_t jump = map_jump_to_entry();
  if (jump == 0) return {};
  sonde_has_sve = getauxval(AT_HWCAP) & HWCAP_SVE;
  const auto part = [&](int shift) { return static_cast<uint32_t>(jump >> shift & 0xffff) << 5; };
  code = {0xa9bf7bf0,             // stp x16, x30, [sp, #-16]!
          0xd2c00010 | part(32),  // movz x16, #part, lsl #32
          0xf2a00010 | part(16),  // movk x16, #part, lsl #16
          0xd63f0200,             // blr x16
          0xa8c17bf0};            // ldp x16, x30, [sp], #16
  return text_of(code);
}

extern "C" [[gnu::used]] void sonde_serve_request(const uint64_t* request, const uint64_t* frame) {
  constexpr uint64_t kFrameBytes = 192;  // with the two words that the request has pushed
  serve_request(request, {frame[1], address_of(frame) + kFrameBytes, frame[0]});
}

std::string_view jump_through(uint64_t slot, uint64_t place) {
  static std::array<uint32_t, 3> code;
  const auto pages = static_cast<uint32_t>((slot >> 12) - (place >> 12));
  code = {0x90000010 | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5,  // adrp x16, its page
          0xf9400210 | static_cast<uint32_t>(slot % 4096 / 8) << 10,     // ldr x16, [x16, #rest]
          0xd61f0200};                                                   // br x16
  return text_of(code);
}

}  // namespace sonde::agent
