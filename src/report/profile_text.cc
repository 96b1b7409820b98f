#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>

#include "analysis/function_names.h"
#include "analysis/hot_spots.h"
#include "analysis/rows.h"
#include "report/heap_wording.h"
#include "report/origin_report.h"
#include "report/profile_report.h"
#include "report/recording_text.h"
#include "report/units.h"

namespace sonde {
namespace {

constexpr size_t kLeastFunctionWidth = 16;

class ReportPrinter {
 public:
  ReportPrinter(const Report& report, TextPage& page)
      : report_(report), profile_(report.profile), selection_(report.selection), page_(page) {}

  void print() {
    add_headline(profile_, selection_, page_);
    const bool has_other_view = report_.tree || report_.callers || report_.lists_threads ||
                                report_.processes || report_.slowest || report_.targets ||
                                !report_.annotations.empty();
    if (report_.heap) add_heap_totals(profile_, report_.heap->totals, page_);
    if (report_.lists_sites) add_heap_sites(profile_, *report_.heap, page_);
    if (!has_other_view && !report_.lists_sites) print_functions();
    if (report_.processes) add_process_text(*report_.processes, report_.most_rows, page_);
    if (report_.slowest) add_slowest_text(profile_, *report_.slowest, report_.most_rows, page_);
    if (report_.targets) add_targets(profile_, *report_.targets, report_.most_rows, page_);
    if (report_.lists_threads) print_threads();
    if (report_.tree) print_tree("CALL TREE", *report_.tree, true);
    if (report_.callers) print_callers(*report_.callers);
    for (const Annotation& annotation : report_.annotations) print_annotation(annotation);
    add_caveats(profile_, selection_, page_);
  }

 private:
  std::string percent(int64_t weight) const {
    return weight == 0 ? "" : format_percent(weight, selection_.total.weight, 1);
  }
  std::string amount(int64_t weight) const {
    return weight == 0 ? "" : format_weight(selection_.weight, weight);
  }
  std::string name(FunctionId function, bool is_inlined, size_t room) const {
    const std::string_view whole = profile_.name_of(function);
    const std::string_view mark = is_inlined ? " (inlined)" : "";
    const size_t width = std::max(room, kLeastFunctionWidth + mark.size()) - mark.size();
    return (whole.size() <= width ? std::string(whole) : brief_name(whole, width)).append(mark);
  }
  std::string_view module_of(FunctionId id) const {
    return module_name(profile_, profile_.functions[id].module);
  }

  // Says that `subject` has none of this weight, and points to waits or CPU time if it has those.
  void print_absence(const std::string& subject, std::span<const FunctionId> functions) {
    const Weight::Kind kind = selection_.weight.kind;
    const bool is_cpu = kind == Weight::Kind::kCpu;
    if (!is_cpu && kind != Weight::Kind::kWait) {
      return page_.line(fmt::format("Nothing of this weight is in {}.", subject));
    }
    int64_t other_ns = 0;
    if (profile_.coverage.switches) {
      const Selection other =
          select_samples(profile_, find_weight(profile_, is_cpu ? "wait" : "cpu"), report_.filter);
      const CallTree tree = CallTree::top_down(profile_, other, Inlined::kAsFrames);
      other_ns = functions.empty() ? other.total.weight
                                   : CallTree::callers_of(tree, functions)[kRootCall].total.weight;
    }
    page_.line(fmt::format(
        "No {} in {}{}.", is_cpu ? "CPU samples" : "waits", subject,
        other_ns == 0 ? ""
                      : fmt::format("; it {} {}: try --weight {}", is_cpu ? "waited" : "computed",
                                    format_duration(other_ns), is_cpu ? "wait" : "cpu")));
  }

  void print_callers(const CallTree& callers) {
    if (callers[kRootCall].total.weight != 0) return print_tree("CALLERS", callers, false);
    page_.heading("CALLERS");
    print_absence(report_.callers_of, find_functions(profile_, report_.callers_of));
  }

  void print_functions() {
    const std::vector<TextPage::Column> columns{key_figures("self"),  figures(),
                                                key_figures("total"), figures(),
                                                details("module"),    {"function"}};
    const std::span shown = first_rows(report_.functions, report_.most_rows);
    if (shown.empty() && !selection_.is_filtered) return;
    page_.line();
    if (shown.empty()) return print_absence("what was selected", {});
    TextRows rows;
    for (const FunctionTotal& entry : shown) {
      rows.push_back(
          {percent(entry.self.weight), amount(entry.self.weight), percent(entry.total.weight),
           amount(entry.total.weight),
           shorten_name(module_of(entry.function), std::min<size_t>(page_.width() / 6, 20))});
    }
    const size_t room = page_.room_after(columns, rows);
    std::vector<std::string_view> whole_names;
    std::vector<std::string> names;
    for (const FunctionTotal& entry : shown) {
      whole_names.push_back(profile_.name_of(entry.function));
      names.push_back(name(entry.function, entry.is_always_inlined, room));
    }
    tell_apart(whole_names, std::max(room, kLeastFunctionWidth), names);
    for (size_t i = 0; i < shown.size(); ++i) rows[i].push_back(std::move(names[i]));
    page_.table(columns, rows);
    page_.rows_left_out(report_.functions.size() - rows.size());
  }

  void print_threads() {
    constexpr size_t kFunctionsForEachThread = 3;
    TextRows rows;
    const std::span shown = first_rows(selection_.threads, report_.most_rows);
    for (const Selection::ThreadPart& part : shown) {
      const Thread& thread = profile_.threads[part.thread];
      const Process& process = profile_.processes[thread.process];
      rows.push_back({percent(part.total.weight), amount(part.total.weight),
                      process.origin ? profile_.origins[process.origin].file : "",
                      format_id(profile_.known_pid(thread.process)),
                      format_id(profile_.known_tid(thread)),
                      thread.name == process.name || profile_.coverage.lacks_pids
                          ? thread.name
                          : fmt::format("{} in {}", thread.name, process.name)});
      for (const HotSpot& spot :
           find_hot_spots(profile_, {.threads = {part}}, kFunctionsForEachThread)) {
        const size_t room = page_.width() - 46;
        const std::string call = spot.inlined_callee
                                     ? name_call(profile_.name_of(spot.function),
                                                 profile_.name_of(spot.inlined_callee), room)
                                     : name(spot.function, false, room);
        const std::string share = format_percent(spot.weight, part.total.weight);
        rows.push_back({"", "", "", "", "", fmt::format("{:>6}  {}", share, call)});
      }
    }
    add_origins(profile_, selection_, report_.most_rows, page_);
    page_.heading(title_of_threads(profile_));
    page_.table({key_figures("total"),
                 figures(),
                 {"origin"},
                 figures("pid"),
                 figures("tid"),
                 {"thread, and its hottest functions"}},
                rows);
    page_.rows_left_out(selection_.threads.size() - shown.size());
  }

  // A call that has no sibling is not indented, or a deep stack would run off the screen.
  void print_tree(std::string_view title, const CallTree& tree, bool shows_self) {
    TextRows rows;
    std::vector<std::string> margins{""};
    const auto is_shown = [&](CallId id) { return report_.is_worth_showing(tree, tree[id]); };
    const auto enter = [&](const CallTree::Node& node, size_t /*depth*/) {
      if (!report_.is_worth_showing(tree, node)) return false;
      const std::vector<CallId>& siblings = tree[node.parent].children;
      const auto shown_count = std::ranges::partition_point(siblings, is_shown) - siblings.begin();
      const bool is_last = &tree[siblings[shown_count - 1]] == &node;
      const std::string margin = margins.back();
      constexpr size_t kFiguresWidth = 30;
      const size_t room = page_.width() - std::min(page_.width(), kFiguresWidth + margin.size());
      const char* branch = shown_count == 1 ? "" : is_last ? "`- " : "|- ";
      margins.push_back(margin + (shown_count == 1 ? "" : is_last ? "   " : "|  "));
      rows.push_back({percent(node.total.weight), amount(node.total.weight),
                      shows_self ? percent(node.self.weight) : "",
                      margin + branch + name(node.function, node.is_inlined, room)});
      return true;
    };
    tree.walk(enter, [&](const CallTree::Node&) { margins.pop_back(); });
    page_.heading(title);
    page_.table({key_figures("total"),
                 figures(),
                 figures("self"),
                 {shows_self ? "function, then what it calls" : "function, then what calls it"}},
                rows);
    if (report_.least_percent > 0) {
      page_.line(fmt::format("  branches under {}%{} are left out; see --min-percent",
                             report_.least_percent, shows_self ? "" : " of the function"),
                 Tone::kFaint);
    }
  }

  void print_annotation(const Annotation& annotation) {
    page_.heading(fmt::format(
        "{}  {}  {} self, {} total", name(annotation.function, false, page_.width() - 40),
        module_of(annotation.function), format_weight(selection_.weight, annotation.cost.self),
        format_weight(selection_.weight, annotation.cost.total)));
    if (annotation.cost.total == 0) {
      print_absence(brief_name(profile_.name_of(annotation.function), 40),
                    {&annotation.function, 1});
    } else if (annotation.files.empty()) {
      page_.line("No source lines: it has no debug information; build with -g.");
    }
    for (const auto& [file, lines] : annotation.files) print_source(file, lines);
    for (const auto& [symbol, code] : annotation.code) {
      print_instructions(profile_.symbols[symbol], code);
    }
  }

  TextPage::Row cost_row(const Annotation::Cost& cost, std::string place, std::string text) const {
    return {percent(cost.self), amount(cost.self), percent(cost.total), std::move(place),
            std::move(text)};
  }

  void print_costs(const char* place_title, TextRows rows) {
    page_.table({key_figures("self"), figures(), figures("total"), faint_figures(place_title), {}},
                std::move(rows));
  }

  void print_source(StringId file, const std::map<uint32_t, Annotation::Line>& lines) {
    TextRows rows;
    bool has_text = false;
    uint32_t previous = lines.begin()->first;
    for (const auto& [number, line] : lines) {
      if (line.text && number > previous + 1) rows.push_back(cost_row({}, "...", ""));
      const std::string text = absl::StrReplaceAll(line.text.value_or(""), {{"\t", "    "}});
      constexpr size_t kFiguresWidth = 34;
      rows.push_back(cost_row(line.cost, std::to_string(number),
                              cut_to_fit(text, page_.width() - kFiguresWidth)));
      has_text |= line.text.has_value();
      previous = number;
    }
    page_.line();
    page_.line(fmt::format("{}{}", profile_.strings[file], has_text ? "" : " (not found)"));
    print_costs("line", rows);
  }

  // Long stretches without samples are left out.
  void print_instructions(const Symbol& symbol, const Annotation::Code& code) {
    constexpr size_t kContext = 8;
    TextRows rows;
    const std::span all(code.instructions);
    for (size_t i = 0; i < all.size(); ++i) {
      const size_t from = i - std::min(i, kContext);
      const bool is_near_cost = std::ranges::any_of(
          all.subspan(from, std::min(i + kContext + 1, all.size()) - from),
          [](const Annotation::Instruction& other) { return other.cost.total != 0; });
      if (is_near_cost) {
        rows.push_back(
            cost_row(all[i].cost, fmt::format("{:#x}", all[i].address.value), all[i].text));
      } else if (rows.empty() || !rows.back().back().empty()) {
        rows.push_back(cost_row({}, "...", ""));
      }
    }
    if (all.empty()) {
      for (const auto& [address, cost] : code.costs) {
        rows.push_back(cost_row(cost, fmt::format("{:#x}", address.value), ""));
      }
    }
    page_.line();
    page_.line(fmt::format("Instructions of {}{}", shorten_name(profile_.strings[symbol.name], 60),
                           code.problem.empty() ? "" : " (" + code.problem + ")"));
    print_costs("address", rows);
  }

  const Report& report_;
  const Profile& profile_;
  const Selection& selection_;
  TextPage& page_;
};

}  // namespace

void add_report_text(const Report& report, TextPage& page) { ReportPrinter(report, page).print(); }

}  // namespace sonde
