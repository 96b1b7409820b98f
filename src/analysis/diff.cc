#include "analysis/diff.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/call_sites.h"
#include "analysis/function_names.h"
#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

using NameId = JointTree::NameId;

struct RepeatWeight {
  Selection selection;
  // Kernel time that an ordinary user may not sample, and tasks too brief for a sample.
  int64_t unsampled_ns = 0;

  int64_t total() const { return selection.total.weight + unsampled_ns; }
};

RepeatWeight weigh(const Sides& sides, size_t side, const Repeat& repeat, const Weight& weight) {
  RepeatWeight result{sides[side].select(weight, repeat)};
  if (weight.has_cpu() && have_cpu_accounts(sides)) {
    const int64_t sampled_ns = result.selection.total.weight - result.selection.wait_ns;
    result.unsampled_ns = std::max<int64_t>(*repeat.cpu_ns - sampled_ns, 0);
  }
  return result;
}

// The figures of one side, over the repeats that count.
struct SideTally {
  explicit SideTally(const JointTree& tree)
      : node_selves(tree.nodes().size()),
        node_totals(tree.nodes().size()),
        selves(tree.names().size()),
        totals(tree.names().size()),
        lines(tree.names().size()) {}

  double mean_self(CallId id) const { return node_selves[id] / noise.repeat_count; }

  Moments whole;
  NoiseModel noise;
  int64_t left_out_runs = 0;
  Table<CallId, double> node_selves;
  Table<CallId, Moments> node_totals;
  Table<NameId, Moments> selves;
  Table<NameId, Moments> totals;
  Table<NameId, std::optional<uint32_t>> lines;  // 0 if a function has weight on several
};

void note_line(const Profile& profile, const JointTree& tree, size_t side, StackId stack,
               SideTally& tally) {
  const CallId blamed = tree.nodes()[tree.node_of(side, stack)].blamed;
  while (tree.node_of(side, stack) != blamed) stack = profile.stacks[stack].caller;
  const Frame& frame = profile.frame_of(stack);
  const NameId name = tree.nodes()[blamed].name;
  const uint32_t line = profile.strings[frame.file] == tree.names()[name].file ? frame.line : 0;
  tally.lines[name] = tally.lines[name].value_or(line) == line ? line : 0;
}

// `own` is each node's weight without its callees, summed over the repeat's runs.
void add_repeat(const JointTree& tree, const Repeat& repeat, const Table<CallId, int64_t>& own,
                SideTally& tally) {
  const auto per_run = [&](int64_t sum) {
    return static_cast<double>(sum) / static_cast<double>(repeat.run_count);
  };
  Table<CallId, int64_t> with_callees = own;
  Table<NameId, int64_t> selves(tree.names().size());
  Table<NameId, int64_t> totals(tree.names().size());
  for (size_t index = tree.nodes().size(); index-- > 0;) {
    const CallId id(index);
    const JointTree::Node& node = tree.nodes()[id];
    tally.node_selves[id] += per_run(own[id]);
    tally.node_totals[id].add(per_run(with_callees[id]));
    if (id == kRootCall) break;
    with_callees[node.parent] += with_callees[id];
    selves[tree.nodes()[node.blamed].name] += own[id];
    if (node.is_outermost_of_name) totals[node.name] += with_callees[id];
  }
  for (const NameId id : selves.ids()) {
    tally.selves[id].add(per_run(selves[id]));
    tally.totals[id].add(per_run(totals[id]));
  }
}

// If the weight is a time, repeats that are far slower than the rest are left out.
SideTally tally_side(const Sides& sides, size_t side, std::string_view weight_name,
                     const JointTree& tree) {
  const Profile& profile = sides[side].profile();
  const Weight weight = find_weight(sides[side], weight_name);
  // Which repeats count is known only when all have been weighed.
  std::vector<std::pair<const Repeat*, RepeatWeight>> weighed;
  const RunFigures all = sides[side].figures(noise_of(profile, weight), [&](const Repeat& repeat) {
    return weighed.emplace_back(&repeat, weigh(sides, side, repeat, weight)).second.total();
  });
  const double most = all.noise.is_of_time() ? slowest_to_keep(all.values) : INFINITY;
  SideTally tally(tree);
  tally.noise = all.noise;
  for (size_t i = 0; i < weighed.size(); ++i) {
    const auto& [repeat, part] = weighed[i];
    if (all.values[i] > most) {
      tally.left_out_runs += repeat->run_count;
      --tally.noise.repeat_count;
      continue;
    }
    Table<CallId, int64_t> own(tree.nodes().size());
    part.selection.for_each_stack([&](StackId stack, const Amount& amount) {
      own[stack ? tree.node_of(side, stack) : tree.stackless()] += amount.weight;
      if (stack && amount.weight != 0) note_line(profile, tree, side, stack, tally);
    });
    own[tree.unsampled()] = part.unsampled_ns;
    add_repeat(tree, *repeat, own, tally);
    tally.whole.add(all.values[i]);
  }
  tally.noise.run_count -= static_cast<double>(tally.left_out_runs);
  tally.noise.total = tally.whole.sum / tally.noise.repeat_count;
  return tally;
}

// Finds the caller, or the callee, that accounts for most of each function's change.
class MainPartner {
 public:
  // For each part of the function that has weight on either side. `partner` may be none.
  void add(NameId function, NameId partner, double difference) {
    if (partner) differences_[{function, partner}] += difference;
    NameId& only = only_partners_.try_emplace(function, partner).first->second;
    if (only != partner) only = {};
  }

  bool is_only(NameId function, NameId partner) const {
    return partner && only_partners_.at(function) == partner;
  }

  NameId of(const FunctionChange& change) const {
    if (change.self.is_within_noise()) return {};
    NameId best;
    double best_part = 0.7;
    for (auto at = differences_.lower_bound({change.name, NameId(0)});
         at != differences_.end() && at->first.first == change.name; ++at) {
      const double part = at->second / change.self.difference();
      if (part <= best_part) continue;
      best = at->first.second;
      best_part = part;
    }
    return best;
  }

 private:
  std::map<std::pair<NameId, NameId>, double> differences_;
  std::map<NameId, NameId> only_partners_;
};

// What starts a program, a thread or a library is the same everywhere, and may have no name.
bool is_telling_caller(const Diff& diff, const JointTree::Name& function,
                       const JointTree::Name& caller) {
  const bool is_outermost_site =
      diff.blame == Blame::kSite && function.can_be_blamed && !caller.can_be_blamed;
  const bool is_main = function.text == "main" && caller.module.starts_with("libc");
  return !is_outermost_site && !is_main && !is_start_up_code(caller.text) &&
         !caller.module.starts_with("ld-");
}

void name_partners(const SideTally& before, const SideTally& after, Diff& diff) {
  const Table<CallId, JointTree::Node>& nodes = diff.tree.nodes();
  Table<CallId, NameId> other_caller(nodes.size());  // past any recursion
  MainPartner callers;
  MainPartner callees;
  for (const CallId id : nodes.ids()) {
    const JointTree::Node& node = nodes[id];
    if (node.parent && node.parent != kRootCall) {
      const CallId caller = nodes[node.parent].blamed;
      other_caller[id] =
          nodes[caller].name == node.name ? other_caller[caller] : nodes[caller].name;
    }
    const double difference = after.mean_self(id) - before.mean_self(id);
    if (after.mean_self(id) == 0 && before.mean_self(id) == 0) continue;
    const NameId function = nodes[node.blamed].name;
    callers.add(function, other_caller[node.blamed], difference);
    callees.add(function, node.callee_of_blamed ? nodes[node.callee_of_blamed].name : NameId(),
                difference);
  }
  for (FunctionChange& change : diff.functions) {
    const auto& names = diff.tree.names();
    const NameId caller = callers.of(change);
    if (caller && is_telling_caller(diff, names[change.name], names[caller])) {
      change.caller = caller;
    }
    change.callee = callees.of(change);
    change.is_all_from_caller = callers.is_only(change.name, change.caller);
    change.is_all_in_callee = callees.is_only(change.name, change.callee);
  }
}

// A whole name on one side must not be compared with whatever has it as a part on the other.
template <class TaskId, class Task>
void check_task_names(const Sides& sides, const std::vector<std::string>& names, const char* noun,
                      Table<TaskId, Task> Profile::*tasks) {
  for (const std::string& name : names) {
    const auto has_it = [&](size_t side) {
      return std::ranges::count(sides[side].profile().*tasks, name, &Task::name) != 0;
    };
    if (parse_integer<int32_t>(name) || has_it(0) == has_it(1)) continue;
    fail("only {} has a {} whose whole name is \"{}\"; give a name that both have, or a part of it",
         sides[has_it(0) ? 0 : 1].file(), noun, name);
  }
}

}  // namespace

Sides pair_up(const Profile& before, const std::string& before_file, const Profile& after,
              const std::string& after_file, const Filter& filter, RunOrder order) {
  if (describe_kind(before) != describe_kind(after)) {
    fail("cannot compare profiles of different kinds: {} is {}, but {} is {}", before_file,
         describe_kind(before), after_file, describe_kind(after));
  }
  const std::vector<Weight> weights = available_weights(before);
  for (const Weight& weight : available_weights(after)) {
    const auto same = std::ranges::find(weights, weight.name, &Weight::name);
    if (weight.is_sum && same != weights.end() && same->is_sum && same->unit() != weight.unit()) {
      fail("cannot compare {} with {}: \"{}\" has different units", before_file, after_file,
           printable(weight.name));
    }
  }
  std::array<Filter, 2> filters{filter, filter};
  std::array<std::vector<std::string>, 2> absent;
  for (const std::string& name : filter.functions) {
    const std::array<bool, 2> has_it = which_have_function(before, after, name);
    for (size_t side = 0; side < 2; ++side) {
      if (has_it[side]) continue;
      std::erase(filters[side].functions, name);
      absent[side].push_back(name);
    }
  }
  Sides sides{Repeats(before, before_file, filters[0], absent[0], order),
              Repeats(after, after_file, filters[1], absent[1], order)};
  if (sides[0].is_empty() && sides[1].is_empty()) {
    fail(
        "neither profile recorded anything under \"{}\"; `sonde report --top 0` lists the "
        "functions",
        absl::StrJoin(filter.functions, "\" or \""));
  }
  for (const Repeats& side : sides) {
    try {
      choose_threads(side.profile(), filter);
    } catch (const Error& error) {
      fail("{}: {}", side.file(), error.what());
    }
  }
  check_task_names(sides, filter.processes, "process", &Profile::processes);
  check_task_names(sides, filter.threads, "thread", &Profile::threads);
  return sides;
}

Weight find_weight(const Repeats& side, std::string_view name) {
  try {
    return find_weight(side.profile(), name);
  } catch (const Error& error) {
    fail("{}: {}", side.file(), error.what());
  }
}

bool has_exact_cpu_time(const Sides& sides) {
  return std::ranges::all_of(sides, &Repeats::has_whole_cpu_account);
}

RunFigures measure_total(const Sides& sides, size_t side, const Weight& weight) {
  if (weight.kind == Weight::Kind::kCpu && has_exact_cpu_time(sides)) {
    return sides[side].figures(kNoiseOfTime, [](const Repeat& repeat) { return *repeat.cpu_ns; });
  }
  return sides[side].figures(noise_of(sides[side].profile(), weight), [&](const Repeat& repeat) {
    return weigh(sides, side, repeat, weight).total();
  });
}

Diff diff_profiles(const Sides& sides, std::string_view weight_name, Inlined inlined,
                   std::optional<Blame> blame) {
  const Weight weight = find_weight(sides[1], weight_name);
  // The innermost frames of these are much the same everywhere.
  const bool suits_sites =
      weight.kind == Weight::Kind::kHeap || weight.has_waits() || weight.kind == Weight::Kind::kRss;
  const Blame chosen = blame.value_or(suits_sites ? Blame::kSite : Blame::kFunction);
  Diff diff{weight, chosen, JointTree({&sides[0].profile(), &sides[1].profile()}, inlined, chosen)};
  const std::string_view name = weight_name.empty() ? weight.name : weight_name;
  const SideTally before = tally_side(sides, 0, name, diff.tree);
  const SideTally after = tally_side(sides, 1, name, diff.tree);
  const auto change = [&](const Moments& one, const Moments& other) {
    return compare(one, before.noise, other, after.noise);
  };
  const bool is_exact = weight.kind == Weight::Kind::kCpu && has_exact_cpu_time(sides);
  const auto noise_of_total = [&](const SideTally& side) {
    NoiseModel noise = side.noise;
    if (is_exact) {
      noise.sample_weight = 0;
      noise.resolution = kNoiseOfTime.resolution;
    }
    return noise;
  };
  diff.total = compare(before.whole, noise_of_total(before), after.whole, noise_of_total(after));
  diff.left_out_runs = {before.left_out_runs, after.left_out_runs};
  for (const CallId id : diff.tree.nodes().ids()) {
    diff.node_totals.add(change(before.node_totals[id], after.node_totals[id]));
  }
  for (const NameId id : diff.tree.names().ids()) {
    if (before.totals[id].sum + after.totals[id].sum == 0) continue;
    const std::optional<uint32_t> earlier = before.lines[id];
    const uint32_t line = earlier == 0U ? 0 : after.lines[id].value_or(earlier.value_or(0));
    diff.functions.push_back({.name = id,
                              .self = change(before.selves[id], after.selves[id]),
                              .total = change(before.totals[id], after.totals[id]),
                              .line = chosen == Blame::kSite ? line : 0});
  }
  std::ranges::stable_sort(diff.functions, std::greater(), [](const FunctionChange& entry) {
    return std::tuple(std::abs(entry.self.difference()), entry.self.difference(),
                      std::abs(entry.total.difference()));
  });
  name_partners(before, after, diff);
  return diff;
}

}  // namespace sonde
