#include "analysis/work_waits.h"

#include <algorithm>
#include <map>

#include "analysis/runtime_code.h"
#include "analysis/wait_names.h"
#include "model/stack_index.h"

namespace sonde {
namespace {

// One or two waits may only be for the program to start or to end.
constexpr int64_t kFewestWaitsForWork = 3;

// In the order in which they are believed.
enum class Prospect : uint8_t { kFromClients, kFromServerOrTimer, kNoWork };

// One function may both read from clients and from servers, or both sleep and poll.
struct WaitPlace {
  PathId path;
  FunctionId library_callee;
  Prospect prospect = Prospect::kNoWork;

  auto operator<=>(const WaitPlace&) const = default;
};

struct PlaceUse {
  int64_t count = 0;
  int64_t total_ns = 0;
  bool is_named_so = false;  // by its kind, its socket or its functions
  bool is_cut = false;
  bool reads_unix_socket = false;
  HashSet<StackId> calls;
};
using PlaceUses = std::map<WaitPlace, PlaceUse>;

struct StackUse {
  WaitKind kind = WaitKind::kOther;
  int64_t count = 0;
  int64_t total_ns = 0;
  int64_t inbound_count = 0;
  int64_t outbound_count = 0;
  bool is_on_unix_socket = false;
};

bool is_outbound_socket(const WaitTarget& target) {
  return !target.is_inbound && starts_with_any(target.name, {"tcp ", "udp ", "unix /", "unix @"});
}

Prospect prospect_of(const StackUse& use) {
  if (use.kind == WaitKind::kSleep) return Prospect::kFromServerOrTimer;
  if (use.kind != WaitKind::kIdle && use.kind != WaitKind::kNetwork) return Prospect::kNoWork;
  return use.outbound_count > use.inbound_count ? Prospect::kFromServerOrTimer
                                                : Prospect::kFromClients;
}

PlaceUses places_of(const Profile& profile, const Thread& thread, OwnPaths& paths) {
  HashMap<StackId, StackUse> by_stack;
  thread.for_each_span([&](const StateSpan& span, int64_t end_ns) {
    if (!is_asleep(span.state) || !span.stack || !profile.stacks[span.stack].caller) return;
    StackUse& use = by_stack[span.stack];
    use.kind = span.kind;
    use.count += span.count();
    use.total_ns += end_ns - span.start_ns;
    if (const WaitTarget* target = thread.target_of(span)) {
      use.inbound_count += target->is_inbound;
      use.outbound_count += is_outbound_socket(*target);
      use.is_on_unix_socket |= starts_with_any(target->name, {"unix ", "unix,"});
    }
  });
  PlaceUses places;
  for (const auto& [stack, use] : by_stack) {
    const Prospect prospect = prospect_of(use);
    if (prospect == Prospect::kNoWork || is_in_go_scheduler(profile, stack)) continue;
    const CallSiteFinder& finder = paths.finder();
    PlaceUse& place = places[{paths.path_of(stack), finder.find(stack).library_callee, prospect}];
    place.count += use.count;
    place.total_ns += use.total_ns;
    place.is_named_so |=
        use.inbound_count != 0 ||
        purpose_by_names(profile, finder.own_functions(stack)) == Purpose::kGettingWork;
    place.is_cut |= !outermost_frame(profile, stack).address;
    place.reads_unix_socket |= use.is_on_unix_socket && use.kind == WaitKind::kNetwork;
    place.calls.insert(paths.own_part(stack));
  }
  return places;
}

WorkWait choose_place(const PlaceUses& own, const PlaceUses& pooled, const OwnPaths& paths) {
  // A wait at the start of each connection may lie further out than that for each request.
  std::map<Prospect, int64_t> most_counts;
  for (const auto& entry : own) {
    int64_t& most = most_counts[entry.first.prospect];
    most = std::max(most, pooled.at(entry.first).count);
  }
  const auto rank_of = [&](const PlaceUses::value_type& entry) {
    const PlaceUse& all = pooled.at(entry.first);
    const bool is_rare = !all.is_named_so && all.count * 1000 < most_counts[entry.first.prospect];
    return std::tuple(all.count < kFewestWaitsForWork, entry.first.prospect, !all.is_named_so,
                      is_rare, all.is_cut, paths.depth_of(entry.first.path), -all.total_ns);
  };
  const auto best = std::ranges::min_element(own, {}, rank_of);
  WorkWait wait;
  if (best != own.end() && pooled.at(best->first).count >= kFewestWaitsForWork) {
    const auto& [path, callee, prospect] = best->first;
    wait = {true,
            prospect == Prospect::kFromClients,
            path,
            path ? paths.named_function(path) : callee,
            best->second.calls,
            best->second.reads_unix_socket};
  }
  // A server for one client at a time waits both for connections and for their requests.
  for (const auto& [place, use] : own) {
    const bool is_further_out =
        !use.is_cut && paths.depth_of(place.path) < paths.depth_of(wait.path);
    if (place.prospect == Prospect::kFromClients &&
        (!wait.recurs || is_further_out || pooled.at(place).is_named_so)) {
      wait.calls.insert(use.calls.begin(), use.calls.end());
    }
  }
  return wait;
}

}  // namespace

Table<ThreadId, WorkWait> find_work_waits(const Profile& profile, OwnPaths& paths) {
  Table<ThreadId, PlaceUses> by_thread;
  PlaceUses pooled;
  for (const Thread& thread : profile.threads) {
    for (const auto& [place, use] : by_thread[by_thread.add(places_of(profile, thread, paths))]) {
      PlaceUse& all = pooled[place];
      all.count += use.count;
      all.total_ns += use.total_ns;
      all.is_named_so |= use.is_named_so;
      all.is_cut |= use.is_cut;
    }
  }
  Table<ThreadId, WorkWait> waits;
  for (const PlaceUses& own : by_thread) waits.add(choose_place(own, pooled, paths));
  return waits;
}

}  // namespace sonde
