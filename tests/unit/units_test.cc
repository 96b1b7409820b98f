#include "report/units.h"

#include <gtest/gtest.h>

#include <map>

#include "base/file.h"
#include "base/text.h"

namespace sonde {
namespace {

// tests/e2e/test_page_units.py holds the HTML page to the same table.
TEST(Units, AreThoseOfTheTable) {
  const std::map<std::string_view, std::string (*)(int64_t)> formats = {
      {"duration", format_duration},
      {"bytes", format_bytes},
      {"count", format_count},
      {"percent", [](int64_t part) { return format_percent(part, 10'000, 1); }}};
  const std::string table = read_file(SONDE_FINDINGS "/../../data/units.tsv").value_or("");
  ASSERT_FALSE(table.empty());
  for_each_line(table, [&](std::string_view line) {
    const auto format = formats.at(take_word(line));
    const int64_t value = parse_integer<int64_t>(take_word(line)).value_or(-1);
    EXPECT_EQ(format(value), trim(line)) << value;
  });
}

}  // namespace
}  // namespace sonde
