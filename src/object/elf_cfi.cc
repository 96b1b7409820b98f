#include <elf.h>

#include "base/error.h"
#include "object/debug_section.h"
#include "unwind/code_map.h"

namespace sonde {
namespace {

// The call frame information of an ELF binary. Each table is read when it is first needed.
class ElfCfi final : public BinaryCfi {
 public:
  ElfCfi(const ElfFile& file, std::function<SharedObject()> find_debug_file)
      : file_(file), find_debug_file_(std::move(find_debug_file)) {}

  std::optional<Match> find(ElfAddress address) override {
    if (!file_.is_64_bit()) return std::nullopt;
    if (!eh_frame_) eh_frame_ = read_eh_frame();
    if (const auto fde = eh_frame_->find(address)) return Match{&eh_frame_->section(), *fde};
    if (!debug_frame_) debug_frame_ = read_debug_frame();
    if (const auto fde = debug_frame_->find(address)) return Match{&debug_frame_->section(), *fde};
    return std::nullopt;
  }

  ElfAddress entry_point() const override { return file_.entry_point(); }

 private:
  // The program headers come first: they are what the loader believes, and cannot be stripped.
  CfiTable read_eh_frame() const {
    for (const ElfSegment& segment : file_.segments()) {
      if (segment.type != PT_GNU_EH_FRAME) continue;
      const LinkerTable table({file_.bytes_from(segment.address), segment.address});
      if (const std::optional<ElfAddress> address = table.frames_address()) {
        return CfiTable({file_.bytes_from(*address), *address}, table);
      }
    }
    const ElfSection* section = file_.section(".eh_frame");
    return section ? CfiTable({section->bytes, section->address}) : CfiTable();
  }

  CfiTable read_debug_frame() {
    const bool look_further = find_debug_file_ && !has_debug_section(file_, ".debug_frame");
    const SharedElf debug_file = look_further ? as_elf(find_debug_file_()) : nullptr;
    const ElfFile* holder = look_further ? debug_file.get() : &file_;
    try {
      if (holder) debug_frame_bytes_ = DebugSection(*holder, ".debug_frame").plain_copy();
    } catch (const Error&) {
      return {};  // the stacks that needed it show as truncated
    }
    return CfiTable({.bytes = debug_frame_bytes_.bytes(), .is_debug_frame = true});
  }

  const ElfFile& file_;
  std::function<SharedObject()> find_debug_file_;
  std::optional<CfiTable> eh_frame_;
  std::optional<CfiTable> debug_frame_;
  Blob debug_frame_bytes_;
};

}  // namespace

std::unique_ptr<BinaryCfi> ElfFile::open_cfi(std::function<SharedObject()> find_debug_file) const {
  return std::make_unique<ElfCfi>(*this, std::move(find_debug_file));
}

}  // namespace sonde
