#include "symbols/demangle.h"

#define HAVE_DECL_BASENAME 1  // else libiberty declares one that clashes with glibc's
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>  // as binutils installs it
#endif

#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

// The demangler recurses, and keeps its tables on the stack.
constexpr size_t kLongestMangledBytes = 16 * kKiB;
// A name can refer to its own earlier parts, and so double with every few bytes.
constexpr size_t kLongestDemangledBytes = 1 * kMiB;

using Demangler = int (*)(const char* name, int flags, demangle_callbackref append, void* text);

std::optional<std::string> try_demangler(Demangler demangler, const std::string& name, int flags) {
  // Only a throw stops the demangler.
  const auto append = [](const char* part, size_t size, void* text) {
    if (static_cast<std::string*>(text)->append(part, size).size() > kLongestDemangledBytes) {
      fail("the name is too long");
    }
  };
  std::string text;
  try {
    if (demangler(name.c_str(), flags, append, &text) != 0) return text;
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

std::string demangle_or_keep(const std::string& name) {
  if (name.size() > kLongestMangledBytes || !(name.starts_with("_Z") || name.starts_with("_R"))) {
    return name;
  }
  constexpr int kFlags = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
  // Rust goes first: its legacy names are also valid C++ names.
  std::optional<std::string> result = try_demangler(rust_demangle_callback, name, 0);
  if (!result) {
    result = try_demangler(cplus_demangle_v3_callback, name, kFlags | DMGL_PARAMS | DMGL_RET_DROP);
  }
  // If libiberty cannot read the parameters, try for the name alone.
  if (!result) result = try_demangler(cplus_demangle_v3_callback, name, kFlags);
  return std::move(result).value_or(name);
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
