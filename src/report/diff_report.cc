#include "report/diff_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/blind_spots.h"
#include "report/diff_doubts.h"
#include "report/units.h"

namespace sonde {
namespace {

std::string describe_method(const Profile& profile) {
  const Recording& recording = profile.recording;
  if (profile.heap) return profile.heap->is_from_agent ? "by sonde's agent" : "by DHAT";
  if (recording.sampler.empty()) return "by another tool";
  if (recording.sampler == kPollingSampler) return "by polling";
  return recording.kernel_sampled == false ? "in user space only" : "with the kernel";
}

bool misses_kernel_time(const DiffReport& report, const Repeats& side) {
  const Recording& recording = side.profile().recording;
  const bool is_about_a_part =
      (side.is_filtered() && report.diff && report.diff->weight.has_cpu()) ||
      std::ranges::any_of(report.verdicts, [&](const Verdict& verdict) {
        return verdict.unit == Unit::kNanoseconds &&
               (side.is_filtered() || !verdict.limit.function.empty());
      });
  return is_about_a_part && side.profile().has_only_user_time() && recording.outcome &&
         recording.outcome->system_ns > recording.outcome->user_ns / 10;
}

bool has_limit_on(const DiffReport& report, std::string_view metric) {
  return std::ranges::any_of(report.verdicts, [&](const Verdict& verdict) {
    return verdict.limit.metric == metric && verdict.limit.function.empty();
  });
}

// A program can take far more memory while its heap stays as it was.
void add_other_memory(const DiffReport& report, std::vector<std::string>& sentences) {
  const auto add_if_notable = [&](std::string_view subject, double before, double after,
                                  double least_bytes, std::string_view advice) {
    if (std::abs(after - before) < std::max(least_bytes, before / 10)) return;
    sentences.push_back(fmt::format("{} {} from {} to {}. {}", subject,
                                    after > before ? "grew" : "fell",
                                    format_bytes(std::llround(std::min(before, 9e18))),
                                    format_bytes(std::llround(std::min(after, 9e18))), advice));
  };
  const Sides& sides = report.sides;
  const auto has_mappings = [](const Repeats& side) {
    return std::ranges::count(available_weights(side.profile()), "mapped", &Weight::name) != 0;
  };
  if (std::ranges::all_of(sides, has_mappings) && report.diff->weight.name != "mapped" &&
      !has_limit_on(report, "mapped")) {
    const auto mapped = [&](size_t side) {
      return measure_total(sides, side, find_weight(sides[side], "mapped")).noise.total;
    };
    add_if_notable("Memory mapped outside the heap", mapped(0), mapped(1), 1e6,
                   "See --weight mapped, and --limit mapped=5%.");
  }
  const int64_t before_bytes = peak_rss_bytes(sides[0].profile());
  const int64_t after_bytes = peak_rss_bytes(sides[1].profile());
  if (before_bytes != 0 && after_bytes != 0 && !sides[1].is_filtered() &&
      !has_limit_on(report, kPeakRssMetric)) {
    add_if_notable("Peak RSS", static_cast<double>(before_bytes), static_cast<double>(after_bytes),
                   4e6, "See --limit peak-rss=5%.");
  }
}

void add_doubts_of_side(const DiffReport& report, const Repeats& side,
                        std::vector<std::string>& sentences) {
  const auto add = [&](std::string sentence) {
    if (std::ranges::count(sentences, sentence) == 0) sentences.push_back(std::move(sentence));
  };
  const Profile& profile = side.profile();
  if (const int status = profile.recording.outcome.value_or(Outcome()).shell_status()) {
    add(fmt::format("In {} the program ended with status {}, and may not have done all its work.",
                    side.file(), status));
  }
  for (const std::string& note : notes_of_blind_spots(profile)) {
    add(fmt::format("{}: {}", side.file(), note));
  }
  if (misses_kernel_time(report, side)) {
    add(fmt::format(
        "{} has {} of kernel time that was not sampled. It counts only for the whole program.",
        side.file(), format_duration(profile.recording.outcome->system_ns / side.run_count())));
  }
  if (const auto lost = static_cast<int64_t>(profile.diagnostics.lost())) {
    add(fmt::format("{} lost {}, so its figures are low.", side.file(),
                    format_counted(lost, "record")));
  }
}

}  // namespace

Verdict::Result DiffReport::result() const {
  if (verdicts.empty()) return Verdict::Result::kPassed;
  return std::ranges::max_element(verdicts, {}, &Verdict::result)->result;
}

std::vector<std::string> DiffReport::warnings() const {
  std::vector<std::string> sentences;
  for (const Repeats& side : std::span(sides).last(diff ? 2 : 1)) {
    add_doubts_of_side(*this, side, sentences);
  }
  if (other_sides) {
    for (const Repeats& side : *other_sides) add_doubts_of_side(*this, side, sentences);
  }
  if (diff) add_other_memory(*this, sentences);
  add_doubts_of_limits(*this, sentences);
  const Profile& before = sides[0].profile();
  const Profile& after = sides[1].profile();
  if (describe_method(before) != describe_method(after)) {
    sentences.push_back(fmt::format("{} was recorded {}, but {} {}.", sides[0].file(),
                                    describe_method(before), sides[1].file(),
                                    describe_method(after)));
  }
  if (before.origins.size() != after.origins.size()) {
    const auto describe = [](const Repeats& side) {
      const size_t count = side.profile().origins.size();
      return count == 0 ? fmt::format("{} are of one run", side.file())
                        : fmt::format("{} are sums of all runs in {}", side.file(),
                                      format_counted(static_cast<int64_t>(count), "file"));
    };
    sentences.push_back(
        fmt::format("The figures of {}, but those of {}.", describe(sides[0]), describe(sides[1])));
  }
  const std::string& host = before.recording.host;
  if (diff && diff->weight.is_time() && !host.empty() && !after.recording.host.empty() &&
      host != after.recording.host) {
    sentences.emplace_back("The two are from different hosts, whose speeds may differ.");
  }
  return sentences;
}

}  // namespace sonde
