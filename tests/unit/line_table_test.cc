#include "symbols/line_table.h"

#include <dwarf.h>
#include <gtest/gtest.h>

namespace sonde {
namespace {

// A table of DWARF 4, whose special opcodes start at 13 and add -5 to 8 to the line.
class LineProgram : public testing::Test {
 protected:
  static void put(std::string& text, auto number) {
    text.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  void set_address(uint64_t address) {
    program += {0, 9, DW_LNE_set_address};
    put(program, address);
  }
  void add_row(int byte_count, int line_count) {
    program += static_cast<char>(13 + 14 * byte_count + line_count + 5);
  }
  void end_after(char byte_count) {
    program += {DW_LNS_advance_pc, byte_count, 0, 1, DW_LNE_end_sequence};
  }

  LineTable table(size_t cut_bytes = 0) {
    using namespace std::string_literals;
    const std::string header = "\1\1\1\xfb\16\15"s + "\0\1\1\1\1\0\0\0\1\0\0\1"s + "lib\0\0"s +
                               "a.c\0\0\0\0"s + "b.h\0\1\0\0"s + "/c.h\0\1\0\0"s + '\0';
    put(section, static_cast<uint32_t>(6 + header.size() + program.size()));
    put(section, uint16_t{4});
    put(section, static_cast<uint32_t>(header.size()));
    section += header + program;
    return {{.line = as_bytes(section).first(section.size() - cut_bytes)}, 0};
  }
  // 0 for none.
  static uint32_t line_at(LineTable& lines, uint64_t address) {
    const std::optional<LineTable::Row> row = lines.find({address});
    return row ? row->line : 0;
  }

  std::string program;
  std::string section;
};

TEST_F(LineProgram, NamesFilesWithTheirDirectories) {
  const LineTable lines = table();
  EXPECT_EQ(lines.path_of(0), "");
  EXPECT_EQ(lines.path_of(1), "a.c");
  EXPECT_EQ(lines.path_of(2), "lib/b.h");
  EXPECT_EQ(lines.path_of(3), "/c.h");
  EXPECT_EQ(lines.path_of(4), "");
}

// Three rows for each address fall on every place in a stretch.
TEST_F(LineProgram, TheLastRowOfAnAddressCounts) {
  set_address(0x1000 - 2);
  for (int i = 0; i < 300; ++i) add_row(i % 3 == 0 ? 2 : 0, 1);
  end_after(2);
  LineTable lines = table();
  for (uint64_t at = 0; at < 200; ++at) EXPECT_EQ(line_at(lines, 0x1000 + at), at / 2 * 3 + 4);
  EXPECT_EQ(line_at(lines, 0xfff), 0U);
  EXPECT_EQ(line_at(lines, 0x1000 + 200), 0U);
}

TEST_F(LineProgram, SequencesComeInAnyOrderAndDiscardedOnesHideNone) {
  for (const auto& [address, line] : {std::pair(0x50, 5), {0, 9}, {0x20, 2}, {-1, 8}}) {
    set_address(address);
    add_row(0, line - 1);
    end_after(address <= 0 ? 0x70 : 0x10);
  }
  LineTable lines = table();
  EXPECT_EQ(line_at(lines, 0x10), 0U);
  EXPECT_EQ(line_at(lines, 0x2f), 2U);
  EXPECT_EQ(line_at(lines, 0x30), 0U);
  EXPECT_EQ(line_at(lines, 0x50), 5U);
  EXPECT_FALSE(lines.is_damaged());
}

TEST_F(LineProgram, ATableThatIsCutShortIsDamaged) {
  set_address(0x50);
  add_row(0, 1);
  end_after(4);
  LineTable lines = table(1);
  EXPECT_EQ(line_at(lines, 0x50), 0U);
  EXPECT_EQ(lines.path_of(1), "");
  EXPECT_TRUE(lines.is_damaged());
}

TEST_F(LineProgram, SoIsOneWhoseOpcodeRunsPastTheEnd) {
  program += {0, 9, DW_LNE_set_address};
  LineTable lines = table();
  EXPECT_EQ(line_at(lines, 0x50), 0U);
  EXPECT_TRUE(lines.is_damaged());
}

}  // namespace
}  // namespace sonde
