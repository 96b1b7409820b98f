#pragma once

#include "analysis/joint_tree.h"
#include "analysis/repeats.h"

namespace sonde {

// Before, and after.
using Sides = std::array<Repeats, 2>;

// Whether there is no BEFORE, so that AFTER stands for both.
inline bool is_alone(const Sides& sides) { return &sides[0].profile() == &sides[1].profile(); }

inline bool have_cpu_accounts(const Sides& sides) {
  return sides[0].has_cpu_account() && sides[1].has_cpu_account();
}

struct FunctionChange {
  JointTree::NameId name;
  Change self;
  Change total;
  // Each is set only if it accounts for most of the change of `self`.
  JointTree::NameId callee;
  JointTree::NameId caller;
  // Whether `callee` or `caller` has all of `self`, on both sides.
  bool is_all_in_callee = false;
  bool is_all_from_caller = false;
  uint32_t line = 0;  // of a site, if the function has only one

  bool is_new() const { return total.before == 0; }
  bool has_vanished() const { return total.after == 0; }
};

struct Diff {
  Weight weight;
  Blame blame;
  JointTree tree;
  Change total;
  std::array<int64_t, 2> left_out_runs{};
  Table<CallId, Change> node_totals;
  std::vector<FunctionChange> functions;  // those with any weight, by the change of `self`
};

// Throws unless the profiles are of one kind, and one ran what `filter` names.
Sides pair_up(const Profile& before, const std::string& before_file, const Profile& after,
              const std::string& after_file, const Filter& filter,
              RunOrder order = RunOrder::kApart);

// Throws, naming the file, if the side lacks the weight.
Weight find_weight(const Repeats& side, std::string_view name);

// Whether the kernel's accounts give all the CPU time of both sides, so that sampling adds no
// noise.
bool has_exact_cpu_time(const Sides& sides);

// A weight's total. CPU time includes the unsampled part, if both sides know that part.
RunFigures measure_total(const Sides& sides, size_t side, const Weight& weight);

// Without `blame`, heaps and waits go by site, and the rest by function.
Diff diff_profiles(const Sides& sides, std::string_view weight_name, Inlined inlined,
                   std::optional<Blame> blame);

}  // namespace sonde
