#pragma once

#include <string>
#include <string_view>

// Names for the rows of a summary, where there is little room.

namespace sonde {

// As `shorten_name`, and without the suffix of a compiler's copy.
std::string brief_name(std::string_view name, size_t width);

// "outer > inner", "outer > ... > inner" unless the call is direct, or the one that is not empty. A
// name is not repeated, and where there is no room for both only the outer is given.
std::string name_call(std::string_view outer, std::string_view inner, size_t width,
                      bool is_direct = true);

// Of a module, or of "file:line", whose line is kept.
std::string shorten_place(std::string_view place, size_t width);

}  // namespace sonde
