#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "base/text.h"
#include "ingest/argument_filter.h"
#include "passes/argument_removal.h"
#include "profile_builder.h"

namespace sonde {
namespace {

using ::testing::ElementsAre;
using Words = std::vector<std::string>;

ExistingNames few_names() {
  return {[](std::string_view path) {
            return path == "a.c" || path == "/usr/include" || path == "./my tool";
          },
          [](std::string_view name) { return name == "make" || name == "test"; }};
}

std::string kept_of(Words arguments) {
  arguments.insert(arguments.begin(), "app");
  const Words kept = filter_command(arguments, few_names());
  return absl::StrJoin(kept.begin() + 1, kept.end(), " ");
}

void expect_each_kept(const Words& words) {
  for (const std::string& word : words) EXPECT_EQ(kept_of({word}), word);
}

void expect_each_omitted(const Words& words) {
  for (const std::string& word : words) EXPECT_EQ(kept_of({word}), kOmitted) << word;
}

TEST(ArgumentFilter, KeepsTheNamesOfOptions) {
  expect_each_kept({"-", "--", "-v", "-xzf", "-pthread", "--dry-run", "--log_level", "--noEmit",
                    "--sha256", "--64", "--db.pool-size", "--empty="});
}

TEST(ArgumentFilter, KeepsFilesThatExistWhereverTheyStand) {
  expect_each_kept({"a.c", "./my tool", "--input=a.c", "-I/usr/include", "if=a.c", "-in=a.c"});
  expect_each_omitted({"b.c", "/usr/include/b.h", "if=b.c"});
  EXPECT_EQ(kept_of({"-I/nowhere", "--input=b.c"}), "-I<omitted> --input=<omitted>");
}

TEST(ArgumentFilter, OmitsAnyOtherValue) {
  expect_each_omitted({"hunter", "postgres://me:pw@db/shop", "Authorization: Bearer abc",
                       "cc -c a.c", "TOKEN=abc", "c2VjcmV0cw==", "c2VjcmV0c2U=", "me:pw"});
  EXPECT_EQ(kept_of({"--password=x", "--password", "x"}),
            "--password=<omitted> --password <omitted>");
  EXPECT_EQ(kept_of({"--url=a?key=1", "--a b=c"}), "--url=<omitted> <omitted>");
}

TEST(ArgumentFilter, TakesTheRestOfAShortOptionForItsValue) {
  for (const char* word : {"-pSECRET", "-psecret", "-phunter2", "-p7391", "-pabc=def", "-p=abc"}) {
    EXPECT_EQ(kept_of({word}), "-p<omitted>") << word;
  }
  expect_each_kept({"-j8", "-O2", "-DN=4", "-workers=16"});
}

TEST(ArgumentFilter, KeepsPlainNumbers) {
  expect_each_kept({"0", "007", "-1", "0.125", "12345", "25000000", "1048576", "30s", "4GiB"});
  expect_each_omitted({"493817", "123456789012", "0042", "1.2.3", "12ab", "0x1f", "-493817", ".",
                       "10000000000000000", "1234.5678"});
}

TEST(ArgumentFilter, WantsFewerDigitsOfAValueThatIsNoKnownQuantity) {
  expect_each_kept({"--foo=250", "--foo=8080", "--foo=4096", "--port=5432", "--batch-size=1234"});
  EXPECT_EQ(kept_of({"--port", "5432", "1234"}), "--port 5432 1234");
  EXPECT_EQ(kept_of({"--pin=1234", "--pin", "1234"}), "--pin=<omitted> --pin <omitted>");
  EXPECT_EQ(kept_of({"--passport=1234", "--port=493817"}), "--passport=<omitted> --port=<omitted>");
  EXPECT_EQ(kept_of({"AUTH", "1234", "5678"}), "<omitted> <omitted> <omitted>");
  expect_each_omitted({"PIN=1234"});
}

TEST(ArgumentFilter, KeepsAProgramUnlessItMayBeAValue) {
  EXPECT_EQ(kept_of({"9", "make"}), "9 make");
  EXPECT_EQ(kept_of({"--password", "test"}), "--password <omitted>");
}

TEST(ArgumentFilter, LetsNoRandomKeyThroughThatStartsWithDashes) {
  std::mt19937 random(1);
  for (int i = 0; i < 5000; ++i) {
    std::string bytes(16, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    for (const std::string& key :
         {absl::WebSafeBase64Escape(bytes), absl::Base64Escape(bytes), to_hex(as_bytes(bytes))}) {
      for (const char* start : {"", "-", "--"}) {
        ASSERT_FALSE(contains(kept_of({start + key}), key.substr(0, 12))) << start << key;
      }
    }
  }
}

TEST(ArgumentFilter, EndsAJoinedCommandAtItsFirstOmission) {
  EXPECT_THAT(filter_joined_command("app -j 2 --phrase my 3 -cats", {}),
              ElementsAre("app", "-j", "2", "--phrase", kOmitted));
  EXPECT_THAT(filter_joined_command("app a.c", {}), ElementsAre("app", kOmitted));
  EXPECT_THAT(filter_joined_command(" ", {}), ElementsAre());
}

TEST(ArgumentFilter, DoesNotTakeATitleForTheProgram) {
  const auto kept = [](const Words& words, std::string_view task_name) {
    return absl::StrJoin(filter_process_command(words, task_name, few_names()), "|");
  };
  EXPECT_EQ(kept({"nginx: pw=abc", "", ""}, "nginx"), "nginx|<omitted>");
  EXPECT_EQ(kept({"app --role 3 --key=abc 4"}, "app"), "app|--role|3|--key=<omitted>");
  EXPECT_EQ(kept({"redis://:abc@db/app", "-v"}, "app"), "app|-v");
  EXPECT_EQ(kept({"worker-for-key-Zm9vYmFy"}, "worker-for-key-"), "worker-for-key-");
  EXPECT_EQ(kept({"./my tool", "1"}, "renamed"), "./my tool|1");
  EXPECT_EQ(kept({"gone/a-very-long-program"}, "a-very-long-pro"), "a-very-long-program");
}

TEST(ArgumentFilter, KeepsTheRoleInATitle) {
  EXPECT_EQ(filter_title("nginx: worker process", "nginx"), "nginx: worker process");
  EXPECT_EQ(filter_title("nginx: master process nginx -g pw", "nginx"),
            "nginx: master process <omitted>");
  EXPECT_EQ(filter_title("postgres: 15/main: checkpointer ", "postgres"), "postgres: checkpointer");
  EXPECT_EQ(filter_title("postgres: ann writer [local] idle", "postgres"), "postgres: <omitted>");
  EXPECT_EQ(filter_title("postgres: io worker 2 3", "postgres"), "postgres: io worker 2 <omitted>");
  EXPECT_EQ(filter_title("php-fpm: pool 493817", "php-fpm8.2"), "php-fpm: pool <omitted>");
  EXPECT_EQ(filter_title("hunter2: worker", "nginx"), "");
  EXPECT_EQ(filter_title("nginx worker", "nginx"), "");
}

TEST(ArgumentRemoval, FindsThemInNamesNotesAndMarkers) {
  Profile profile = ProfileBuilder().profile;
  const ProcessId first = profile.processes.add({.pid = 8, .name = "db abc", .program = "db"});
  profile.processes[first].arguments = {"db", "abc"};
  profile.processes[first].former_programs = {{1, "sh", {"sh", "abc"}}};
  profile.processes.add({.pid = 9, .name = "db def"});
  profile.processes.add({.pid = 10, .name = "my tool", .program = "my tool"});
  const ThreadId heir = profile.threads.add({first, 11, "older abc"});
  const ThreadId named = profile.threads.add({first, 12, "GC Thread#0"});
  const std::array labels = {profile.strings.intern("db abc (tid 8)"),
                             profile.strings.intern("db abc"), profile.strings.intern("db def"),
                             profile.strings.intern("operator new")};
  profile.recording.command = {"sh", "abc"};
  profile.recording.name = "db abc";
  profile.diagnostics.note("db abc (pid 8) still runs.");
  profile.diagnostics.count(Damage::kLostRecords, 3);

  remove_all_arguments(profile);
  EXPECT_THAT(profile.recording.command, ElementsAre());
  EXPECT_EQ(profile.recording.name, "db");
  EXPECT_EQ(profile.processes[first],
            (Process{.pid = 8, .name = "db", .program = "db", .former_programs = {{1, "sh"}}}));
  EXPECT_EQ(profile.processes[ProcessId(3)].name, "my tool");
  EXPECT_EQ(profile.threads[heir].name, "older");
  EXPECT_EQ(profile.threads[named].name, "GC Thread#0");
  EXPECT_EQ(profile.strings[labels[0]], "db (tid 8)");
  EXPECT_EQ(profile.strings[labels[1]], "db");
  EXPECT_THAT(std::string(profile.strings[labels[2]]), ::testing::StartsWith("db #"));
  EXPECT_EQ(profile.strings[labels[3]], "operator new");
  EXPECT_THAT(profile.diagnostics.notes(), ElementsAre(Note{"db (pid 8) still runs."}));
  EXPECT_EQ(profile.diagnostics.lost(), 3U);
}

}  // namespace
}  // namespace sonde
