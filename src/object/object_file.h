#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/blob.h"
#include "base/file.h"

namespace sonde {

class BinaryCfi;
class ObjectFile;
using SharedObject = std::shared_ptr<const ObjectFile>;

struct CodeSegment {
  FileOffset offset;
  ElfAddress address;
  uint64_t file_size = 0;
  uint64_t memory_size = 0;
};

// An executable, a library or a debug file, in any format. It is held in memory so that it outlives
// its path. It never changes, so threads may share it.
class ObjectFile {
 public:
  // Throws if the content is not usable.
  static SharedObject read(int fd, std::string path);
  // Null if the file is missing or unusable.
  static SharedObject try_open(const std::string& path);
  virtual ~ObjectFile() = default;

  const std::string& path() const { return path_; }
  Bytes bytes() const { return content_.bytes(); }
  // See `file_identity`. Empty if it was not read from a file.
  const std::string& identity() const { return file_identity_; }
  // The file at `path()`, if that is still this one.
  UniqueFd reopen() const;

  // In hex; empty if there is none.
  virtual const std::string& build_id() const = 0;
  // See debug_id.h. Without a build id, it is a hash of the start of the code.
  virtual std::string debug_id() const = 0;
  // As `uname -m` spells it; empty for a processor that sonde does not know.
  virtual std::string_view arch_name() const = 0;
  // As opposed to a library.
  virtual bool is_program() const = 0;
  // True if it describes code that it does not hold, as a separate debug file does.
  virtual bool is_debug_only() const = 0;
  virtual bool has_debug_info() const = 0;
  // The names in its full symbol table, each ended by a NUL. Empty if it is stripped.
  virtual std::string_view symbol_names() const = 0;

  // Of a function or a variable that it defines for other files.
  virtual std::optional<ElfAddress> exported_address(std::string_view name) const = 0;

  struct Variable {
    std::string_view name;
    Range<ElfAddress> range;
  };
  // The one that holds `address`, by the file's own symbols. It takes a pass over all of them.
  virtual std::optional<Variable> variable_at(ElfAddress address) const = 0;

  // The address that module offsets count from.
  virtual ElfAddress base_address() const = 0;
  // Where its last segment ends in memory.
  virtual ElfAddress end_address() const = 0;
  virtual std::vector<CodeSegment> code_segments() const = 0;
  // The address that `offset` gets when `size` bytes from there are mapped as code.
  virtual std::optional<ElfAddress> address_of_mapping(FileOffset offset, uint64_t size) const = 0;
  // The bytes from `address` to the end of its segment.
  virtual Bytes bytes_from(ElfAddress address) const = 0;
  // The result must not outlive this file. `find_debug_file`, which may be empty, is called if
  // unwind tables may have been stripped into one.
  virtual std::unique_ptr<BinaryCfi> open_cfi(
      std::function<SharedObject()> find_debug_file) const = 0;

 protected:
  ObjectFile(Blob content, std::string path)
      : content_(std::move(content)), path_(std::move(path)) {}

 private:
  Blob content_;
  std::string path_;
  std::string file_identity_;
};

}  // namespace sonde
