#pragma once

#include <elf.h>

#include <algorithm>
#include <fstream>

#include "base/arch.h"
#include "base/temporary_directory.h"
#include "base/text.h"
#include "event/source_info.h"
#include "fake_binary.h"

namespace sonde {

// An ELF file with unwind information for these functions, and no code. Each has a frame of 16
// bytes, and all but "bare" keep a frame pointer. "sigreturn" is the kernel's signal trampoline.
class FakeProgram {
 public:
  static constexpr std::array<std::string_view, 12> kFunctions = {
      "main", "load",  "save",    "parse",  "walk",  "hash",
      "bare", "enter", "handler", "_start", "flush", "sigreturn"};
  static constexpr uint8_t kRbpNumber = 6;

  static const std::string& path() {
    static const FakeProgram kProgram;
    return kProgram.path_;
  }

  // Where the function is sampled, and where it makes its calls.
  static uint64_t address_of(std::string_view function) {
    const auto index = std::ranges::find(kFunctions, function) - kFunctions.begin();
    if (index == std::ssize(kFunctions)) fail("the fake program has no function {}", function);
    return 0x1010 + 0x100 * index;
  }

  static EmbeddedSymbols symbols() {
    EmbeddedSymbols table;
    for (const std::string_view name : kFunctions) {
      table.entries.push_back({start_of(name), 0x100, std::string(name)});
    }
    return table;
  }

 private:
  FakeProgram() {
    constexpr char kSectionNames[] = "\0.debug_frame";
    const std::string frames = debug_frame();
    struct Head {
      Elf64_Ehdr file;
      Elf64_Phdr segment;
      Elf64_Shdr sections[3];
    };
    const Head head{
        {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         .e_type = ET_EXEC,
         .e_machine = EM_X86_64,
         .e_version = EV_CURRENT,
         .e_phoff = offsetof(Head, segment),
         .e_shoff = offsetof(Head, sections),
         .e_ehsize = sizeof(Elf64_Ehdr),
         .e_phentsize = sizeof(Elf64_Phdr),
         .e_phnum = 1,
         .e_shentsize = sizeof(Elf64_Shdr),
         .e_shnum = 3,
         .e_shstrndx = 1},
        {.p_type = PT_LOAD, .p_flags = PF_X, .p_memsz = 0x2000},
        {{},
         {.sh_type = SHT_STRTAB, .sh_offset = sizeof(Head), .sh_size = sizeof kSectionNames},
         {.sh_name = 1,
          .sh_type = SHT_PROGBITS,
          .sh_offset = sizeof(Head) + sizeof kSectionNames,
          .sh_size = frames.size()}}};
    std::ofstream(path_, std::ios::binary) << raw(head) << raw(kSectionNames) << frames;
  }

  static uint64_t start_of(std::string_view function) { return address_of(function) - 0x10; }

  template <class T>
  static std::string raw(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }

  static std::string debug_frame() {
    FakeBinary binary;
    for (const std::string_view name : kFunctions) {
      if (name == "bare") {
        binary.add_function(start_of(name), {DW_CFA_def_cfa_offset, 16});
      } else if (name != "_start" && name != "sigreturn") {
        binary.add_function(start_of(name),
                            {DW_CFA_def_cfa, kRbpNumber, 16, DW_CFA_offset | kRbpNumber, 2});
      }
    }
    std::string bytes(as_text(binary.find(ElfAddress{kRootFunction})->section->bytes));
    const auto add_entry = [&](uint32_t id, const std::string& body) {
      bytes += raw(static_cast<uint32_t>(body.size() + 4)) + raw(id) + body;
    };
    // The trampoline's frame holds the interrupted instruction, and then its stack pointer.
    const auto signal_cie = static_cast<uint32_t>(bytes.size());
    const Code rules{1,
                     'S',
                     0,
                     1,
                     0x78,
                     kRipNumber,
                     DW_CFA_def_cfa_expression,
                     3,
                     DW_OP_breg7,
                     8,
                     DW_OP_deref,
                     DW_CFA_expression,
                     kRipNumber,
                     2,
                     DW_OP_breg7,
                     0};
    add_entry(UINT32_MAX, std::string(as_text(rules)));
    add_entry(signal_cie, raw(start_of("sigreturn")) + raw(uint64_t{0x100}));
    return bytes;
  }

  TemporaryDirectory directory_;
  std::string path_ = directory_.path() + "/app";
};

// A thread of that program, inside calls such as "_start main load". From "sigreturn" on, it is on
// a signal stack.
struct FakeStack {
  explicit FakeStack(std::string_view calls, uint64_t top_address = 0x70000) {
    uint64_t pc = FakeProgram::address_of(take_word(calls));
    uint64_t fp = 0;
    uint64_t sp = top_address;
    while (!calls.empty()) {
      const std::string_view callee = take_word(calls);
      if (callee == "sigreturn") {
        words = {pc, sp};
        sp = top_address + 0x10000;
      } else {
        words.insert(words.begin(), {fp, pc + 1});
        sp -= 16;
        if (callee != "bare") {
          fp = sp;
          chain.insert(chain.begin(), pc + 1);
        }
      }
      pc = FakeProgram::address_of(callee);
    }
    chain.insert(chain.begin(), pc);
    registers.set(kRipNumber, pc);
    registers.set(kRspNumber, sp);
    registers.set(FakeProgram::kRbpNumber, fp);
  }

  // As much as it takes to find this many frames.
  Bytes copy(size_t frame_count) const {
    return {reinterpret_cast<const uint8_t*>(words.data()),
            std::min(frame_count - 1, words.size() / 2) * 16};
  }

  Registers registers;
  std::vector<uint64_t> words;  // upwards from the stack pointer
  std::vector<uint64_t> chain;  // what the kernel finds by frame pointers
};

}  // namespace sonde
