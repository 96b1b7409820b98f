#include "report/html/page_numbers.h"

#include "analysis/call_sites.h"
#include "analysis/function_names.h"
#include "report/html/html_columns.h"

namespace sonde {
namespace {

std::string_view kind_of_code(const Profile& profile, const Frame& frame) {
  if (!frame.address && profile.name_of(frame.function).starts_with('[')) return "label";
  const ModuleKind kind = frame.module ? profile.modules[frame.module].kind : ModuleKind::kUser;
  if (kind == ModuleKind::kKernel || frame.category == Category::kKernel) return "kernel";
  if (kind == ModuleKind::kJit) return "generated";
  return !is_folded(profile) && is_library_frame(profile, frame) ? "library" : "program";
}

}  // namespace

PageNumbers::PageNumbers(const Profile& profile, const Filter& filter, Inlined inlined)
    : profile_(profile),
      inlined_(inlined),
      filter_(filter),
      threads_(choose_threads(profile, filter)),
      call_of_stack_(profile.stacks.size()) {
  calls_.add({0, kRootCall});
}

uint32_t PageNumbers::place_of(const Frame& frame) {
  const StringId file = frame.line != 0 ? frame.file : StringId();
  const auto [place, is_new] =
      place_numbers_.try_emplace({frame.function, file, frame.line}, places_.size());
  if (!is_new) return place->second;
  const auto function = function_numbers_.try_emplace(frame.function, first_frames_.size());
  if (function.second) first_frames_.push_back(&frame);
  const auto file_number = file_numbers_.try_emplace(file, files_.size());
  if (file_number.second) files_.push_back(file);
  places_.push_back({&frame, function.first->second, file_number.first->second});
  return place->second;
}

uint32_t PageNumbers::number_of(StackId stack) {
  const auto key_of = [&](const Frame& frame) { return place_of(frame); };
  return builder_.add_stack(profile_, stack, inlined_, call_of_stack_, key_of).index();
}

uint32_t PageNumbers::number_of_set(std::span<const HeapSite* const> stacks, std::string name) {
  std::vector<int64_t> keys;
  for (const HeapSite* site : stacks) keys.push_back(stack_key(*site));
  std::ranges::sort(keys);
  const auto [entry, is_new] = set_numbers_.try_emplace(std::move(keys), sets_.size());
  if (is_new) sets_.emplace_back(&entry->first, std::move(name));
  return entry->second;
}

bool PageNumbers::has_origin(OriginId origin) const {
  return std::ranges::any_of(threads_, [&](ThreadId id) {
    return profile_.processes[profile_.threads[id].process].origin == origin;
  });
}

std::optional<uint32_t> PageNumbers::number_of(FunctionId function) const {
  const auto found = function_numbers_.find(function);
  return found == function_numbers_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<uint32_t> PageNumbers::number_of(ThreadId thread) const {
  const auto found = std::ranges::lower_bound(threads_, thread);
  if (found == threads_.end() || *found != thread) return std::nullopt;
  return found - threads_.begin();
}

void PageNumbers::write_code(JsonWriter& json) const {
  json.key("calls").object([&] {
    write_steps(calls_, json.key("parent_steps"),
                [](const Call& call) { return call.parent.index(); });
    json.key("functions").values(calls_, [&](const Call& call) {
      return call.place == 0 ? -1 : int64_t{places_[call.place].function_number};
    });
    write_column(calls_, json.key("inlined"),
                 [](const Call& call) { return int{call.is_inlined}; });
    write_column(calls_, json.key("lines"), [&](const Call& call) {
      return call.place == 0 ? 0 : int64_t{places_[call.place].frame->line};
    });
    write_column(calls_, json.key("files"),
                 [&](const Call& call) { return int64_t{places_[call.place].file_number}; });
  });
  json.key("functions").objects(first_frames_, [&](const Frame* frame) {
    const Function& function = profile_.functions[frame->function];
    write_page_function(profile_.strings[function.name], module_name(profile_, function.module),
                        profile_.strings[function.file], kind_of_code(profile_, *frame), json);
  });
  json.key("files").values(files_, [&](StringId file) { return profile_.strings[file]; });
  json.key("stack_sets").objects(sets_, [&](const auto& set) {
    json.field("name", set.second);
    write_steps(*set.first, json.key("key_steps"));
  });
}

void write_page_function(std::string_view name, std::string_view module, std::string_view file,
                         std::string_view kind, JsonWriter& json) {
  constexpr size_t kShortNameWidth = 48;
  const std::string short_name = shorten_name(name, kShortNameWidth);
  json.field("name", name);
  json.field("short_name", short_name == name ? "" : short_name);
  json.field("module", module);
  json.field("file", file);
  json.field("kind", kind);
}

}  // namespace sonde
