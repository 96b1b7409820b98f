#include "analysis/team_balance.h"

#include <algorithm>
#include <map>

#include "analysis/call_sites.h"
#include "analysis/cpu_use.h"
#include "analysis/rows.h"
#include "base/clock.h"

namespace sonde {
namespace {

struct Member {
  const Thread* thread;
  int64_t cpu_ns;
};

// A function of the program and its caller, each with what was inlined into it.
using Work = std::pair<FunctionId, FunctionId>;

// The Work with over half of the thread's CPU time in own functions.
std::pair<Work, int64_t> main_work_of(const Profile& profile, const CallSiteFinder& finder,
                                      const Selection::ThreadPart& part) {
  std::map<Work, int64_t> by_work;
  int64_t total_ns = 0;
  for (const auto& [stack, amount] : part.stacks) {
    // Time in OpenMP's runtime is spinning at a barrier, and not work.
    if (!stack || is_openmp_runtime(profile, profile.frame_of(stack))) continue;
    const CallSite site = finder.find(stack);
    if (!site.function || !profile.functions[site.function].is_named) continue;
    // The function may be inlined into the standard library's code to start a thread.
    const std::vector<FunctionId> own = finder.own_functions(stack);
    auto host = std::ranges::find(own, site.function_host);
    if (host == own.end()) host = own.begin();
    by_work[{*host, host + 1 == own.end() ? FunctionId() : host[1]}] += amount.weight;
    total_ns += amount.weight;
  }
  const Work work = heaviest_above(by_work, total_ns / 2).value_or(Work());
  return {work, by_work[work]};
}

// Threads that come one after another, or that were kept from a CPU, are not out of balance.
bool is_held_up(const std::vector<Member>& team, const Member& busiest, const Member& idlest,
                int64_t duration_ns) {
  const Lifetime& life = busiest.thread->lifetime;
  const int64_t life_ns = life.end_ns.value_or(duration_ns) - life.start_ns;
  const int64_t awake_ns = busiest.thread->spans.empty()
                               ? busiest.cpu_ns
                               : time_in(*busiest.thread, std::not_fn(is_asleep));
  // Time in the queue for a CPU counts as work. Other CPU time may be spinning at a barrier.
  const int64_t least_work_ns = idlest.cpu_ns + time_in(*idlest.thread, is_runnable);
  const auto began_with_it = [&](const Member& member) {
    return std::abs(member.thread->lifetime.start_ns - life.start_ns) <= life_ns / 4;
  };
  return awake_ns * 10 >= life_ns * 7 && least_work_ns * 10 < life_ns * 8 &&
         std::ranges::all_of(team, began_with_it);
}

}  // namespace

std::optional<UnevenTeam> find_uneven_team(const Profile& profile, const Selection& cpu) {
  constexpr int64_t kLeastGainNs = 20 * kNsPerMs;
  HashMap<ProcessId, size_t> thread_counts;
  for (const auto& part : cpu.threads) ++thread_counts[profile.threads[part.thread].process];
  const CallSiteFinder finder(profile);
  const int64_t duration_ns = profile.recording.wall_ns();
  std::map<std::pair<ProcessId, Work>, std::vector<Member>> teams;
  for (const Selection::ThreadPart& part : cpu.threads) {
    const Thread& thread = profile.threads[part.thread];
    if (thread_counts[thread.process] < 2) continue;
    const auto [work, cpu_ns] = main_work_of(profile, finder, part);
    if (work.first) teams[{thread.process, work}].push_back({&thread, cpu_ns});
  }
  std::optional<UnevenTeam> worst;
  int64_t gain_ns = kLeastGainNs;
  for (const auto& [key, members] : teams) {
    const auto [least, most] = std::ranges::minmax(members, {}, &Member::cpu_ns);
    UnevenTeam team{key.second.first, members.size(), most.cpu_ns, least.cpu_ns};
    for (const Member& member : members) team.mean_ns += member.cpu_ns / std::ssize(members);
    // The gain is CPU time, and a busy machine stretches only the duration.
    const int64_t notable_ns = (duration_ns - time_in(*most.thread, is_runnable)) / 10;
    if (team.most_ns - team.mean_ns > std::max(gain_ns, notable_ns) &&
        team.most_ns * 4 > team.mean_ns * 5 && is_held_up(members, most, least, duration_ns)) {
      gain_ns = team.most_ns - team.mean_ns;
      worst = team;
    }
  }
  return worst;
}

}  // namespace sonde
