#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/hash_map.h"
#include "base/id.h"
#include "base/language.h"

namespace sonde {

struct SourceFrame {
  Language language = Language::kPython;
  std::string_view function;
  std::string_view file;
  uint32_t line = 0;  // 0 if unknown
  bool is_interpreted = false;
};

// One address of an interpreter runs every function, and one of compiled code may stand for many.
// So a runtime's walk gives each frame a *stand-in*, an address that no process has and that spells
// out a function and a line. All that compares, joins and interns stacks then works as for C.
class SourceFrames {
 public:
  using Function = Id<struct SourceFunction>;

  explicit SourceFrames(Language language) : language_(language) {}

  Function intern(std::string name, std::string file);
  static RuntimeAddress stand_in(Function function, uint32_t line, bool is_interpreted = false);
  // For code that is no function of the source, such as a runtime's stub.
  RuntimeAddress label(std::string name) { return stand_in(intern(std::move(name), ""), 0); }

  // Nothing unless `address` is a stand-in. It is valid until the next `intern`.
  std::optional<SourceFrame> find(RuntimeAddress address) const;

 private:
  using NameAndFile = std::pair<std::string, std::string>;

  Language language_;
  std::vector<NameAndFile> functions_;
  HashMap<NameAndFile, Function> ids_;
};

}  // namespace sonde
