#include "report/html/html_report.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "analysis/wait_kinds.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/gzip.h"
#include "base/text.h"
#include "report/heap_wording.h"
#include "report/html/html_parts.h"
#include "report/html/html_tracks.h"
#include "report/recording_text.h"
#include "report/schedule_report.h"
#include "report/summary.h"
#include "report/units.h"

namespace sonde {
namespace {

// Names are shortened to fit this, which is about half of a wide window.
constexpr TextStyle kHtmlTextStyle{.width = 110, .keeps_blocks = true};

void write_blocks(const TextPage& page, JsonWriter& json) {
  constexpr std::array kKinds = {"line", "heading", "table"};
  constexpr std::array kTones = {"plain", "strong", "faint", "warning"};
  json.objects(page.blocks(), [&](const TextPage::Block& block) {
    json.field("kind", kKinds[static_cast<size_t>(block.kind)]);
    json.field("text", printable(block.text));
    json.field("tone", kTones[static_cast<size_t>(block.tone)]);
    json.key("columns").objects(block.columns, [&](const TextPage::Column& column) {
      json.field("title", column.title);
      json.field("aligns_right", column.aligns_right);
      json.field("tone", kTones[static_cast<size_t>(column.tone)]);
    });
    json.key("rows").array([&] {
      for (const TextPage::Row& row : block.rows) json.values(row, printable);
    });
  });
}

// As the options that gave it.
std::string describe_filter(const Filter& filter) {
  std::vector<std::string> parts;
  const auto add_names = [&](std::string_view option, const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      parts.push_back(fmt::format("{} {}", option, quoted_for_shell(name)));
    }
  };
  const auto add_time = [&](std::string_view option, std::optional<int64_t> time_ns) {
    if (!time_ns) return;
    parts.push_back(fmt::format("{} {}", option, static_cast<double>(*time_ns) / kNsPerSecond));
  };
  add_names("--origin", filter.origins);
  add_names("--process", filter.processes);
  add_names("--thread", filter.threads);
  add_time("--from", filter.from_ns);
  add_time("--to", filter.to_ns);
  add_names("--under", filter.functions);
  for (const WaitKind kind : filter.wait_kinds) {
    parts.push_back(fmt::format("--waiting-for {}", wait_kind_key(kind)));
  }
  return absl::StrJoin(parts, " ");
}

class HtmlDataWriter {
 public:
  HtmlDataWriter(const HtmlReport& report, Writer& out)
      : report_(report), profile_(report.profile), json_(out) {}

  void write() {
    json_.object([&] {
      write_recording();
      TextPage summary(kHtmlTextStyle);
      const Finding finding = add_summary(profile_, summary);
      const bool is_waiting = finding == Finding::kWaiting || finding == Finding::kLocks;
      first_weight_ = find_weight(
          profile_, is_waiting && report_.first_weight.empty() ? "wait" : report_.first_weight);
      write_blocks(summary, json_.key("summary"));
      json_.key("weights").objects(available_weights(profile_),
                                   [&](const Weight& weight) { write_weight(weight); });
      write_html_tracks(report_, json_);
      json_.key("schedule");
      profile_.coverage.switches ? write_schedule() : json_.value(nullptr);
      json_.key("heap");
      profile_.heap ? json_.object([&] { write_heap(); }) : json_.value(nullptr);
    });
    json_.finish();
  }

 private:
  void write_recording() {
    const Recording& recording = profile_.recording;
    const Filter& filter = report_.filter;
    json_.field("title", printable(recording_title(recording)));
    json_.field("version", SONDE_VERSION);
    json_.field("system", recording.system);
    json_.field("start_unix_ms", recording.start_unix_ms);
    json_.field("begin_ns", filter.from_ns.value_or(0));
    json_.field("end_ns", std::min(filter.to_ns.value_or(INT64_MAX), recording.duration_ns));
    json_.field("filter", describe_filter(filter));
    json_.field("filters_functions", !filter.functions.empty() || !filter.wait_kinds.empty());
    json_.key("origins").values(profile_.origins, [](const Origin& origin) {
      return fmt::format("{}{}{}", base_name(origin.file), origin.host.empty() ? "" : " on ",
                         origin.host);
    });
    json_.field("has_cpu_samples", has_cpu_samples(profile_));
  }

  void write_weight(const Weight& weight) {
    json_.field("name", weight.name);
    json_.field("title", weight_title(profile_, weight));
    json_.field("unit", weight.is_time() ? "ns" : output_unit_name(weight.unit()));
    json_.field("is_first",
                weight.name == first_weight_.name && weight.event == first_weight_.event);
    json_.field("has_cpu", weight.has_cpu());
    json_.field("has_waits", weight.has_waits());
    json_.field("has_times", !profile_.heap && !is_folded(profile_));
    TextPage caveats(kHtmlTextStyle);
    // Each takes a pass over the samples, and an event adds only its own share of missing symbols.
    if (!weight.event || weight.event.index() < kMostEventsWithCaveats) {
      add_caveats(profile_, select_samples(profile_, weight, report_.filter), caveats);
    }
    write_blocks(caveats, json_.key("caveats"));
  }

  void write_schedule() {
    StringWriter schedule;
    write_schedule_json({profile_, analyze_schedule(profile_, report_.filter)}, schedule);
    json_.literal(schedule.text);
  }

  void write_heap() {
    json_.field("mode", name_of(profile_.heap->mode));
    json_.field("block_noun", block_noun(profile_.heap->mode));
    json_.field("time_unit", profile_.heap->time_unit);
    const HeapTotals totals = total_heap(profile_, report_.filter);
    const std::vector<HeapSite> blocks = sites_by_stack(profile_, report_.filter);
    const std::vector<HeapSite> mappings = sites_by_stack(profile_, report_.filter, true);
    json_.key("rankings").objects(available_rankings(profile_), [&](const Ranking* ranking) {
      write_ranking({totals, ranking,
                     rank_sites(profile_, ranking->is_of_mappings() ? mappings : blocks, *ranking,
                                SiteGrouping::kByLine),
                     kMostSites, kMostFrames});
    });
  }

  void write_ranking(const HeapReport& heap) {
    constexpr size_t kNameWidth = 80;
    const Ranking& ranking = *heap.ranking;
    json_.field("name", ranking.name);
    json_.field("title", ranking.title);
    json_.field("is_first", &ranking == &ranking_by(first_weight_.figure));
    json_.field("whole", heap.whole());
    json_.field("site_count", heap.sites.size());
    json_.key("sites").objects(heap.shown_sites(), [&](const RankedSite& site) {
      json_.field("label", name_site(profile_, site.place, kNameWidth));
      json_.field("place", locate_site(profile_, site.place));
      json_.field("figure", site.figure);
      size_t depth = 0;
      for (StackId at = site.sum.stack; at; at = profile_.stacks[at].caller) ++depth;
      json_.field("depth", depth);
      write_ranked_site(profile_, site, heap, json_);
    });
  }

  static constexpr size_t kMostEventsWithCaveats = 16;
  // Of each ranking, and of each site's stack. The flame graph has them all.
  static constexpr size_t kMostSites = 200;
  static constexpr size_t kMostFrames = 48;

  const HtmlReport& report_;
  const Profile& profile_;
  Weight first_weight_;
  JsonWriter json_;
};

}  // namespace

void write_html_data(const HtmlReport& report, Writer& out) { HtmlDataWriter(report, out).write(); }

// Whatever comes from the profile is in the base64, so no name can be taken for markup.
void write_html(const HtmlReport& report, Writer& out) {
  StringWriter data;
  GzipWriter gzip(data);
  write_html_data(report, gzip);
  gzip.finish();

  const HtmlParts parts = embedded_html_parts();
  std::string_view rest = parts.document;
  const auto fill_in = [&](std::string_view placeholder, const std::string& content) {
    const size_t at = rest.find(placeholder);
    SONDE_ASSERT(at != std::string_view::npos);
    out.write(rest.substr(0, at));
    out.write(absl::Base64Escape(content));
    rest.remove_prefix(at + placeholder.size());
  };
  fill_in("{{script_hash}}", absl::HexStringToBytes(std::string(parts.script_sha256_hex)));
  fill_in("{{style_hash}}", absl::HexStringToBytes(std::string(parts.style_sha256_hex)));
  fill_in("{{data}}", data.text);
  out.write(rest);
}

}  // namespace sonde
