#pragma once

#include <string_view>

#include "base/json_reader.h"

// The formats that sonde knows and does not read. Each answer is a clause that names the format,
// and the way to convert it if there is one. It is empty for any other file.

namespace sonde {

std::string_view describe_other_format(std::string_view start);
std::string_view describe_other_json(JsonValue root);

}  // namespace sonde
