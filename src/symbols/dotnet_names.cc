#include "symbols/dotnet_names.h"

#include <absl/strings/ascii.h>

namespace sonde {

std::optional<std::string> dotnet_method_name(std::string_view signature) {
  const size_t scope = signature.find("::");
  const size_t assembly_end = signature.substr(0, scope).rfind("] ");
  const size_t parameters = signature.find('(', scope);
  if (assembly_end == std::string_view::npos || parameters == std::string_view::npos ||
      !(signature.ends_with(']') || signature.ends_with(')'))) {
    return std::nullopt;
  }
  std::string name;
  int depth = 0;
  bool is_in_arity = false;
  for (const char letter : signature.substr(0, scope).substr(assembly_end + 2)) {
    is_in_arity = letter == '`' || (is_in_arity && absl::ascii_isdigit(letter));
    depth += letter == '[';
    if (depth == 0 && !is_in_arity) name += letter == '+' ? '.' : letter;
    depth -= letter == ']';
  }
  return name.append(".").append(signature.substr(0, parameters).substr(scope + 2));
}

}  // namespace sonde
