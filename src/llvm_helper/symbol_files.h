#pragma once

#include <llvm/DebugInfo/DIContext.h>
#include <llvm/DebugInfo/PDB/IPDBSession.h>
#include <llvm/Object/ObjectFile.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace sonde {

// What a profile knows a module by.
struct ModuleIds {
  std::string debug_id;  // a UUID, or a GUID and an age
  std::string code_id;   // of a PE file: its time stamp and its size
};

// The files of one module of macOS or Windows. Addresses count from the module's start.
class SymbolFiles {
 public:
  struct Function {
    uint64_t start = 0;
    uint64_t size_bytes = 0;
    std::string name;  // empty if the debug information has it
  };

  explicit SymbolFiles(ModuleIds ids) : ids_(std::move(ids)) {}

  // Takes what the file adds, if it is of this module.
  void add(const std::string& path);

  bool is_empty() const { return !debug_info_ && functions_.empty(); }
  // About a file that was passed over, as a clause.
  const std::string& problem() const { return problem_; }

  std::optional<Function> function_at(uint64_t address) const;
  // Innermost first.
  llvm::DIInliningInfo calls_at(uint64_t address) const;

 private:
  llvm::Error add_pdb(const std::string& path);
  llvm::Error add_binary(const std::string& path);
  void add_object(std::unique_ptr<llvm::object::ObjectFile> object, const std::string& path);
  void add_functions(const llvm::object::ObjectFile& object, uint64_t base);
  bool is_wanted(const std::string& debug_id, const std::string& code_id, const std::string& path);

  const ModuleIds ids_;
  std::string problem_;
  std::vector<std::unique_ptr<llvm::MemoryBuffer>> contents_;
  std::vector<std::unique_ptr<llvm::object::ObjectFile>> objects_;
  std::unique_ptr<llvm::DIContext> debug_info_;
  uint64_t debug_info_base_ = 0;
  llvm::pdb::IPDBSession* pdb_ = nullptr;  // owned by `debug_info_`
  std::map<uint64_t, Function> functions_;
};

}  // namespace sonde
