#include "store/firefox_code_reader.h"

#include <algorithm>

#include "store/firefox_format.h"
#include "store/json_columns.h"

namespace sonde {
namespace {

std::vector<Category> read_categories(JsonValue meta) {
  std::vector<Category> categories;
  for (const JsonValue& entry : meta["categories"].items()) {
    const auto* style =
        std::ranges::find(kCategoryStyles, entry["name"].text(), &CategoryStyle::name);
    categories.push_back(style == kCategoryStyles.end()
                             ? Category::kOther
                             : static_cast<Category>(style - kCategoryStyles.begin()));
  }
  return categories;
}

}  // namespace

FirefoxCodeReader::FirefoxCodeReader(JsonValue tables, JsonValue shared, JsonValue meta,
                                     bool is_symbolicated, Profile& profile)
    : profile_(profile),
      strings_((tables["stringArray"] ? tables : shared)["stringArray"].items()) {
  read_symbols(tables["nativeSymbols"]);
  read_functions(tables["funcTable"], tables["resourceTable"], shared["sources"]);
  read_frames(tables["frameTable"], read_categories(meta), is_symbolicated);
  read_stacks(tables["stackTable"]);
}

StringId FirefoxCodeReader::string(int64_t index) {
  if (index == -1) return {};
  return profile_.strings.intern(strings_[checked_index(index, strings_.size(), "string")].text());
}

StackId FirefoxCodeReader::stack(int64_t index) const {
  return optional_row(index, stacks_, "stack");
}

ModuleId FirefoxCodeReader::module(int64_t index) const {
  return index == -1 ? ModuleId() : ModuleId(checked_index(index, profile_.modules.size(), "lib"));
}

void FirefoxCodeReader::read_symbols(JsonValue table) {
  const std::vector<int64_t> names = table["name"].integers();
  const std::vector<int64_t> libs = read_column(table, "libIndex", names.size());
  const std::vector<int64_t> addresses = read_column(table, "address", names.size());
  const std::vector<int64_t> sizes = read_optional_column(table, "functionSize", names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    symbols_.push_back(
        profile_.symbols.add({ModuleId(checked_index(libs[i], profile_.modules.size(), "lib")),
                              {static_cast<uint64_t>(addresses[i])},
                              static_cast<uint32_t>(std::max<int64_t>(sizes[i], 0)),
                              string(names[i])}));
  }
}

void FirefoxCodeReader::read_functions(JsonValue table, JsonValue resources, JsonValue sources) {
  std::vector<ModuleId> resource_modules;
  for (const int64_t lib :
       read_optional_column(resources, "lib", resources["name"].numbers().size())) {
    resource_modules.push_back(module(lib));
  }
  std::vector<StringId> source_files;
  for (const int64_t name : sources["filename"].integers()) source_files.push_back(string(name));

  const std::vector<int64_t> names = table["name"].integers();
  const std::vector<int64_t> resource = read_optional_column(table, "resource", names.size());
  const std::vector<int64_t> source = read_optional_column(table, "source", names.size());
  const std::vector<int64_t> file_name = read_optional_column(table, "fileName", names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    const StringId file =
        source[i] != -1 ? optional_row(source[i], source_files, "source") : string(file_name[i]);
    functions_.push_back(profile_.functions.add(
        {string(names[i]), optional_row(resource[i], resource_modules, "resource"), file}));
  }
}

void FirefoxCodeReader::read_frames(JsonValue table, const std::vector<Category>& categories,
                                    bool is_symbolicated) {
  const std::vector<int64_t> functions = table["func"].integers();
  const auto column = [&](const char* name) {
    return read_optional_column(table, name, functions.size());
  };
  const std::vector<int64_t> addresses = column("address");
  const std::vector<int64_t> depths = column("inlineDepth");
  const std::vector<int64_t> category_indexes = column("category");
  const std::vector<int64_t> symbols = column("nativeSymbol");
  const std::vector<int64_t> lines = column("line");
  const std::vector<int64_t> libs = column("lib");
  for (size_t i = 0; i < functions.size(); ++i) {
    const FunctionId id = functions_[checked_index(functions[i], functions_.size(), "func")];
    Function& function = profile_.functions[id];
    if (libs[i] != -1) function.module = module(libs[i]);
    Frame frame{.module = function.module,
                .function = id,
                .symbol = optional_row(symbols[i], symbols_, "native symbol"),
                .file = function.file,
                .line = static_cast<uint32_t>(std::max<int64_t>(lines[i], 0)),
                .inline_depth = static_cast<uint8_t>(std::clamp<int64_t>(depths[i], 0, UINT8_MAX)),
                .category = optional_row(category_indexes[i], categories, "category")};
    if (addresses[i] != -1) frame.address = {static_cast<uint64_t>(addresses[i])};
    if (!is_symbolicated && !frame.symbol && profile_.name_of(id).starts_with("0x")) {
      frame.function = {};
    }
    frames_.push_back(profile_.frames.add(frame));
  }
}

void FirefoxCodeReader::read_stacks(JsonValue table) {
  const std::vector<int64_t> frames = table["frame"].integers();
  // From format 66, a stack gives the distance back to its caller, and 0 for none.
  const bool has_offsets = bool(table["prefixOffset"]);
  const auto prefixes = read_column(table, has_offsets ? "prefixOffset" : "prefix", frames.size());
  for (size_t i = 0; i < frames.size(); ++i) {
    int64_t caller = prefixes[i];
    if (has_offsets) caller = caller <= 0 ? -1 : static_cast<int64_t>(i) - caller;
    stacks_.push_back(profile_.stacks.add(
        {stack(caller), frames_[checked_index(frames[i], frames_.size(), "frame")]}));
  }
}

}  // namespace sonde
