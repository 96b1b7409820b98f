#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "object/object_file.h"
#include "object/running_kernel.h"

namespace sonde {

struct DebuginfodRequest {
  enum class Kind : uint8_t { kBinary, kDebugFile, kSource };

  Kind kind;
  std::string build_id;
  std::string source;  // its absolute path
};
// Returns the file's path in the cache. Called from several threads.
using DebuginfodFetch = std::function<std::optional<std::string>(const DebuginfodRequest&)>;

// Where symbols may be found, besides the standard places.
struct SymbolPlaces {
  std::vector<std::string> directories;  // flat, by build id, or a copy of the recorded machine's
  std::vector<std::string> breakpad_directories;
  std::vector<std::string> breakpad_servers;
  std::string breakpad_cache;
  DebuginfodFetch debuginfod;  // empty unless it is to be used
  bool were_chosen = false;    // the user named one of these
  // Saves `url` as `path`, and returns false if it could not. Called from several threads.
  std::function<bool(const std::string& url, const std::string& path)> download;
};

// What a recording says about a binary. The first of `build_id`, `debug_id` and `inode` that is
// known identifies it.
struct WantedBinary {
  std::string path;
  std::string build_id;
  std::string debug_id;
  uint64_t inode = 0;
  uint64_t inode_generation = 0;
  bool is_from_this_machine = false;  // so the path will do if there is no id or inode
  std::optional<int32_t> live_pid;    // of a running process that maps it
  Range<RuntimeAddress> range;        // where it was mapped
};

// How far a search for a binary goes. Each includes those before it.
enum class SearchScope : uint8_t {
  kThisMachine,
  kServers,
  kDebugFiles,  // a debug file will do: it has no code, but it tells the addresses of the segments
};

struct FoundBinary {
  SharedObject file;
  std::string problem;  // why `file` is null
};

struct SupplementLink;

// Finds files by their identity. A file with the right name and the wrong id is never returned.
class FileFinder {
 public:
  explicit FileFinder(SymbolPlaces places) : places_(std::move(places)) {}

  bool has_chosen_places() const { return places_.were_chosen; }
  KernelSymbolList& kernel_symbols() const { return *kernel_symbols_; }

  FoundBinary find_binary(const WantedBinary& wanted, SearchScope scope) const;
  // On this machine. Null if there is none.
  SharedObject find_debug_file(const WantedBinary& wanted, const SharedObject& binary) const;
  // Those of Mach-O, PE and PDB that lie where the module's would. Their ids are not checked.
  std::vector<std::string> find_foreign_files(const std::string& debug_name,
                                              const WantedBinary& wanted) const;

  // These may use the network, if servers were named.
  // The file that dwz moved the shared part of `debug_file` to.
  SharedObject find_supplement(const ObjectFile& debug_file, const SupplementLink& link) const;
  SharedObject download_debug_file(const std::string& build_id) const;
  std::optional<std::string> download_source(const std::string& build_id,
                                             const std::string& source_path) const;
  // The path of a Breakpad .sym file.
  std::optional<std::string> find_breakpad_file(const std::string& name,
                                                const std::string& debug_id) const;

 private:
  SharedObject download_object(const DebuginfodRequest& request) const;
  std::vector<std::string> paths_by_build_id(const std::string& build_id) const;
  std::optional<std::string> ask_debuginfod(const DebuginfodRequest& request) const;

  SymbolPlaces places_;
  std::shared_ptr<KernelSymbolList> kernel_symbols_ = std::make_shared<KernelSymbolList>();
};

}  // namespace sonde
