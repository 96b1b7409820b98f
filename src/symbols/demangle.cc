#include "symbols/demangle.h"

#define HAVE_DECL_BASENAME 1  // else libiberty declares one that clashes with glibc's
#include <libiberty/demangle.h>

#include <cstdlib>
#include <memory>

#include "base/text.h"

namespace sonde {
namespace {

// The demangler recurses, and keeps its tables on the stack.
constexpr size_t kLongestMangledBytes = 16 * kKiB;

std::string demangle_or_keep(const std::string& name) {
  if (name.size() > kLongestMangledBytes || !(name.starts_with("_Z") || name.starts_with("_R"))) {
    return name;
  }
  constexpr int kFlags = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
  // Rust's legacy names are also valid C++ names, so it goes first.
  char* result = rust_demangle(name.c_str(), 0);
  if (!result) result = cplus_demangle_v3(name.c_str(), kFlags | DMGL_PARAMS | DMGL_RET_DROP);
  // Parameters that are too new for it leave the name itself readable.
  if (!result) result = cplus_demangle_v3(name.c_str(), kFlags);
  const std::unique_ptr<char, void (*)(void*)> owner(result, std::free);
  return result ? result : name;
}

}  // namespace

std::string demangle(std::string_view name) {
  const std::string_view suffix = name.ends_with("@plt") ? "@plt" : "";
  return repair_utf8(demangle_or_keep(std::string(take_until(name, '@'))).append(suffix));
}

std::string_view DemangledNames::operator[](std::string_view name) {
  const auto [entry, is_new] = by_address_.try_emplace(name.data());
  if (is_new) entry->second = results_[results_.intern(demangle(name))];
  return entry->second;
}

}  // namespace sonde
