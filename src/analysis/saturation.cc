#include "analysis/saturation.h"

#include <algorithm>
#include <cmath>

#include "analysis/cpu_use.h"
#include "base/clock.h"

namespace sonde {
namespace {

constexpr size_t kFewestPointsOfRun = 3;

}  // namespace

Saturation::Saturation(const Profile& profile, const Thread& thread, const WorkWait& wait,
                       OwnPaths& paths)
    : thread_(thread), wait_(wait), paths_(paths) {
  HashMap<PathId, int64_t> self_counts;
  for (const Sample& sample : thread.samples) {
    if (!sample.stack || !profile.events[sample.event].measures_cpu()) continue;
    const StackId own = paths.own_part(sample.stack);
    // Where the wait has no function of the program's, as in Node.js, no such sample is work.
    points_.push_back({sample.time_ns, sample.cpu_ns, paths.path_of(sample.stack),
                       own != sample.stack && wait.calls.contains(own)});
    ++self_counts[points_.back().path];
  }
  for (const auto& [path, count] : self_counts) {
    for (PathId outer = path; outer; outer = paths[outer].caller) counts_[outer] += count;
  }
  for (const StateSpan& span : thread.spans) {
    const bool is_pause = is_asleep(span.state) && span.kind == WaitKind::kSleep && wait.path &&
                          paths.path_of(span.stack) == wait.path;
    if (is_pause) pause_times_ns_.push_back(span.start_ns);
  }
}

std::span<const Saturation::Point> Saturation::points_in(Range<int64_t> stretch_ns) const {
  return {std::ranges::lower_bound(points_, stretch_ns.begin, {}, &Point::time_ns),
          std::ranges::lower_bound(points_, stretch_ns.end, {}, &Point::time_ns)};
}

int64_t Saturation::count_pauses_in(Range<int64_t> stretch_ns) const {
  return std::ranges::lower_bound(pause_times_ns_, stretch_ns.end) -
         std::ranges::lower_bound(pause_times_ns_, stretch_ns.begin);
}

// None for a point in the loop itself.
PathId Saturation::call_of_loop(const Point& point) const {
  const PathId loop = paths_.shared(point.path, wait_.path);
  PathId call = point.path;
  if (call == loop) return {};
  while (paths_[call].caller != loop) call = paths_[call].caller;
  return call;
}

// A turn goes through the calls of its loop once. So it is a sign of several if the samples leave
// one of those calls and come back to it. A loop that paces itself shows its rounds by its pauses.
Saturation::Evidence Saturation::evidence_in(Range<int64_t> stretch_ns) const {
  constexpr int kFewestReturns = 2;
  if (count_pauses_in(stretch_ns) > kFewestReturns) return Evidence::kCameBack;
  const std::span points = points_in(stretch_ns);
  if (points.size() < kFewestPointsOfRun) return Evidence::kTooShort;
  // The first and the last may be of the waits that bound the stretch.
  if (std::ranges::any_of(points.subspan(1, points.size() - 2), &Point::is_at_work_wait)) {
    return Evidence::kCameBack;
  }
  HashSet<PathId> visited;
  int return_count = 0;
  PathId previous;
  for (const Point& point : points) {
    const PathId call = call_of_loop(point);
    if (!call) continue;
    return_count += std::exchange(previous, call) != call && !visited.insert(call).second;
    if (return_count == kFewestReturns) return Evidence::kRecurs;
  }
  return Evidence::kNone;
}

std::vector<bool> Saturation::find_saturated(std::span<const Range<int64_t>> stretches_ns) const {
  std::vector<Evidence> evidence;
  for (const Range<int64_t>& stretch : stretches_ns) evidence.push_back(evidence_in(stretch));
  // Few stretches have samples enough to show it, so a few that do speak for all the long ones. One
  // that merely recurs may be a large request.
  const int64_t sign_count = std::ranges::count(evidence, Evidence::kRecurs) +
                             2 * std::ranges::count(evidence, Evidence::kCameBack);
  const bool is_habit = sign_count >= 3;
  UsualCalls usual;
  for (size_t i = 0; is_habit && i < evidence.size(); ++i) {
    if (evidence[i] == Evidence::kNone) continue;
    for (const Point& point : points_in(stretches_ns[i])) {
      ++usual.counts[call_of_loop(point)];
      ++usual.total;
    }
  }
  std::vector<bool> is_saturated;
  for (size_t i = 0; i < evidence.size(); ++i) {
    const bool follows_habit =
        is_habit && evidence[i] != Evidence::kTooShort &&
        !(evidence[i] == Evidence::kNone && is_one_unusual_call(stretches_ns[i], usual));
    is_saturated.push_back(follows_habit || evidence[i] == Evidence::kCameBack);
  }
  return is_saturated;
}

// Many turns in a row would have the calls that turns usually have. A few slow ones may be most of
// all samples, and would then not stand out from those.
bool Saturation::is_one_unusual_call(Range<int64_t> stretch_ns, const UsualCalls& usual) const {
  constexpr int64_t kFewestPoints = 20;
  const std::span points = points_in(stretch_ns);
  if (std::ssize(points) < kFewestPoints || usual.total < kFewestPoints) return false;
  const PathId call = call_of_loop(points[points.size() / 2]);
  const int64_t own_count = std::ranges::count_if(
      points, [&](const Point& point) { return call_of_loop(point) == call; });
  const auto found = usual.counts.find(call);
  const int64_t usual_count = found == usual.counts.end() ? 0 : found->second;
  return call && own_count * 10 >= std::ssize(points) * 9 && usual_count * 10 <= usual.total;
}

bool Saturation::is_beyond_chance(PathId path, std::span<const Point> run) const {
  // The mix of requests changes with time, so the share around the run counts too.
  constexpr ptrdiff_t kNeighbours = 200;
  constexpr double kMostFalseFindings = 1e-3;
  const auto total = static_cast<double>(points_.size());
  const auto length = static_cast<double>(run.size());
  const auto is_too_rare = [&](double count, double among) {
    const double share = (count + 1) / (among + 2);
    return share <= 0.5 && std::pow(share, length) * total < kMostFalseFindings;
  };
  if (run.size() < kFewestPointsOfRun ||
      !is_too_rare(static_cast<double>(counts_.at(path)) - length, total - length)) {
    return false;
  }
  const ptrdiff_t first = run.data() - points_.data();
  const auto begin = points_.begin() + std::max<ptrdiff_t>(first - kNeighbours, 0);
  const auto end =
      points_.begin() + std::min(first + std::ssize(run) + kNeighbours, std::ssize(points_));
  const auto nearby_count = std::count_if(
      begin, end, [&](const Point& point) { return paths_.is_under(point.path, path); });
  return is_too_rare(static_cast<double>(nearby_count) - length,
                     static_cast<double>(end - begin) - length);
}

std::vector<Range<int64_t>> Saturation::long_turns_in(Range<int64_t> stretch_ns) const {
  std::vector<Range<int64_t>> found;
  const std::span points = points_in(stretch_ns);
  std::vector<size_t> run_starts;  // of each path that leads to the previous point's
  PathId previous;
  for (size_t i = 0; i <= points.size(); ++i) {
    const PathId path = i < points.size() && !points[i].is_at_work_wait ? points[i].path : PathId();
    for (const PathId kept = paths_.shared(path, previous); previous != kept;
         previous = paths_[previous].caller, run_starts.pop_back()) {
      const std::span run = points.subspan(run_starts.back(), i - run_starts.back());
      if (!is_beyond_chance(previous, run)) continue;
      found.push_back({std::max(run.front().time_ns - run.front().cpu_ns / 2, stretch_ns.begin),
                       std::min(run.back().time_ns + run.back().cpu_ns / 2 + 1, stretch_ns.end)});
    }
    run_starts.resize(paths_.depth_of(path), i);
    previous = path;
  }
  for_each_span_in(thread_, stretch_ns, [&](const StateSpan& span, Range<int64_t> part) {
    if (is_waiting(span.state) && span.folded_count == 0 && part.size() >= kNsPerMs) {
      found.push_back(part);
    }
  });
  return join_overlapping(std::move(found));
}

}  // namespace sonde
