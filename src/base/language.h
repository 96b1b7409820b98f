#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace sonde {

// Those whose frames sonde gets from their runtimes.
enum class Language : uint8_t { kPython, kJava, kJavaScript, kDotNet };

// The modules that hold those frames, in the same order.
inline constexpr std::array<std::string_view, 4> kLanguageModuleNames = {
    "[python]", "[java]", "[javascript]", "[dotnet]"};

constexpr bool is_node_binary(std::string_view file_name) {
  return file_name == "node" || file_name == "nodejs" || file_name.starts_with("libnode.so");
}

// Generated code that nothing describes.
inline constexpr std::string_view kUnnamedCodeName = "[unnamed JIT code]";

constexpr std::string_view module_name_of(Language language) {
  return kLanguageModuleNames[static_cast<size_t>(language)];
}

}  // namespace sonde
