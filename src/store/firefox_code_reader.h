#pragma once

#include <vector>

#include "base/json_reader.h"
#include "model/profile.h"

namespace sonde {

// Adds one set of string, function, frame and stack tables to a profile that has its modules. Up to
// format 59 each thread has a set; later ones share a single set.
class FirefoxCodeReader {
 public:
  // Unless `is_symbolicated`, frames that have only an address are left without a function.
  FirefoxCodeReader(JsonValue tables, JsonValue shared, JsonValue meta, bool is_symbolicated,
                    Profile& profile);

  // Both take -1 for none.
  StringId string(int64_t index);
  StackId stack(int64_t index) const;

 private:
  ModuleId module(int64_t index) const;
  void read_symbols(JsonValue table);
  void read_functions(JsonValue table, JsonValue resources, JsonValue sources);
  void read_frames(JsonValue table, const std::vector<Category>& categories, bool is_symbolicated);
  void read_stacks(JsonValue table);

  Profile& profile_;
  std::vector<JsonValue> strings_;
  std::vector<SymbolId> symbols_;
  std::vector<FunctionId> functions_;
  std::vector<FrameId> frames_;
  std::vector<StackId> stacks_;
};

}  // namespace sonde
