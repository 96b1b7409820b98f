#pragma once

#include <map>

#include "analysis/call_tree.h"
#include "base/json_writer.h"

namespace sonde {

// The page holds only what passes the export's filter, so it has its own numbers for threads,
// functions and calls. A call is a path of lines from the root, which is call 0.
class PageNumbers {
 public:
  // A line of a function. `frame` is the first that was seen there.
  struct Place {
    const Frame* frame = nullptr;
    uint32_t function_number = 0;
    uint32_t file_number = 0;
  };

  PageNumbers(const Profile& profile, const Filter& filter, Inlined inlined);

  const std::vector<ThreadId>& threads() const { return threads_; }
  const std::vector<Place>& places() const { return places_; }
  const std::vector<StringId>& files() const { return files_; }
  const Filter& filter() const { return filter_; }
  bool has_origin(OriginId origin) const;

  // Adds the stack, unless it is there.
  uint32_t number_of(StackId stack);
  // Of the stacks of a heap site. Most sites have the same ones in several rankings.
  uint32_t number_of_set(std::span<const HeapSite* const> stacks, std::string name);
  // None if the page lacks it.
  std::optional<uint32_t> number_of(FunctionId function) const;
  std::optional<uint32_t> number_of(ThreadId thread) const;

  // The fields "calls", "functions", "files" and "stack_sets". Call it once all stacks have their
  // numbers.
  void write_code(JsonWriter& json) const;

 private:
  struct Call {
    uint32_t place = 0;
    CallId parent;
    bool is_inlined = false;
  };

  uint32_t place_of(const Frame& frame);

  const Profile& profile_;
  const Inlined inlined_;
  const Filter& filter_;
  const std::vector<ThreadId> threads_;  // in rising order
  Table<CallId, Call> calls_;
  CallTreeBuilder<uint32_t, Call> builder_{calls_};
  Table<StackId, CallId> call_of_stack_;
  std::vector<Place> places_{1};  // the first is the root's
  HashMap<std::tuple<FunctionId, StringId, uint32_t>, uint32_t> place_numbers_;
  HashMap<FunctionId, uint32_t> function_numbers_;
  std::vector<const Frame*> first_frames_;  // by function number
  HashMap<StringId, uint32_t> file_numbers_;
  std::vector<StringId> files_;
  std::map<std::vector<int64_t>, uint32_t> set_numbers_;
  std::vector<std::pair<const std::vector<int64_t>*, std::string>> sets_;  // with their names
};

// By this, a row of a heap is found in a set of stacks.
inline int64_t stack_key(const HeapSite& site) { return site.stack ? site.stack.index() + 1 : 0; }

// The fields of one of the page's functions.
void write_page_function(std::string_view name, std::string_view module, std::string_view file,
                         std::string_view kind, JsonWriter& json);

}  // namespace sonde
