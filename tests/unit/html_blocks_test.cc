#include "report/html/html_blocks.h"

#include <gtest/gtest.h>

namespace sonde {
namespace {

TEST(OptionAdvice, GoesWithTheRestOfItsSentence) {
  EXPECT_EQ(without_option_advice("and 3 more; --top 0 shows all"), "and 3 more");
  EXPECT_EQ(without_option_advice("5 lost: it overflowed. Lower --rate; or not. Times are low."),
            "5 lost: it overflowed. Times are low.");
  EXPECT_EQ(without_option_advice("Too few samples: run it for longer, or raise --rate."),
            "Too few samples: run it for longer.");
}

TEST(OptionAdvice, IsNeverTheFactItself) {
  for (const std::string_view text : {"--reuse-threads put 5 threads on 2 tracks.", "", ".", "-",
                                      "--", "a: b -- c. operator--x; i--"}) {
    EXPECT_EQ(without_option_advice(text), text);
  }
}

}  // namespace
}  // namespace sonde
