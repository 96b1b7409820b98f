#pragma once

#include "base/file.h"
#include "report/html/html_report.h"
#include "symbols/module_symbols.h"

namespace sonde {

// For a page that shows source code. `finder` must outlive it.
inline SourceReader make_source_reader(const FileFinder& finder) {
  return [&finder](const Module& module, const std::string& path) -> std::optional<SourceFile> {
    std::optional<std::string> text = read_source_file(module, path, finder);
    if (!text) return std::nullopt;
    const UniqueFd local = open_regular_file(path);
    return SourceFile{std::move(*text), local ? file_modified_unix_ns(local.get()) : 0};
  };
}

}  // namespace sonde
