#pragma once

#include <deque>
#include <map>

#include "base/byte_reader.h"
#include "base/file.h"
#include "ingest/address_space.h"
#include "model/profile.h"
#include "object/jitdump_format.h"

namespace sonde {

// The call frame information in the jitdumps of a process. A stack is unwound once, as its sample
// arrives, so the files are followed while the runtime writes them.
class JitUnwindTables {
 public:
  // `inherited` is of the process that this one was forked from, or null.
  JitUnwindTables(bool is_imported, std::shared_ptr<const JitUnwindTables> inherited);

  void add_file(UniqueFd file) {
    files_.push_back({std::move(file)});
    read_until_clock_ns_ = INT64_MIN;
  }
  // Takes in the code that was loaded by then.
  void advance_to(int64_t clock_ns);
  // Null unless a function that has unwind information is there. Valid as long as this is.
  const Mapping* find(RuntimeAddress address) const;

 private:
  // Never freed, since the cache of rules knows it by its address.
  class Unwindable final : public BinaryCfi {
   public:
    Unwindable(Range<RuntimeAddress> range, std::string eh_frame);
    std::optional<Match> find(ElfAddress address) override;
    ElfAddress entry_point() const override { return {}; }

    const std::string& eh_frame() const { return eh_frame_; }
    const Mapping& mapping() const { return mapping_; }

   private:
    std::string eh_frame_;
    CfiTable table_;
    Mapping mapping_;
  };

  struct Load {
    int64_t clock_ns = 0;
    Range<RuntimeAddress> range;
    std::optional<RuntimeAddress> moved_from;
    std::string eh_frame;
  };
  struct Code {
    RuntimeAddress end;
    const Unwindable* unwindable = nullptr;
  };
  struct File {
    UniqueFd fd;
    uint64_t offset = 0;   // of the next record; 0 until the header is read
    std::string eh_frame;  // for the next code that is loaded
  };
  using CodeByStart = std::map<RuntimeAddress, Code>;

  bool read_more(File& file);
  void read_record(const jitdump::RecordHeader& header, QuietByteReader body, File& file);
  std::pair<CodeByStart::iterator, CodeByStart::iterator> code_in(Range<RuntimeAddress> range);
  void apply(Load load);

  const bool is_imported_;
  std::shared_ptr<const JitUnwindTables> inherited_;  // `code_` points into it
  std::vector<File> files_;
  int64_t read_until_clock_ns_ = INT64_MIN;
  std::deque<Load> pending_;
  CodeByStart code_;
  std::deque<Unwindable> unwindables_;
};

}  // namespace sonde
