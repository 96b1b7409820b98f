#include "cli/output_name.h"

#include <unistd.h>

#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "os/machine.h"

namespace sonde {
namespace {

// `rest` follows "%q{", and loses all up to the closing brace.
std::string_view take_variable_value(std::string_view& rest) {
  if (!contains(rest, "}")) fail("\"%q{{{}\" lacks its \"}}\"", rest);
  const std::string name(take_until(rest, '}'));
  const std::string_view value = environment_value(name.c_str());
  if (value.empty()) {
    fail("%q{{{0}}} needs the environment variable {0}, which is unset or empty", name);
  }
  return value;
}

}  // namespace

std::string expand_output_name(std::string_view pattern) {
  std::string name;
  const auto take = [&](std::string_view code) {
    const bool is_next = pattern.starts_with(code);
    if (is_next) pattern.remove_prefix(code.size());
    return is_next;
  };
  while (!pattern.empty()) {
    if (take("%p")) {
      name += std::to_string(getpid());
    } else if (take("%h")) {
      name += this_machine().host_name;
    } else if (take("%q{")) {
      name += take_variable_value(pattern);
    } else if (take("%%")) {
      name += '%';
    } else {
      name += pattern.front();
      pattern.remove_prefix(1);
    }
  }
  return name;
}

}  // namespace sonde
