#include "import/v8_samples.h"

#include "base/text.h"
#include "import/code_builder.h"
#include "store/json_columns.h"

namespace sonde {
namespace {

constexpr int64_t kLatestV8Us = int64_t{1} << 52;

class V8Reader {
 public:
  // Times count from `origin_us`.
  explicit V8Reader(int64_t origin_us) : origin_us_(origin_us) {
    profile_.events.add({"samples", SampledEvent::CpuTime::kEstimated});
  }

  Profile& profile() { return profile_; }

  // A sample lasts until the next.
  void add_samples(V8Thread& recorded, ThreadId id) {
    read_tree(recorded.nodes);
    std::vector<V8Thread::Tick>& ticks = recorded.ticks;
    std::ranges::stable_sort(ticks, {}, &V8Thread::Tick::time_us);
    for (size_t at = 0; at < ticks.size(); ++at) {
      const int64_t time_ns = since_origin_ns(ticks[at].time_us);
      const int64_t end_ns =
          std::max(time_ns, since_origin_ns(at + 1 < ticks.size() ? ticks[at + 1].time_us
                                                                  : recorded.end_us.value_or(0)));
      profile_.recording.duration_ns = std::max(profile_.recording.duration_ns, end_ns);
      Node& node = node_with_id(ticks[at].node_id);
      if (!node.is_placed) place(node, {});
      if (node.is_idle) {
        idle_ns_ = saturating_sum(idle_ns_, end_ns - time_ns);
        continue;
      }
      add_sample(profile_.threads[id], sampled_stack(node, ticks[at].line), {time_ns, end_ns});
    }
  }

  Profile finish() {
    if (!lengths_ns_.empty()) {
      const auto middle = lengths_ns_.begin() + std::ssize(lengths_ns_) / 2;
      std::ranges::nth_element(lengths_ns_, middle);
      profile_.events[EventId(0)].interval_ns = *middle;
    }
    profile_.diagnostics.note(
        fmt::format("V8 samples by the wall clock, so a call that blocks counts as CPU time. "
                    "{:.3f} s of (idle) are left out.",
                    static_cast<double>(idle_ns_) / kNsPerSecond));
    return std::move(profile_);
  }

 private:
  struct Node {
    JsonValue json;
    std::optional<int64_t> parent_id;
    StackId stack;
    bool is_placed = false;
    bool is_idle = false;
    std::vector<std::pair<int64_t, int64_t>> ticks_by_line;  // those that no sample has yet
  };

  // A sample holds 4 s at most. Past a few minutes without one, the machine was asleep.
  void add_sample(Thread& thread, StackId stack, Range<int64_t> time_ns) {
    constexpr int64_t kLongestNs = 4 * kNsPerSecond;
    constexpr int kMostParts = 64;
    for (int part = 0; part == 0 || (time_ns.size() > 0 && part < kMostParts); ++part) {
      const auto cpu_ns = static_cast<uint32_t>(std::min(time_ns.end - time_ns.begin, kLongestNs));
      thread.samples.push_back({time_ns.begin, 1, stack, EventId(0), cpu_ns, cpu_ns / 1000});
      lengths_ns_.push_back(cpu_ns);
      time_ns.begin += cpu_ns;
    }
    idle_ns_ = saturating_sum(idle_ns_, time_ns.end - time_ns.begin);
  }

  int64_t since_origin_ns(int64_t time_us) const {
    return std::clamp<int64_t>(time_us - origin_us_, 0, kLatestNs / kNsPerUs) * kNsPerUs;
  }

  // A trace whose buffer was full has lost some pieces, and their nodes.
  Node& node_with_id(int64_t id) {
    const auto found = nodes_.find(id);
    return found == nodes_.end() ? missing_node_ : found->second;
  }

  // A node names its children, or its parent.
  void read_tree(const std::vector<JsonValue>& listed) {
    nodes_.clear();
    for (const JsonValue& json : listed) {
      nodes_[json["id"].integer()] = {json, json["parent"].optional_integer()};
    }
    for (const JsonValue& json : listed) {
      std::vector<int64_t> children;
      if (json["callFrame"]) children = json["children"].integers();
      for (const JsonValue& child : (json["callFrame"] ? JsonValue() : json["children"]).items()) {
        children.push_back(child["id"].integer());
      }
      for (const int64_t child : children) {
        if (nodes_.contains(child)) nodes_[child].parent_id = json["id"].integer();
      }
    }
    for (const JsonValue& json : listed) {
      std::vector<Node*> path{&node_with_id(json["id"].integer())};
      while (!path.back()->is_placed && path.back()->parent_id) {
        if (path.size() > listed.size()) fail("its nodes call each other in a circle");
        path.push_back(&node_with_id(*path.back()->parent_id));
      }
      for (StackId caller; !path.empty(); path.pop_back()) {
        if (!path.back()->is_placed) place(*path.back(), caller);
        caller = path.back()->stack;
      }
    }
  }

  void place(Node& node, StackId caller) {
    node.is_placed = true;
    if (&node == &missing_node_) {
      node.stack = code_.call({}, code_.label(kTruncatedName));
      return;
    }
    const bool is_nested = !node.json["callFrame"];
    const JsonValue call = is_nested ? node.json : node.json["callFrame"];
    std::string name = call["functionName"].text_or("");
    const std::string url = call["url"].text_or("");
    node.is_idle = name == "(idle)";
    if (name == "(root)" && !node.parent_id) return;
    if (name == "(program)" || name == "(garbage collector)" || node.is_idle) {
      node.stack = code_.call(caller, code_.label(name));
      return;
    }
    if (name.empty()) {
      const int64_t first_line = call["lineNumber"].optional_integer().value_or(-1);
      name = first_line < 0
                 ? "(anonymous)"
                 : fmt::format("(anonymous:{})", saturating_sum(first_line, is_nested ? 0 : 1));
    }
    const std::string_view file = std::string_view(url).substr(url.starts_with("file://") ? 7 : 0);
    node.stack = code_.call(
        caller, code_.frame({name, file, 0, code_.module(module_name_of(Language::kJavaScript))}));
    for (const JsonValue& entry : node.json["positionTicks"].items()) {
      node.ticks_by_line.emplace_back(entry["line"].integer(), entry["ticks"].integer());
    }
  }

  // A .cpuprofile says how many of a node's samples each line has, but not which.
  StackId sampled_stack(Node& node, int64_t line) {
    if (line <= 0 && !node.ticks_by_line.empty()) {
      auto& [counted_line, ticks] = node.ticks_by_line.back();
      line = counted_line;
      ticks = std::max<int64_t>(ticks, 1) - 1;
      if (ticks == 0) node.ticks_by_line.pop_back();
    }
    if (line <= 0 || !node.stack || !profile_.frame_of(node.stack).file) return node.stack;
    StackId& known = stacks_by_line_[{node.stack, line}];
    if (!known) {
      NamedFrame frame = code_.describe(profile_.stacks[node.stack].frame);
      frame.line = std::min<int64_t>(line, INT32_MAX);
      known = code_.call(profile_.stacks[node.stack].caller, code_.frame(frame));
    }
    return known;
  }

  Profile profile_ = make_imported_profile();
  CodeBuilder code_{profile_};
  const int64_t origin_us_;
  HashMap<int64_t, Node> nodes_;
  Node missing_node_;
  HashMap<std::pair<StackId, int64_t>, StackId> stacks_by_line_;
  std::vector<uint32_t> lengths_ns_;
  int64_t idle_ns_ = 0;
};

}  // namespace

void V8Thread::add_piece(JsonValue tree, JsonValue times) {
  for (const JsonValue& node : tree["nodes"].items()) nodes.push_back(node);
  const std::vector<int64_t> ids = tree["samples"].integers();
  const std::vector<int64_t> steps_us = read_column(times, "timeDeltas", ids.size());
  const std::vector<int64_t> lines = read_optional_column(times, "lines", ids.size());
  for (size_t at = 0; at < ids.size(); ++at) {
    const int64_t last_us = ticks.empty() ? start_us : ticks.back().time_us;
    const int64_t step_us = std::clamp(steps_us[at], -kLatestV8Us, kLatestV8Us);
    ticks.push_back({std::clamp<int64_t>(last_us + step_us, 0, kLatestV8Us), ids[at], lines[at]});
  }
}

// The older form, which the module v8-profiler still writes, nests its nodes.
void V8Thread::add_nested(JsonValue root) {
  nodes = {root["head"]};
  for (size_t at = 0; at < nodes.size(); ++at) {
    for (const JsonValue& child : nodes[at]["children"].items()) nodes.push_back(child);
  }
  const std::vector<int64_t> ids = root["samples"].integers();
  const std::vector<int64_t> times_us = root["timestamps"].integers();
  if (times_us.size() < ids.size()) check_length("timestamps", times_us.size(), ids.size());
  for (size_t at = 0; at < ids.size(); ++at) {
    ticks.push_back({std::clamp<int64_t>(times_us[at], 0, kLatestV8Us), ids[at]});
  }
  start_us = ticks.empty() ? 0 : ticks[0].time_us;
}

int64_t v8_time_us(JsonValue time) {
  return std::llround(std::clamp<double>(time.number(), 0, kLatestV8Us));
}

V8Thread read_whole_v8_profile(JsonValue root) {
  if (!root["samples"]) fail("it has only V8's counts, and not its samples");
  V8Thread recorded;
  if (root["head"]) {
    recorded.add_nested(root);
  } else {
    recorded = {.start_us = v8_time_us(root["startTime"]), .end_us = v8_time_us(root["endTime"])};
    recorded.add_piece(root, root);
  }
  return recorded;
}

Profile convert_v8_threads(std::vector<V8Thread> threads,
                           const std::function<ThreadId(const V8Thread&, Profile&)>& add_thread) {
  V8Reader reader(std::ranges::min_element(threads, {}, &V8Thread::start_us)->start_us);
  for (V8Thread& thread : threads) reader.add_samples(thread, add_thread(thread, reader.profile()));
  return reader.finish();
}

}  // namespace sonde
