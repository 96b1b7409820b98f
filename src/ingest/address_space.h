#pragma once

#include <vector>

#include "base/hash_map.h"
#include "ingest/mapped_file.h"
#include "runtimes/jit_runtime.h"
#include "unwind/code_map.h"

namespace sonde {

class JitUnwindTables;

struct Mapping : CodeRegion {
  MappedFile* file = nullptr;  // null for generated code
  FileOffset file_offset;
  // These, and the fields of CodeRegion, are filled in when the mapping is first found.
  bool is_bound = false;
  ModuleOffset module_start;

  ModuleOffset to_module(RuntimeAddress address) const {
    return module_start + (address - range.begin);
  }
};

// The executable mappings of a process, or of the kernel. The kernel does not report unmapping, so
// a mapping stays until another covers it.
class AddressSpace final : public CodeMap {
 public:
  void map(Range<RuntimeAddress> range, MappedFile* file, FileOffset file_offset);
  void clear();
  // Valid until the next change.
  const Mapping* find(RuntimeAddress address) const override;
  // The last mapping of a file that starts at or below `address`. Null if there is none.
  const Mapping* find_file_before(RuntimeAddress address) const;

  void add_files_to(HashSet<const MappedFile*>& files) const {
    for (const Mapping& mapping : mappings_) files.insert(mapping.file);
  }

  // They describe generated code, and are null until the process has a jitdump.
  const std::shared_ptr<JitUnwindTables>& jit_tables() const { return jit_tables_; }
  void use_jit_tables(std::shared_ptr<JitUnwindTables> tables) { jit_tables_ = std::move(tables); }

  // Null unless the process has one that describes its own frames.
  const JitRuntime* runtime() const { return runtime_.get(); }
  RuntimeUnwinder* runtime_unwinder() const override { return runtime_.get(); }
  void use_runtime(std::shared_ptr<JitRuntime> runtime) {
    runtime_ = std::move(runtime);
    ++version_;
  }

  // Differs whenever an address may have changed its meaning.
  uint64_t version() const { return version_; }

 private:
  mutable std::vector<Mapping> mappings_;  // sorted, and not overlapping
  std::shared_ptr<JitUnwindTables> jit_tables_;
  std::shared_ptr<JitRuntime> runtime_;
  uint64_t version_ = 0;
};

}  // namespace sonde
