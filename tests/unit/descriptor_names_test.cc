#include "source/proc/descriptor_names.h"

#include <gmock/gmock.h>

#include <map>

namespace sonde {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::Pair;

TEST(DescriptorNames, ASocketIsNamedByTheEndThatServes) {
  const std::string_view table =
      "sl local_address rem_address st tx_queue rx_queue tr tm->when retrnsmt uid timeout inode\n"
      " 0: 00000000:0050 00000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 1 1\n"
      " 1: 0100007F:0050 0200000A:C350 01 00000000:00000000 00:00000000 00000000 0 0 2 1\n"
      " 2: 0100007F:C351 0300000A:1538 01 00000000:00000000 00:00000000 00000000 0 0 3 1\n"
      " 3: 0100007F:C352 0300000A:1538 06 00000000:00000000 03:00000100 00000000 0 0 0 3\n"
      " 4: 00000000000000000000000001000000:C353 B80D0120000000000000000005000000:01BB 01"
      " 00000000:00000000 00:00000000 00000000 0 0 4 1\n"
      " 5: 0000000000000000FFFF00000100007F:C354 0000000000000000FFFF00000400000A:18EB 01"
      " 00000000:00000000 00:00000000 00000000 0 0 5 1\n";
  TargetsByInode targets;
  name_internet_sockets("tcp", parse_internet_sockets(table), targets);
  std::map<uint64_t, std::string> names;
  for (const auto& [inode, target] : targets) {
    names[inode] = (target.is_inbound ? "in " : "out ") + target.name;
  }
  EXPECT_THAT(names,
              ElementsAre(Pair(1, "in tcp port 80"), Pair(2, "in tcp port 80, from 10.0.0.2"),
                          Pair(3, "out tcp 10.0.0.3:5432"), Pair(4, "out tcp [2001:db8::5]:443"),
                          Pair(5, "out tcp 10.0.0.4:6379")));
}

TEST(DescriptorNames, AUnixSocketsPathMayHaveSpaces) {
  const std::vector<UnixSocket> sockets = parse_unix_sockets(
      "Num RefCount Protocol Flags Type St Inode Path\n"
      "0000: 00000002 00000000 00010000 0001 01   71 /run/my db.sock\n"
      "0000: 00000003 00000000 00000000 0001 03 72\n"
      "0000: 00000003 00000000 00000000 0001 03 73 @bus\n");
  EXPECT_THAT(sockets, testing::Contains(FieldsAre(71, "/run/my db.sock")));
  EXPECT_THAT(sockets, testing::Contains(FieldsAre(73, "@bus")));
}

TEST(DescriptorNames, OnlyFilesPipesAndSocketsHaveNames) {
  DescriptorNames names;
  EXPECT_EQ(names.name(1, 9, "/var/db")->name, "/var/db");
  EXPECT_EQ(names.name(1, 1, "pipe:[5]")->name, "pipe:[5] (stdout)");
  EXPECT_EQ(names.name(1, 3, "pipe:[5]")->name, "pipe:[5]");
  EXPECT_FALSE(names.name(1, 3, "anon_inode:[eventpoll]"));
  EXPECT_FALSE(names.name(1, 3, ""));
}

}  // namespace
}  // namespace sonde
