#include "import/dhat_reader.h"

#include <algorithm>

#include "base/text.h"
#include "export/dhat_writer.h"
#include "import/valgrind_frames.h"
#include "store/json_columns.h"

namespace sonde {

bool is_dhat_file(JsonValue root) { return root.is_object() && root["dhatFileVersion"]; }

void DhatReader::read_recording(JsonValue root) {
  if (const int64_t version = root["dhatFileVersion"].integer(); version != 2) {
    fail("it has DHAT's format {}, and sonde reads 2, which Valgrind writes from 3.17 on", version);
  }
  if (!root["pps"].is_array() || !root["ftbl"].is_array()) fail("it lacks \"pps\" or \"ftbl\"");
  const int64_t end_time = checked_count(root["te"].integer(), "te");
  if (profile_.heap) {
    profile_.heap->end_time = std::max(profile_.heap->end_time, end_time);
    return;
  }
  // The mode is free text. What matters is whether blocks have lifetimes.
  const HeapMode mode = root["bklt"].is_true()                  ? HeapMode::kHeap
                        : contains(root["mode"].text(), "copy") ? HeapMode::kCopy
                                                                : HeapMode::kAdHoc;
  profile_.heap = {mode,
                   false,
                   std::string(root["tu"].text()),
                   std::string(root["Mtu"].text()),
                   root["tuth"].optional_integer().value_or(0),
                   end_time};
  profile_.recording.loss_is_known = profile_.recording.truncation_is_known = false;
}

StackId DhatReader::read_stack(JsonValue indexes, const std::vector<FrameId>& frames) {
  std::vector<FrameId> outermost_first;
  for (const int64_t index : indexes.integers()) {
    outermost_first.push_back(frames[checked_index(index, frames.size(), "frame")]);
  }
  std::ranges::reverse(outermost_first);
  return add_valgrind_stack(outermost_first, profile_, code_);
}

HeapSite DhatReader::read_site(JsonValue point, JsonValue root) {
  const auto count = [&](const char* key) {
    try {
      return static_cast<int64_t>(std::min<uint64_t>(point[key].unsigned_integer(), INT64_MAX));
    } catch (const Error&) {
      fail("a program point has no count in \"{}\"", key);
    }
  };
  HeapSite site{.total = {count("tb"), count("tbk")}};
  if (profile_.heap->mode == HeapMode::kHeap) {
    site.at_own_peak = {count("mb"), count("mbk")};
    site.at_peak = {count("gb"), count("gbk")};
    site.at_exit = {count("eb"), count("ebk")};
    site.lifetimes = count("tl");
  }
  if (root["bkacc"].is_true()) {
    site.accesses = {count("rb"), count("wb"), histograms_.read(point["acc"])};
  }
  return site;
}

void DhatReader::add_file(JsonValue root) {
  read_recording(root);
  const std::string name = set_command(profile_, root["cmd"].text_or(""));
  const auto pid = static_cast<int32_t>(root["pid"].optional_integer().value_or(0));
  Thread thread{
      .process = profile_.processes.add(
          {.pid = pid, .name = name, .heap_peak_time = root["tg"].optional_integer().value_or(0)}),
      .tid = pid,
      .name = name,
      .is_main = true};

  std::vector<FrameId> frames;
  for (const JsonValue& text : root["ftbl"].items()) {
    frames.push_back(parse_valgrind_frame(text.text(), code_));
  }
  for (const JsonValue& point : root["pps"].items()) {
    HeapSite site = read_site(point, root);
    site.stack = read_stack(point["fs"], frames);
    if (site.stack && profile_.name_of(outermost_frame(profile_, site.stack).function) ==
                          kUncountedAccessesName) {
      site.accesses.reset();
    }
    thread.heap_sites.push_back(std::move(site));
  }
  profile_.threads.add(std::move(thread));
}

}  // namespace sonde
