#include "base/hash_map.h"
#include "store/firefox_writer_parts.h"
#include "store/sonde_key.h"

namespace sonde {
namespace {

constexpr int kLibraryResource = 1;
// In the order of RunState.
constexpr std::array kStateMarkerNames = {"Running", "Woken",      "Preempted", "Sleeping",
                                          "Blocked", "Other wait", "Unknown"};

template <class Tag>
int64_t index_or_minus_one(Id<Tag> id) {
  return id ? int64_t{id.index()} : -1;
}

std::optional<uint32_t> unless_zero(uint32_t value) {
  return value == 0 ? std::nullopt : std::optional(value);
}

size_t module_name_index(const Profile& profile, ModuleId id) {
  return profile.strings.size() + id.index();
}

void write_strings(const Profile& profile, JsonWriter& json) {
  json.key("stringArray").array([&] {
    for (const std::string& text : profile.strings) json.value(text);
    for (const Module& module : profile.modules) json.value(module.name);
    for (const SampledEvent& event : profile.events) json.value(event.name);
    for (const char* name : kStateMarkerNames) json.value(name);
  });
}

void write_function_tables(const Profile& profile, JsonWriter& json) {
  std::vector<ModuleId> modules;
  for (const ModuleId id : profile.modules.ids()) modules.push_back(id);
  write_table("resourceTable", modules, json, [&](auto column) {
    column("lib", std::identity());
    column("name", [&](ModuleId id) { return module_name_index(profile, id); });
    column("host", same_in_each_row(nullptr));
    column("type", same_in_each_row(kLibraryResource));
  });
  write_table("nativeSymbols", profile.symbols, json, [&](auto column) {
    column("libIndex", [](const Symbol& symbol) { return symbol.module; });
    column("address", [](const Symbol& symbol) { return symbol.start.value; });
    column("name", [](const Symbol& symbol) { return symbol.name; });
    column("functionSize", [](const Symbol& symbol) { return unless_zero(symbol.size_bytes); });
  });

  std::vector<StringId> files;
  HashMap<StringId, std::optional<size_t>> source_of_file;
  for (const Function& function : profile.functions) {
    if (function.file && source_of_file.try_emplace(function.file, files.size()).second) {
      files.push_back(function.file);
    }
  }
  write_table("sources", files, json, [&](auto column) {
    column("filename", std::identity());
    for (const char* name : {"id", "sourceMapURL"}) column(name, same_in_each_row(nullptr));
    for (const char* name : {"startLine", "startColumn"}) column(name, same_in_each_row(1));
  });
  write_table("funcTable", profile.functions, json, [&](auto column) {
    column("name", [](const Function& function) { return function.name; });
    column("resource",
           [](const Function& function) { return index_or_minus_one(function.module); });
    column("source", [&](const Function& function) { return source_of_file[function.file]; });
    for (const char* name : {"isJS", "relevantForJS"}) column(name, same_in_each_row(false));
    for (const char* name : {"lineNumber", "columnNumber"}) column(name, same_in_each_row(nullptr));
  });
}

void write_frame_tables(const Profile& profile, JsonWriter& json) {
  write_table("frameTable", profile.frames, json, [&](auto column) {
    column("address", [](const Frame& frame) {
      return frame.address ? static_cast<int64_t>(frame.address->value) : -1;
    });
    column("inlineDepth", [](const Frame& frame) { return frame.inline_depth; });
    column("category", [](const Frame& frame) { return static_cast<int>(frame.category); });
    column("func", [](const Frame& frame) { return frame.function; });
    column("nativeSymbol", [](const Frame& frame) { return frame.symbol; });
    column("line", [&](const Frame& frame) {
      return is_in_other_file(profile, frame) ? std::nullopt : unless_zero(frame.line);
    });
    for (const char* name : {"subcategory", "innerWindowID"}) column(name, same_in_each_row(0));
    column("column", same_in_each_row(nullptr));
  });
  write_table("stackTable", profile.stacks, json, [&](auto column) {
    column("frame", [](const StackNode& node) { return node.frame; });
    column("prefix", [](const StackNode& node) { return node.caller; });
  });
}

}  // namespace

StringId event_name_index(const Profile& profile, EventId event) {
  return StringId(profile.strings.size() + profile.modules.size() + event.index());
}

StringId state_name_index(const Profile& profile, RunState state) {
  return event_name_index(profile, EventId(profile.events.size() + static_cast<size_t>(state)));
}

void write_firefox_code(const Profile& profile, JsonWriter& json) {
  write_strings(profile, json);
  write_function_tables(profile, json);
  write_frame_tables(profile, json);
}

}  // namespace sonde
