#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/text_page.h"

// GitHub's Markdown. No name that goes through these can become markup or a mention.

namespace sonde {

// Empty for an empty name.
std::string markdown_code(std::string_view name);
// For a sentence that may have names in it.
std::string markdown_prose(std::string_view text);

// The cells are Markdown already. A column with no content is left out, and tones are ignored.
std::string markdown_table(const std::vector<TextPage::Column>& columns, const TextRows& rows);

}  // namespace sonde
