#include "analysis/joint_tree.h"

#include <fmt/format.h>

#include "analysis/call_sites.h"
#include "analysis/function_names.h"
#include "base/text.h"

namespace sonde {

namespace {

// Static functions, and the `main` of each program, share a name and differ in their file.
HashSet<std::string_view> find_shared_names(const std::array<const Profile*, 2>& profiles) {
  HashSet<std::string_view> shared;
  for (const Profile* profile : profiles) {
    HashMap<std::string_view, std::string_view> files;
    for (const Function& function : profile->functions) {
      const std::string_view name = name_across_builds(profile->strings[function.name]);
      const std::string_view file = base_name(profile->strings[function.file]);
      if (!file.empty() && files.try_emplace(name, file).first->second != file) shared.insert(name);
    }
  }
  return shared;
}

// A function that only BEFORE has is taken for the one that only AFTER has, if they are in one file
// and differ only in their parameters.
HashMap<std::string_view, std::string_view> find_new_signatures(
    const std::array<const Profile*, 2>& profiles) {
  std::array<HashMap<std::string_view, std::string_view>, 2> files;
  for (size_t side = 0; side < 2; ++side) {
    const Profile& profile = *profiles[side];
    for (const Function& function : profile.functions) {
      if (!function.is_named) continue;
      files[side].try_emplace(name_across_builds(profile.strings[function.name]),
                              base_name(profile.strings[function.file]));
    }
  }
  HashMap<std::pair<std::string, std::string_view>, std::array<std::vector<std::string_view>, 2>>
      overloads;
  for (size_t side = 0; side < 2; ++side) {
    for (const auto& [name, file] : files[side]) {
      if (files[1 - side].contains(name)) continue;
      overloads[{without_parameters(name), file}][side].push_back(name);
    }
  }
  HashMap<std::string_view, std::string_view> signatures;
  for (const auto& [key, names] : overloads) {
    if (names[0].size() == 1 && names[1].size() == 1) signatures[names[0][0]] = names[1][0];
  }
  return signatures;
}

}  // namespace

JointTree::JointTree(const std::array<const Profile*, 2>& profiles, Inlined inlined, Blame blame)
    : shared_names_(find_shared_names(profiles)), new_signatures_(find_new_signatures(profiles)) {
  nodes_.add({intern("all")});
  names_by_text_.clear();  // a function may have that name
  CallTreeBuilder<NameId, Node> builder(nodes_);
  for (size_t side = 0; side < 2; ++side) {
    const Profile& profile = *profiles[side];
    const Table<FunctionId, NameId> names = add_names(profile, *profiles[1 - side], inlined, blame);
    nodes_by_stack_[side] = Table<StackId, CallId>(profile.stacks.size());
    for (const StackId stack : profile.stacks.ids()) {
      builder.add_stack(profile, stack, inlined, nodes_by_stack_[side],
                        [&](const Frame& frame) { return names[frame.function]; });
    }
  }
  stackless_ = builder.child_of(kRootCall, intern("[no stack]"));
  unsampled_ = builder.child_of(kRootCall, intern("[not sampled]"));
  for (const CallId id : nodes_.ids()) {
    if (id == kRootCall) continue;
    Node& node = nodes_[id];
    const Node& parent = nodes_[node.parent];
    const bool passes_blame_on = !names_[node.name].can_be_blamed && parent.blamed &&
                                 names_[nodes_[parent.blamed].name].can_be_blamed;
    node.blamed = passes_blame_on ? parent.blamed : id;
    if (passes_blame_on) {
      node.callee_of_blamed = parent.callee_of_blamed ? parent.callee_of_blamed : id;
    }
  }
  mark_recursion();
}

JointTree::NameId JointTree::intern(std::string_view text, std::string_view file) {
  if (const auto found = new_signatures_.find(text); found != new_signatures_.end()) {
    text = found->second;
  }
  NameId& id =
      names_by_text_[{std::string(text), shared_names_.contains(text) ? base_name(file) : ""}];
  if (!id) id = names_.add({std::string(text)});
  return id;
}

Table<FunctionId, JointTree::NameId> JointTree::add_names(const Profile& profile,
                                                          const Profile& other, Inlined inlined,
                                                          Blame blame) {
  HashSet<std::string_view> other_builds;
  for (const Module& module : other.modules) other_builds.insert(module.build_id);
  Table<FunctionId, NameId> names;
  for (const Function& function : profile.functions) {
    const Module* module = function.module ? &profile.modules[function.module] : nullptr;
    // An address means nothing in another build.
    const bool is_comparable = function.is_named || (module && !module->build_id.empty() &&
                                                     other_builds.contains(module->build_id));
    const NameId id = is_comparable ? intern(name_across_builds(profile.strings[function.name]),
                                             profile.strings[function.file])
                      : module      ? intern(fmt::format("[unnamed in {}]", module->name))
                                    : intern(kUnknownCodeName);
    if (module) names_[id].module = module->name;
    if (function.file) names_[id].file = profile.strings[function.file];
    names.add(id);
  }
  for (const Frame& frame : profile.frames) {
    const bool is_hidden = frame.inline_depth != 0 && inlined == Inlined::kInTheirCallers;
    bool& can_be_blamed = names_[names[frame.function]].can_be_blamed;
    if (can_be_blamed || is_hidden) continue;
    can_be_blamed =
        blame == Blame::kSite ? !is_library_frame(profile, frame) : frame.inline_depth == 0;
  }
  return names;
}

void JointTree::mark_recursion() {
  Table<CallId, CallId> first_child(nodes_.size());
  Table<CallId, CallId> next_sibling(nodes_.size());
  for (const CallId id : nodes_.ids()) {
    if (id != kRootCall) next_sibling[id] = std::exchange(first_child[nodes_[id].parent], id);
  }
  Table<NameId, uint32_t> times_on_path(names_.size());
  for (CallId at = first_child[kRootCall]; at;) {
    nodes_[at].is_outermost_of_name = times_on_path[nodes_[at].name]++ == 0;
    CallId next = first_child[at];
    for (; !next && at != kRootCall; at = nodes_[at].parent) {
      --times_on_path[nodes_[at].name];
      next = next_sibling[at];
    }
    at = next;
  }
}

}  // namespace sonde
