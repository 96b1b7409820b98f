#include "report/html/html_report.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <future>

#include "analysis/wait_kinds.h"
#include "base/clock.h"
#include "base/text.h"
#include "report/html/html_blocks.h"
#include "report/html/html_document.h"
#include "report/html/html_heap.h"
#include "report/html/html_source.h"
#include "report/html/html_tracks.h"
#include "report/recording_text.h"
#include "report/schedule_report.h"
#include "report/slowest_report.h"
#include "report/summary.h"

namespace sonde {
namespace {

// Such as "the thread helper". The page adds the time range, on its own clock.
std::vector<std::string> describe_filter(const Filter& filter) {
  std::vector<std::string> parts;
  const auto add_names = [&](std::string_view noun, const std::vector<std::string>& names) {
    if (names.empty()) return;
    parts.push_back(fmt::format("{} {}", noun, printable(absl::StrJoin(names, " or "))));
  };
  add_names("the origin", filter.origins);
  add_names("the process", filter.processes);
  add_names("the thread", filter.threads);
  add_names("the stacks under", filter.functions);
  std::vector<std::string> kinds;
  for (const WaitKind kind : filter.wait_kinds) kinds.emplace_back(wait_kind_key(kind));
  add_names("the waits of the kind", kinds);
  return parts;
}

class HtmlDataWriter {
 public:
  HtmlDataWriter(const HtmlReport& report, Writer& out)
      : report_(report),
        profile_(report.profile),
        weights_(available_weights(profile_)),
        numbers_(profile_, report.filter, report.inlined),
        json_(out) {}

  void write() {
    json_.object([&] {
      write_recording();
      // On another thread, since these take as long as the tracks.
      std::future<Texts> pending = std::async([&] { return make_texts(); });
      write_html_tracks(report_, numbers_, json_);
      const Texts texts = pending.get();
      write_blocks(texts.summary, &numbers_, json_.key("summary"));
      write_weights(texts);
      json_.key("scopes").array([&] {
        json_.object([&] { write_scope(report_.filter, texts.slow_spans); });
        for (const OriginId id : profile_.origins.ids()) json_.object([&] { write_origin(id); });
      });
      numbers_.write_code(json_);
      json_.key("sources");
      report_.read_source ? write_html_source(report_, numbers_, json_) : json_.value(nullptr);
    });
    json_.finish();
  }

 private:
  struct Texts {
    TextPage summary{kHtmlTextStyle};
    Finding finding = Finding::kNothing;
    std::vector<TextPage> caveats;  // by weight
    std::vector<std::string> empty_weights;
    std::optional<TextPage> slow_spans;
  };

  Texts make_texts() const {
    Texts texts;
    texts.finding = add_summary(profile_, texts.summary);
    for (const Weight& weight : weights_) describe_weight(weight, texts);
    texts.slow_spans = describe_slow_spans(report_.filter);
    return texts;
  }

  void describe_weight(const Weight& weight, Texts& texts) const {
    TextPage& caveats = texts.caveats.emplace_back(kHtmlTextStyle);
    // Each takes a pass over the samples, and an event adds only its own share of missing symbols.
    if (weight.event && weight.event.index() >= kMostEventsWithCaveats) return;
    const Selection selection = select_samples(profile_, weight, report_.filter);
    add_caveats(profile_, selection, caveats);
    if (selection.total.weight == 0) texts.empty_weights.push_back(weight.name);
  }

  // It is blank if there are no spans.
  TextPage describe_slow_spans(const Filter& filter) const {
    TextPage page(kHtmlTextStyle);
    if (profile_.heap || profile_.holds_only_sums()) return page;
    const Slowest slowest = find_slowest(profile_, {filter});
    // Any thread that sleeps in a loop has turns.
    const bool is_trivial = slowest.are_turns && slowest.spread.max_ns < kNsPerMs;
    if (slowest.groups.empty() || is_trivial) return page;
    add_slowest_text(profile_, slowest, kMostSlowSpans, page);
    return page;
  }

  // That of the summary, so that the page has one clock.
  int64_t clock_start_ns() const {
    return is_scheduler_trace(profile_) ? own_clock_start_ns(profile_) : 0;
  }

  void write_recording() {
    const Recording& recording = profile_.recording;
    const Filter& filter = report_.filter;
    json_.field("title", printable(recording_title(recording)));
    json_.field("version", SONDE_VERSION);
    json_.field("system", recording.system);
    json_.field("start_unix_ms", recording.start_unix_ms);
    json_.field("clock_start_ns", clock_start_ns());
    json_.field("begin_ns", filter.from_ns.value_or(0));
    json_.field("end_ns", std::min(filter.to_ns.value_or(INT64_MAX), recording.duration_ns));
    json_.key("filters").values(describe_filter(filter), std::identity());
    json_.field("filters_time", filter.has_time_range());
    json_.field("filters_stacks", filter.chooses_stacks());
    json_.key("origins").objects(profile_.origins, [&](const Origin& origin) {
      json_.field("name", printable(fmt::format("{}{}{}", base_name(origin.file),
                                                origin.host.empty() ? "" : " on ", origin.host)));
      json_.field("begin_ns", origin.span_ns.begin);
      json_.field("end_ns", origin.span_ns.end);
    });
    json_.field("has_cpu_samples", has_cpu_samples(profile_));
  }

  void write_weights(const Texts& texts) {
    const bool only_waits =
        profile_.coverage.switches && std::ranges::count(texts.empty_weights, "cpu") != 0;
    const bool is_waiting =
        only_waits || texts.finding == Finding::kWaiting || texts.finding == Finding::kLocks;
    const Weight first = find_weight(
        profile_, is_waiting && report_.first_weight.empty() ? "wait" : report_.first_weight);
    json_.key("weights").objects(weights_, [&](const Weight& weight) {
      write_page_weight(profile_, weight, json_);
      json_.field("is_first", weight.name == first.name && weight.event == first.event);
      // These two have the page add up spans, and a sum has none.
      json_.field("has_cpu", weight.has_cpu() && !weight.is_sum);
      json_.field("has_waits", weight.has_waits() && !weight.is_sum);
      json_.field("has_times", !profile_.heap && !weight.is_sum);
      write_blocks(texts.caveats[&weight - weights_.data()], nullptr, json_.key("caveats"));
    });
  }

  void write_origin(OriginId id) {
    Filter filter = report_.filter;
    filter.only_origin = id;
    // Finding the spans takes a pass over the whole profile.
    const bool has_own_spans = profile_.origins.size() <= kMostOriginsWithSpans;
    write_scope(filter, has_own_spans ? std::optional(describe_slow_spans(filter)) : std::nullopt);
  }

  // What the page cannot work out for itself, of the whole or of one origin.
  void write_scope(const Filter& filter, const std::optional<TextPage>& slow_spans) {
    json_.key("slow_spans");
    slow_spans ? write_blocks(*slow_spans, &numbers_, json_) : json_.value(nullptr);
    json_.key("schedule");
    profile_.coverage.switches ? json_.object([&] { write_schedule(filter); })
                               : json_.value(nullptr);
    json_.key("heap");
    if (!profile_.heap) return json_.value(nullptr);
    const size_t most_sites =
        filter.only_origin
            ? std::clamp(kMostSitesOfOrigins / profile_.origins.size(), kFewestSites, kMostSites)
            : kMostSites;
    json_.object([&] { write_html_heap(profile_, filter, most_sites, numbers_, json_); });
  }

  void write_schedule(const Filter& filter) {
    ScheduleReport report{profile_, analyze_schedule(profile_, filter)};
    report.clock_start_ns = clock_start_ns();
    TextPage findings(kHtmlTextStyle);
    add_schedule_findings(report, findings);
    write_blocks(findings, &numbers_, json_.key("findings"));
    json_.key("task_threads").values(report.stats.tasks, [&](const TaskStats& task) {
      return numbers_.number_of(task.thread);
    });
    report.clock_start_ns = 0;  // like every other time in the data
    StringWriter analysis;
    write_schedule_json(report, analysis);
    json_.key("analysis").literal(analysis.text);
  }

  static constexpr size_t kMostEventsWithCaveats = 16;
  static constexpr size_t kMostSlowSpans = 20;
  static constexpr size_t kMostOriginsWithSpans = 32;
  // Of each ranking. The flame graph has them all.
  static constexpr size_t kMostSites = 200;
  static constexpr size_t kFewestSites = 10;
  static constexpr size_t kMostSitesOfOrigins = 2000;

  const HtmlReport& report_;
  const Profile& profile_;
  const std::vector<Weight> weights_;
  PageNumbers numbers_;
  JsonWriter json_;
};

}  // namespace

void write_page_weight(const Profile& profile, const Weight& weight, JsonWriter& json) {
  json.field("name", weight.name);
  json.field("title", weight_title(profile, weight));
  json.field("unit", weight.is_time()                     ? "ns"
                     : weight.is_clock                    ? "clock_ns"
                     : weight.unit() == Unit::kMillionths ? "millionths"
                                                          : output_unit_name(weight.unit()));
}

void write_html_data(const HtmlReport& report, Writer& out) { HtmlDataWriter(report, out).write(); }

void write_html(const HtmlReport& report, Writer& out) {
  write_html_document([&](Writer& data) { write_html_data(report, data); }, out);
}

}  // namespace sonde
