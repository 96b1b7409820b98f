#pragma once

#include "report/html/page_numbers.h"
#include "report/text_page.h"

namespace sonde {

// Names are shortened to fit this, which is about half of a wide window.
inline constexpr TextStyle kHtmlTextStyle{.width = 110, .keeps_blocks = true};

// What the terminal would print, as an array of blocks. With `numbers`, they have their links.
void write_blocks(const TextPage& page, const PageNumbers* numbers, JsonWriter& json);

// Whoever reads a page has no command line. This drops each clause that names an option, with the
// rest of its sentence. The first clause stays, since it has the fact that the others advise on.
std::string without_option_advice(std::string_view text);

}  // namespace sonde
