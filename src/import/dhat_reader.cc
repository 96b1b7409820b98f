#include "import/dhat_reader.h"

#include <algorithm>

#include "base/text.h"
#include "export/dhat_writer.h"
#include "store/json_columns.h"

namespace sonde {
namespace {

// Removes ":NUMBER" from the end.
std::optional<uint32_t> take_last_number(std::string_view& text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::optional<uint32_t> number = parse_integer<uint32_t>(text.substr(colon + 1));
  if (number) text = text.substr(0, colon);
  return number;
}

// Where the group in parentheses that ends `text` starts. Names and paths have such groups too.
size_t start_of_last_group(std::string_view text) {
  size_t depth = 0;
  for (size_t at = text.size(); text.ends_with(')') && at-- > 1;) {
    if (text[at] == ')') ++depth;
    if (text[at] == '(' && --depth == 0) return text[at - 1] == ' ' ? at : std::string_view::npos;
  }
  return std::string_view::npos;
}

}  // namespace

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

// "0xADDRESS: function (file:line)", with or without a column, or "... (in /path/of/object)".
Frame DhatReader::parse_frame(std::string_view text) {
  Frame frame{.category = Category::kUser};
  if (std::string_view rest = text; text.starts_with("0x")) {
    if (const auto address = parse_integer<uint64_t>(take_until(rest, ':'), 16)) {
      frame.address = {*address & INT64_MAX};
      text = trim(rest);
    }
  }
  if (const size_t open = start_of_last_group(text); open != std::string_view::npos) {
    std::string_view place = text.substr(open + 1, text.size() - open - 2);
    if (place.starts_with("in ")) {
      const std::string path(place.substr(3));
      ModuleId& module = modules_[path];
      if (!module) module = profile_.modules.add({std::string(base_name(path)), path});
      frame.module = module;
      text = text.substr(0, open - 1);
    } else if (const std::optional<uint32_t> last = take_last_number(place)) {
      frame.line = take_last_number(place).value_or(*last);
      if (place != "???") frame.file = profile_.strings.intern(place);
      text = text.substr(0, open - 1);
    }
  }
  text = text.substr(0, text.find("@@"));  // a symbol's version
  const bool is_named = text != "???";
  const StringId name = profile_.strings.intern(
      is_named       ? text
      : frame.module ? fmt::format("??? in {}", profile_.modules[frame.module].name)
                     : kUnknownCodeName);
  FunctionId& function = functions_[{name, frame.module, frame.file}];
  if (!function) function = profile_.functions.add({name, frame.module, frame.file, is_named});
  frame.function = function;
  return frame;
}

// Inlined calls have the address of their caller. So has a recursion, which repeats the frame.
StackId DhatReader::read_stack(JsonValue indexes, const std::vector<Frame>& frames) {
  std::vector<int64_t> outermost_first = indexes.integers();
  std::ranges::reverse(outermost_first);
  StackId stack;
  const Frame* physical = nullptr;
  uint8_t depth = 0;
  bool starts_unnamed = false;
  for (const int64_t index : outermost_first) {
    const Frame& listed = frames[checked_index(index, frames.size(), "frame")];
    // Valgrind walks on into the program's arguments.
    if (starts_unnamed && profile_.name_of(listed.function) == "_start") stack = {};
    if (!stack) starts_unnamed = !profile_.functions[listed.function].is_named;
    const bool is_inlined = physical && physical != &listed && listed.address &&
                            listed.address->value != 0 && listed.address == physical->address;
    depth = is_inlined ? std::min(depth + 1, UINT8_MAX) : 0;
    if (!is_inlined) physical = &listed;
    FrameId& id = frames_[{listed.function, listed.address.value_or(ModuleOffset()).value,
                           listed.line, depth}];
    if (!id) {
      id = profile_.frames.add(listed);
      profile_.frames[id].inline_depth = depth;
    }
    stack = index_.intern(stack, id);
  }
  return stack;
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
  const std::string command = root["cmd"].text_or("");
  const std::string name(base_name(std::string_view(command).substr(0, command.find(' '))));
  if (profile_.recording.name.empty()) profile_.recording.name = command;
  const auto pid = static_cast<int32_t>(root["pid"].optional_integer().value_or(0));
  Thread thread{
      .process = profile_.processes.add(
          {.pid = pid, .name = name, .heap_peak_time = root["tg"].optional_integer().value_or(0)}),
      .tid = pid,
      .name = name,
      .is_main = true};

  std::vector<Frame> frames;
  for (const JsonValue& text : root["ftbl"].items()) frames.push_back(parse_frame(text.text()));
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
