#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "object/elf_file.h"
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

// What a recording says about a binary.
struct WantedBinary {
  std::string path;
  std::string build_id;
  std::string debug_id;  // identifies it if there is no build id
};

// Finds files by their identity. A file with the right name and the wrong id is never returned.
class FileFinder {
 public:
  explicit FileFinder(SymbolPlaces places) : places_(std::move(places)) {}

  bool has_chosen_places() const { return places_.were_chosen; }
  KernelSymbolList& kernel_symbols() const { return *kernel_symbols_; }

  // Each is null if nothing was found. These look on this machine only.
  SharedElf find_binary(const WantedBinary& wanted) const;
  SharedElf find_debug_file(const WantedBinary& wanted, const ElfFile* binary) const;

  // These may use the network, if servers were named.
  // The file that dwz moved the shared part of `debug_file` to.
  SharedElf find_supplement(const ElfFile& debug_file) const;
  SharedElf download_binary(const std::string& build_id) const;
  SharedElf download_debug_file(const std::string& build_id) const;
  std::optional<std::string> download_source(const std::string& build_id,
                                             const std::string& source_path) const;
  // The path of a Breakpad .sym file.
  std::optional<std::string> find_breakpad_file(const std::string& name,
                                                const std::string& debug_id) const;

 private:
  SharedElf download_elf(const DebuginfodRequest& request) const;
  std::vector<std::string> paths_by_build_id(const std::string& build_id) const;
  std::optional<std::string> ask_debuginfod(const DebuginfodRequest& request) const;

  SymbolPlaces places_;
  std::shared_ptr<KernelSymbolList> kernel_symbols_ = std::make_shared<KernelSymbolList>();
};

}  // namespace sonde
