#include "object/file_finder.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>
#include <isa-l/crc.h>
#include <unistd.h>

#include <algorithm>

#include "base/build_id.h"
#include "base/byte_reader.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/special_paths.h"
#include "base/text.h"
#include "object/debug_id.h"
#include "object/debug_section.h"
#include "object/process_files.h"

namespace sonde {
namespace {

constexpr std::string_view kSystemDebugDirectory = "/usr/lib/debug";

using Paths = std::vector<std::string>;

template <class Accept>
SharedObject first_accepted(const Paths& paths, Accept accept) {
  for (const std::string& path : paths) {
    if (SharedObject file = ObjectFile::try_open(path); file && accept(file)) return file;
  }
  return nullptr;
}

// The first line of a .sym file is MODULE SYSTEM ARCH ID NAME.
bool is_breakpad_file_of(const std::string& path, const std::string& debug_id) {
  const UniqueFd fd = open_regular_file(path);
  const std::string start = fd ? read_at(fd.get(), 0, kKiB) : "";
  std::string_view text = start;
  if (!take_word(text).ends_with("MODULE")) return false;
  take_word(text);
  take_word(text);
  return absl::EqualsIgnoreCase(std::string(take_word(text)), debug_id);
}

// Ids come from files, and go into paths and URLs.
bool is_hex_id(std::string_view id) {
  return id.size() > 2 && id.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

std::string build_id_path(std::string_view directory, std::string_view build_id) {
  return fmt::format("{}/.build-id/{}/{}", directory, build_id.substr(0, 2), build_id.substr(2));
}

// Where `perf record` keeps a copy of each binary that had samples.
std::string perf_cache_directory() {
  const std::string chosen(environment_value("PERF_BUILDID_DIR"));
  return chosen.empty() ? fmt::format("{}/.debug", environment_value("HOME")) : chosen;
}

struct DebugLink {
  std::string name;
  uint32_t crc = 0;
};

std::optional<DebugLink> read_debug_link(const SharedObject& binary) {
  const auto elf = as_elf(binary);
  const ElfSection* section = elf ? elf->section(".gnu_debuglink") : nullptr;
  if (!section) return std::nullopt;
  QuietByteReader reader(section->bytes);
  DebugLink link{std::string(reader.c_string())};
  reader.skip(-reader.position() % 4);
  link.crc = reader.u32();
  return reader.ok() ? std::optional(link) : std::nullopt;
}

bool has_recorded_id(const WantedBinary& wanted) {
  // An id of zeros stands for "unknown".
  return !wanted.build_id.empty() || wanted.debug_id.find_first_not_of('0') != std::string::npos;
}

bool is_wanted_build(const ObjectFile& file, const WantedBinary& wanted) {
  if (file.is_debug_only()) return false;
  return wanted.build_id.empty() ? file.debug_id() == wanted.debug_id
                                 : same_build_id(file.build_id(), wanted.build_id);
}

// A `candidate` need not be the recorded path: /proc/PID/exe, for one, is only a guess.
SharedObject open_candidate(const std::string& candidate, const WantedBinary& wanted,
                            std::string& problem) {
  const UniqueFd fd = open_regular_file(candidate);
  if (!fd) {
    if (candidate == wanted.path && errno == EACCES) problem = "the file may not be read";
    return nullptr;
  }
  const bool is_recorded_path = candidate.ends_with(wanted.path);
  try {
    if (has_recorded_id(wanted)) {
      SharedObject file = ObjectFile::read(fd.get(), wanted.path);
      if (is_wanted_build(*file, wanted)) return file;
    } else if (wanted.inode != 0 ? has_inode(fd.get(), wanted.inode, wanted.inode_generation)
                                 : is_recorded_path) {
      return ObjectFile::read(fd.get(), wanted.path);
    }
    if (is_recorded_path) problem = "the file at its path is a different build";
  } catch (const Error& error) {
    if (is_recorded_path) problem = fmt::format("the file is corrupt: {}", error.what());
  }
  return nullptr;
}

FoundBinary open_at_recorded_place(const WantedBinary& wanted) {
  FoundBinary found{.problem = "the file was not found"};
  if (wanted.path == kVdsoPath) {
    const SharedObject own = read_own_vdso();
    // A 32-bit process has another vDSO.
    const bool must_be_ours = wanted.is_from_this_machine && wanted.range.begin.value > UINT32_MAX;
    if (own && (has_recorded_id(wanted) ? is_wanted_build(*own, wanted) : must_be_ours)) {
      found.file = own;
    }
  } else if (!has_recorded_id(wanted) && wanted.inode == 0 && !wanted.is_from_this_machine) {
    found.problem = "it was recorded on another machine, without a build id";
  } else {
    const Paths candidates =
        wanted.live_pid ? paths_through_process(*wanted.live_pid, wanted.range, wanted.path)
                        : Paths{wanted.path};
    for (const std::string& candidate : candidates) {
      if (!found.file) found.file = open_candidate(candidate, wanted, found.problem);
    }
  }
  return found;
}

bool is_of_macos_or_windows(const std::string& path) {
  const UniqueFd fd = open_regular_file(path);
  const std::string start = fd ? read_at(fd.get(), 0, 16) : "";
  constexpr std::array kMagics = {"\xcf\xfa\xed\xfe", "\xca\xfe\xba", "MZ", "Microsoft C/C++"};
  return std::ranges::any_of(kMagics, [&](const char* magic) { return start.starts_with(magic); });
}

// Windows has another separator.
std::string last_name_in(std::string_view path) {
  return std::string(path.substr(path.find_last_of("/\\") + 1));
}

}  // namespace

Paths FileFinder::find_foreign_files(const std::string& debug_name,
                                     const WantedBinary& wanted) const {
  if (!is_hex_id(wanted.debug_id)) return {};
  const std::string name = last_name_in(debug_name);
  const std::string binary = last_name_in(wanted.path);
  const std::string in_bundle = "Contents/Resources/DWARF/" + name;
  Paths directories = places_.directories;
  if (wanted.path.starts_with('/')) directories.push_back(directory_name(wanted.path));
  Paths paths;
  for (const std::string& directory : directories) {
    // The third is where a symbol store of Microsoft's has it. An application's dSYM has its name.
    for (const std::string& leaf :
         {in_bundle, fmt::format("{}.dSYM/{}", name, in_bundle),
          fmt::format("{0}/{1}/{0}", name, wanted.debug_id),
          fmt::format("{}.app.dSYM/{}", name, in_bundle),
          fmt::format("{}.framework.dSYM/{}", name, in_bundle), name, binary}) {
      std::string path = fmt::format("{}/{}", directory, leaf);
      if (std::ranges::count(paths, path) == 0 && is_of_macos_or_windows(path)) {
        paths.push_back(std::move(path));
      }
    }
  }
  return paths;
}

Paths FileFinder::paths_by_build_id(const std::string& build_id) const {
  if (!is_hex_id(build_id)) return {};
  Paths paths;
  for (const std::string& directory : places_.directories) {
    paths.push_back(build_id_path(directory, build_id) + ".debug");
    paths.push_back(build_id_path(directory, build_id));
  }
  paths.push_back(build_id_path(kSystemDebugDirectory, build_id) + ".debug");
  const std::string in_perf_cache = build_id_path(perf_cache_directory(), build_id);
  for (const char* leaf : {"/elf", "/debug", "/vdso", ""}) paths.push_back(in_perf_cache + leaf);
  return paths;
}

FoundBinary FileFinder::find_binary(const WantedBinary& wanted, SearchScope scope) const {
  FoundBinary found = open_at_recorded_place(wanted);
  if (found.file || !has_recorded_id(wanted)) return found;

  Paths paths;
  for (const std::string& directory : places_.directories) {
    paths.push_back(fmt::format("{}/{}", directory, base_name(wanted.path)));
    paths.push_back(fmt::format("{}/{}", directory, wanted.path));
  }
  std::ranges::move(paths_by_build_id(wanted.build_id), std::back_inserter(paths));
  found.file = first_accepted(
      paths, [&](const SharedObject& file) { return is_wanted_build(*file, wanted); });
  if (!found.file && scope >= SearchScope::kServers) {
    found.file = download_object({DebuginfodRequest::Kind::kBinary, wanted.build_id});
  }
  if (!found.file && scope == SearchScope::kDebugFiles) {
    found.file = find_debug_file(wanted, nullptr);
    if (!found.file) found.file = download_debug_file(wanted.build_id);
  }
  return found;
}

SharedObject FileFinder::find_debug_file(const WantedBinary& wanted,
                                         const SharedObject& binary) const {
  const std::optional<DebugLink> link = read_debug_link(binary);
  const std::string name(base_name(wanted.path));
  Paths names{name + ".debug", name + ".dbg", name};
  if (link) names.insert(names.begin(), link->name);

  const std::string home = directory_name(binary ? binary->path() : wanted.path);
  Paths directories{home, home + "/.debug", fmt::format("{}{}", kSystemDebugDirectory, home)};
  for (const std::string& directory : places_.directories) {
    directories.push_back(directory);
    directories.push_back(fmt::format("{}/{}", directory, directory_name(wanted.path)));
  }
  Paths paths = paths_by_build_id(wanted.build_id);
  for (const std::string& directory : directories) {
    for (const std::string& leaf : names) paths.push_back(fmt::format("{}/{}", directory, leaf));
  }

  const auto belongs_to_binary = [&](const ObjectFile& file) {
    if (!wanted.build_id.empty() && !file.build_id().empty()) {
      return same_build_id(file.build_id(), wanted.build_id);
    }
    return link && crc32_gzip_refl(0, file.bytes().data(), file.bytes().size()) == link->crc;
  };
  SharedObject symbols_only;
  SharedObject with_dwarf = first_accepted(paths, [&](const SharedObject& file) {
    const bool has_dwarf = file->has_debug_info();
    if ((!has_dwarf && file->symbol_names().empty()) || !belongs_to_binary(*file)) return false;
    if (!has_dwarf && !symbols_only) symbols_only = file;
    return has_dwarf;
  });
  return with_dwarf ? with_dwarf : symbols_only;
}

SharedObject FileFinder::find_supplement(const ObjectFile& debug_file,
                                         const SupplementLink& link) const {
  Paths paths = paths_by_build_id(link.id);
  paths.push_back(link.path);
  // A relative path counts from the real place of the debug file, which is often behind a link.
  paths.push_back(
      fmt::format("{}/{}", directory_name(resolve_links(debug_file.path())), link.path));
  for (const std::string& directory : places_.directories) {
    paths.push_back(fmt::format("{}/{}", directory, base_name(link.path)));
  }
  SharedObject found = first_accepted(paths, [&](const SharedObject& file) {
    const auto elf = as_elf(file);
    return elf && same_build_id(supplement_id_of(*elf), link.id);
  });
  return found ? found : download_debug_file(link.id);
}

SharedObject FileFinder::download_debug_file(const std::string& build_id) const {
  return download_object({DebuginfodRequest::Kind::kDebugFile, build_id});
}

SharedObject FileFinder::download_object(const DebuginfodRequest& request) const {
  const std::optional<std::string> path = ask_debuginfod(request);
  if (!path) return nullptr;
  SharedObject file = ObjectFile::try_open(*path);
  if (file && same_build_id(file->build_id(), request.build_id)) return file;
  unlink(path->c_str());  // such as the error page of a proxy
  return nullptr;
}

std::optional<std::string> FileFinder::download_source(const std::string& build_id,
                                                       const std::string& source_path) const {
  if (!source_path.starts_with('/')) return std::nullopt;
  const std::optional<std::string> path =
      ask_debuginfod({DebuginfodRequest::Kind::kSource, build_id, source_path});
  return path ? read_file(*path) : std::nullopt;
}

std::optional<std::string> FileFinder::find_breakpad_file(const std::string& name,
                                                          const std::string& debug_id) const {
  if (!is_hex_id(debug_id) || debug_id == debug_id_from_build_id("") || name.empty() ||
      name == ".." || contains(name, "/")) {
    return std::nullopt;
  }
  const std::string stem(absl::StripSuffix(name, ".pdb"));
  const std::string relative = fmt::format("{}/{}/{}.sym", name, debug_id, stem);
  const auto is_right = [&](const std::string& path) {
    return is_breakpad_file_of(path, debug_id);
  };
  for (const std::string& directory : places_.breakpad_directories) {
    std::string path = fmt::format("{}/{}", directory, relative);
    if (is_right(path)) return path;
  }
  if (places_.breakpad_servers.empty() || !places_.download) return std::nullopt;
  std::string cache_path = fmt::format("{}/{}", places_.breakpad_cache, relative);
  if (is_right(cache_path)) return cache_path;
  for (const std::string& server : places_.breakpad_servers) {
    const std::string url = fmt::format("{}{}{}", server, server.ends_with('/') ? "" : "/",
                                        percent_encode(relative, "/"));
    if (!places_.download(url, cache_path)) continue;
    if (is_right(cache_path)) return cache_path;
    unlink(cache_path.c_str());  // such as the error page of a proxy
  }
  return std::nullopt;
}

std::optional<std::string> FileFinder::ask_debuginfod(const DebuginfodRequest& request) const {
  if (!places_.debuginfod || !is_hex_id(request.build_id)) return std::nullopt;
  return places_.debuginfod(request);
}

}  // namespace sonde
