#pragma once

#include <array>

#include "analysis/call_tree.h"

namespace sonde {

// Who is charged for a sample or a block.
enum class Blame : bool {
  kFunction,  // the innermost that exists as machine code of its own in either build
  kSite,      // the innermost of the program's own, outside libraries
};

// The stacks of two profiles in one call tree, in which functions are matched by name.
class JointTree {
 public:
  using NameId = Id<struct Name>;
  struct Name {
    std::string text;
    std::string_view module;
    std::string_view file;
    bool can_be_blamed = false;
  };
  struct Node {
    NameId name;
    CallId parent;
    bool is_inlined = false;
    CallId blamed;            // itself, or a caller
    CallId callee_of_blamed;  // on the way here
    bool is_outermost_of_name = true;
  };

  JointTree(const std::array<const Profile*, 2>& profiles, Inlined inlined, Blame blame);

  // The nodes of weight that has no stack.
  CallId stackless() const { return stackless_; }
  CallId unsampled() const { return unsampled_; }

  CallId node_of(size_t side, StackId stack) const { return nodes_by_stack_[side][stack]; }
  const Table<CallId, Node>& nodes() const { return nodes_; }
  const Table<NameId, Name>& names() const { return names_; }

 private:
  NameId intern(std::string_view text, std::string_view file = {});
  Table<FunctionId, NameId> add_names(const Profile& profile, const Profile& other, Inlined inlined,
                                      Blame blame);
  void mark_recursion();

  Table<NameId, Name> names_;
  Table<CallId, Node> nodes_;
  HashSet<std::string_view> shared_names_;
  HashMap<std::string_view, std::string_view> new_signatures_;  // old to new
  // By text, and for one of `shared_names_` also by file.
  HashMap<std::pair<std::string, std::string_view>, NameId> names_by_text_;
  CallId stackless_;
  CallId unsampled_;
  std::array<Table<StackId, CallId>, 2> nodes_by_stack_;
};

}  // namespace sonde
