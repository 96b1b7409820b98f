#include "report/flame/flame_svg.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/function_names.h"
#include "base/text.h"
#include "report/flame/flame_layout.h"
#include "report/flame/flame_search.h"
#include "report/units.h"

namespace sonde {
namespace {

// In pixels.
constexpr int kImageWidth = 1200;
constexpr int kImageMargin = 12;
constexpr int kFlameWidth = kImageWidth - 2 * kImageMargin;
constexpr int kFlameRowHeight = 18;
constexpr int kLabelInset = 3;
constexpr double kLabelCharacterWidth = 6.7;  // of monospaced fonts at 11 pixels

constexpr std::string_view kFlameStyle =
    "text{font:12px system-ui,sans-serif;fill:#59636e}"
    ".heading{font-size:16px;font-weight:600;fill:#1f2328}"
    ".flames text{font:11px ui-monospace,Menlo,Consolas,monospace;fill:#16191d;white-space:pre}"
    ".flames g:hover rect{stroke:#1f2328}"
    // The script sets these classes.
    ".live .flames g{cursor:pointer}.hidden{display:none}.caller{opacity:.55}"
    ".match rect{fill:#d9a3ff}"
    "input{box-sizing:border-box;width:100%;font:13px system-ui,sans-serif;padding:3px 6px}";

struct FlameColor {
  int hue;
  int saturation;
  int lightness;

  // Some viewers of SVG do not know hsl().
  std::string hex() const {
    const double reach = saturation / 100.0 * std::min(lightness, 100 - lightness);
    const auto channel = [&](int turn) {
      const double sector = std::fmod(turn + hue / 30.0, 12);
      return std::lround(
          (lightness - reach * std::clamp(std::min(sector - 3, 9 - sector), -1.0, 1.0)) * 2.55);
    };
    return fmt::format("#{:02x}{:02x}{:02x}", channel(0), channel(8), channel(4));
  }
};

constexpr FlameColor kNeutralFlame{215, 12, 86};

struct FlameKey {
  std::string_view name;
  FlameColor color;
};

// In the order of Category.
constexpr std::array kCategoryFlames = std::to_array<FlameKey>({
    {"Other", kNeutralFlame},
    {"User", {36, 92, 70}},
    {"Kernel", {8, 82, 74}},
    {"JIT", {115, 48, 70}},
    {"Interpreter", {305, 48, 79}},
    {"Wasm", {245, 66, 81}},
    {"Python", {185, 52, 70}},
    {"Waiting", {210, 70, 77}},
    {"Idle", kNeutralFlame},
});
static_assert(kCategoryFlames.size() == static_cast<size_t>(Category::kIdle) + 1);

// Neighbours differ a little, and a name has the same colour in every graph.
FlameColor color_of_code(const FlameGraph::Node& node) {
  FlameColor color = kCategoryFlames[static_cast<size_t>(node.category)].color;
  if (node.category == Category::kOther) return color;
  uint32_t mix = 0;
  for (const char c : node.name) mix = mix * 31 + static_cast<uint8_t>(c);
  color.hue += static_cast<int>(mix % 17) - 8;
  color.lightness += static_cast<int>(mix / 17 % 9) - 4;
  return color;
}

// Deepest where the change is the largest part of the box, which leads the eye to its cause.
FlameColor color_of_change(int64_t before, int64_t after) {
  if (before == after) return kNeutralFlame;
  const double part =
      static_cast<double>(std::abs(after - before)) / static_cast<double>(std::max(before, after));
  return {after > before ? 4 : 212, 88, static_cast<int>(90 - 26 * std::sqrt(part))};
}

// Cut to `most` characters.
std::string xml_text(std::string_view text, size_t most) {
  const std::string clean = printable(text);
  const auto starts_character = [](char c) { return (c & 0xc0) != 0x80; };
  const bool is_cut = static_cast<size_t>(std::ranges::count_if(clean, starts_character)) > most;
  std::string xml;
  size_t count = 0;
  for (const char c : clean) {
    if (starts_character(c) && ++count == most && is_cut) return xml + "…";
    xml += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string_view(&c, 1);
    // XML has no U+FFFE and U+FFFF.
    if (xml.ends_with("\xef\xbf\xbe") || xml.ends_with("\xef\xbf\xbf")) xml.back() = '\xbd';
  }
  return xml;
}

class FlameSvgWriter {
 public:
  explicit FlameSvgWriter(const FlameGraph& graph)
      : graph_(graph),
        search_(make_search_data(graph)),
        is_differential_(!graph.nodes.empty() && graph.nodes[0].before) {}

  void write(Writer& out) {
    add_line(xml_text(graph_.title, 90), "heading", 28);
    if (!graph_.subtitle.empty()) add_line(xml_text(graph_.subtitle, 150), "subtitle", 20);
    std::vector<int64_t> totals;
    for (const FlameGraph::Node& node : graph_.nodes) totals.push_back(node.total);
    const FlameLayout layout = lay_out_flames(graph_, totals);
    add_legend(layout);
    add_flames(layout, false);
    if (is_differential_) add_vanished();
    out.write(
        fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                    "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" "
                    "viewBox=\"0 0 {0} {1}\">\n<style>{2}</style>\n"
                    "<rect width=\"{0}\" height=\"{1}\" fill=\"#fff\"/>\n",
                    kImageWidth, bottom_ + kImageMargin, kFlameStyle));
    out.write(body_);
    out.write(fmt::format("<metadata id=\"stacks\">{}</metadata>\n", search_.packed));
    out.write(fmt::format("<script><![CDATA[\n{}]]></script>\n</svg>\n", embedded_flame_script()));
  }

 private:
  void add_line(std::string_view xml, std::string_view style, int height) {
    bottom_ += height;
    body_ += fmt::format("<text class=\"{}\" x=\"{}\" y=\"{}\">{}</text>\n", style, kImageMargin,
                         bottom_, xml);
  }

  void add_legend(const FlameLayout& layout) {
    std::vector<FlameKey> keys;
    if (is_differential_) {
      keys = {{"New", color_of_change(0, 1)},
              {"Grew", color_of_change(4, 5)},
              {"Unchanged, or within noise", kNeutralFlame},
              {"Shrank", color_of_change(5, 4)},
              {"Vanished", color_of_change(1, 0)}};
    }
    for (size_t i = 1; i < kCategoryFlames.size() && !is_differential_; ++i) {
      const auto is_of_it = [&](const FlameBox& box) {
        return graph_.nodes[box.node].category == static_cast<Category>(i);
      };
      if (std::ranges::any_of(layout.boxes, is_of_it)) keys.push_back(kCategoryFlames[i]);
    }
    bottom_ += 22;  // the script has its status in this line too
    size_t left = kImageMargin;
    for (const auto& [name, color] : keys) {
      body_ += fmt::format(
          "<rect x=\"{}\" y=\"{}\" width=\"11\" height=\"11\" fill=\"{}\"/>"
          "<text x=\"{}\" y=\"{}\">{}</text>\n",
          left, bottom_ - 10, color.hex(), left + 16, bottom_, name);
      left += 36 + name.size() * 13 / 2;
    }
  }

  void add_vanished() {
    std::vector<int64_t> vanished(graph_.nodes.size());
    for (size_t i = vanished.size(); i-- > 0;) {
      const FlameGraph::Node& node = graph_.nodes[i];
      if (node.total == 0) vanished[i] = node.before.value_or(0);
      if (i != 0) vanished[node.parent] += vanished[i];
    }
    if (vanished[0] == 0) return;
    add_line("Vanished", "heading", 34);
    add_line(fmt::format("Stacks that are no longer there had {}, or {} of the total before. This "
                         "graph has a scale of its own, and its grey callers remain.",
                         xml_text(graph_.format_value(vanished[0]), 40),
                         format_percent(vanished[0], *graph_.nodes[0].before, 1)),
             "subtitle", 20);
    add_flames(lay_out_flames(graph_, vanished), true);
  }

  void add_flames(const FlameLayout& layout, bool is_of_vanished) {
    if (layout.boxes.empty()) return add_line("There is nothing to draw.", "remark", 28);
    bottom_ += 10;
    body_ +=
        fmt::format("<g class=\"flames\" transform=\"translate({} {})\">\n", kImageMargin, bottom_);
    const double scale = kFlameWidth / static_cast<double>(layout.boxes[0].width);
    for (const FlameBox& box : layout.boxes) {
      const FlameGraph::Node& node = graph_.nodes[box.node];
      const bool is_neutral =
          box.is_elision || node.is_within_noise || (is_of_vanished && node.total != 0);
      add_box(box, scale,
              is_neutral         ? kNeutralFlame
              : is_differential_ ? color_of_change(node.before.value_or(0), node.total)
                                 : color_of_code(node));
    }
    body_ += "</g>\n";
    bottom_ += static_cast<int>(layout.row_count) * kFlameRowHeight;
    if (layout.narrow_count == 0) return;
    add_line(fmt::format("Too narrow to draw: {}. They count in the widths of their callers.",
                         format_counted(static_cast<int64_t>(layout.narrow_count), "box", "boxes")),
             "remark", 18);
  }

  void add_box(const FlameBox& box, double scale, FlameColor color) {
    constexpr size_t kLongestName = 300;
    const FlameGraph::Node& node = graph_.nodes[box.node];
    const std::string name = shorten_name(box.is_elision ? kElidedName : node.name, kLongestName);
    const double left = static_cast<double>(box.left) * scale;
    const double width = static_cast<double>(box.width) * scale;
    const size_t top = box.row * kFlameRowHeight;
    // The gap between neighbours must not swallow a narrow box.
    const double gap = std::min(1.0, width / 4);
    body_ += fmt::format(
        "<g data-span=\"{:.4f} {:.4f}\" data-name=\"{}\"><title>{}\n{}</title>"
        "<rect x=\"{:.2f}\" y=\"{}\" width=\"{:.2f}\" height=\"{}\" fill=\"{}\"/>",
        left, width, box.is_elision || box.node == 0 ? -1 : int64_t{search_.name_numbers[box.node]},
        xml_text(name, kLongestName), xml_text(describe(node), kLongestName), left, top,
        width - gap, kFlameRowHeight - 1, color.hex());
    if (const double room = (width - 2 * kLabelInset) / kLabelCharacterWidth; room >= 4) {
      body_ += fmt::format(R"(<text x="{:.2f}" y="{}">{}</text>)", left + kLabelInset, top + 12,
                           label(name, static_cast<size_t>(room)));
    }
    body_ += "</g>\n";
  }

  // In very little room, the dots for dropped namespaces would crowd out the name.
  static std::string label(const std::string& name, size_t room) {
    constexpr size_t kLeastShortened = 24;
    const std::string text = shorten_name(name, std::max(room, kLeastShortened));
    return xml_text(text.substr(text.size() > room && text.starts_with("...") ? 3 : 0), room);
  }

  std::string describe(const FlameGraph::Node& node) const {
    const auto& value = graph_.format_value;
    if (!is_differential_) {
      return fmt::format("{}, {}", value(node.total),
                         format_percent(node.total, graph_.nodes[0].total, 1));
    }
    const int64_t before = node.before.value_or(0);
    const int64_t change = std::abs(node.total - before);
    const char sign = node.total < before ? '-' : '+';
    const std::string ratio =
        before == 0 ? "new"
        : node.total == 0
            ? "vanished"
            : fmt::format("{}{:.1f}%", sign,
                          100 * static_cast<double>(change) / static_cast<double>(before));
    return fmt::format(
        "{} before, {} after: {}{}", value(before), value(node.total),
        change == 0 ? "unchanged" : fmt::format("{}{} ({})", sign, value(change), ratio),
        node.is_within_noise && change != 0 ? ", within noise" : "");
  }

  const FlameGraph& graph_;
  FlameSearchData search_;
  bool is_differential_;
  std::string body_;
  int bottom_ = 0;  // of what is drawn so far
};

}  // namespace

void write_flame_svg(const FlameGraph& graph, Writer& out) { FlameSvgWriter(graph).write(out); }

}  // namespace sonde
