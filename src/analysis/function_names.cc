#include "analysis/function_names.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr std::string_view kElision = "...";

// How much of `rest` is the symbol of an operator, whose brackets open nothing.
size_t operator_symbol_size(std::string_view before, std::string_view rest) {
  if (rest.starts_with("->")) return 2;
  if (!before.ends_with("operator")) return 0;
  return rest.starts_with("()") ? 2 : std::min(rest.find_first_not_of("<>="), rest.size());
}

// Puts `filler` in place of each outermost group in these brackets. A Rust name may start with a
// group, as in "<Vec<T> as Drop>::drop": that one is kept, and those inside it are replaced.
std::string replace_groups(std::string_view name, char open, char close, std::string_view filler) {
  std::string result;
  size_t depth = 0;
  for (size_t at = 0; at < name.size();) {
    const size_t symbol_size = operator_symbol_size(name.substr(0, at), name.substr(at));
    const std::string_view token = name.substr(at, std::max<size_t>(symbol_size, 1));
    const bool is_bracket = symbol_size == 0 && at != 0;
    at += token.size();
    if (is_bracket && token[0] == open) {
      if (depth++ == 0) result += filler;
    } else if (depth == 0) {
      result += token;
    } else if (is_bracket && token[0] == close) {
      --depth;
    }
  }
  return result;
}

// As in Java, Go and Python. A name that spells out an address has the dots of a file's name.
bool is_qualified_by_dots(std::string_view name) {
  return contains(name_across_builds(name), ".") && !contains(name, "::") &&
         !contains(name, "+0x") && !contains(name, " ");
}

std::string without_leading_packages(std::string_view name, size_t width) {
  const size_t kept = width - std::min(width, kElision.size());
  size_t dot = name.find_first_of("./", name.size() - std::min(kept + 1, name.size()));
  if (dot < name.size() && name.substr(dot).starts_with("..")) ++dot;  // as in .NET's "Cart..ctor"
  return dot != std::string_view::npos ? std::string(kElision).append(name.substr(dot + 1))
                                       : cut_to_fit(name.substr(name.rfind('.') + 1), width);
}

// py-spy and others write "main (/srv/app.py:4)". The end of the place tells two of them apart.
std::optional<std::string> with_shorter_place(std::string_view name, size_t width) {
  const size_t open = start_of_last_group(name);
  if (open == std::string_view::npos) return std::nullopt;
  std::string_view path = name.substr(open + 1, name.size() - open - 2);
  if (!take_last_number(path) && !contains(path, "/")) return std::nullopt;
  const std::string_view place = name.substr(open + 1 + path.size() - base_name(path).size());
  if (place.size() + 2 * kElision.size() + 2 > width) return std::nullopt;
  return fmt::format("{} ({}", shorten_name(name.substr(0, open - 1), width - place.size() - 2),
                     place);
}

// The start of `name`, and the part from a little before `differs_at`.
std::string around_difference(std::string_view name, size_t differs_at, size_t width) {
  const std::string start = shorten_name(name.substr(0, name.find(" (")), width / 2);
  const size_t room = width - std::min(width, start.size() + kElision.size());
  size_t from = std::min(differs_at - std::min(differs_at, room / 3),
                         name.size() - std::min(name.size(), room));
  while (from < name.size() && (name[from] & 0xc0) == 0x80) ++from;
  return (start.ends_with(kElision) ? start : start + std::string(kElision)) +
         cut_to_fit(name.substr(from), room);
}

bool is_short_form_of(std::string_view text, std::string_view name) {
  if (!contains(name, text.substr(0, text.find('<')))) return false;
  if (is_qualified_by_dots(name)) return name.ends_with("." + std::string(text));
  const std::string plain = without_parameters(name);
  const std::string suffix = "::" + std::string(text);
  return std::ranges::any_of(
      std::array{plain, replace_groups(plain, '<', '>', "")},
      [&](const std::string& form) { return form == text || form.ends_with(suffix); });
}

int depth_change(char c) {
  return (c == '<' || c == '(' || c == '{') - (c == '>' || c == ')' || c == '}');
}

// Where the qualified name starts that runs up to `end`.
size_t start_of_name(std::string_view text, size_t end) {
  for (int depth = 0; end > 0; --end) {
    depth -= depth_change(text[end - 1]);
    const bool is_qualifier = text.substr(end - 1).starts_with(" const::");
    if (depth < 0 || (depth == 0 && text[end - 1] == ' ' && !is_qualifier)) break;
  }
  return end;
}

template <class Matches>
std::vector<FunctionId> functions_where(const Profile& profile, const Matches& matches) {
  std::vector<FunctionId> found;
  for (const FunctionId id : profile.functions.ids()) {
    if (matches(profile.name_of(id))) found.push_back(id);
  }
  return found;
}

}  // namespace

std::string without_parameters(std::string_view name) {
  const std::string plain = absl::StrReplaceAll(
      std::string(name), {{"(anonymous namespace)::", ""}, {"__cxx11::", ""}, {"[abi:cxx11]", ""}});
  return absl::StrReplaceAll(replace_groups(plain, '(', ')', ""), {{" const", ""}});
}

std::string_view without_return_type(std::string_view name) {
  int depth = 0;
  for (size_t at = 0; at < name.size(); ++at) {
    const std::string_view rest = name.substr(at);
    const bool starts_word = at == 0 || name[at - 1] == ' ' || name[at - 1] == ':';
    if (depth == 0 && (starts_word ? rest.starts_with("operator") : rest[0] == '(')) {
      return name.substr(start_of_name(name, at));
    }
    depth += depth_change(name[at]);
  }
  return name;
}

std::string_view owner_of_lambda(std::string_view name) {
  name = without_return_type(name);
  const size_t end = std::min({name.find("::{lambda("), name.find("::'lambda"), name.find("::$_")});
  if (end == std::string_view::npos) return {};
  const size_t start = start_of_name(name, end);
  if (start != 0 && !name.starts_with("std::")) return {};
  return name.substr(start, end - start);
}

bool is_closure_name(std::string_view name) {
  return contains(name, "operator()") || contains(name, "{closure");
}

std::string cut_to_fit(std::string_view text, size_t width) {
  if (text.size() <= width) return std::string(text);
  size_t end = width - std::min(width, kElision.size());
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;
  return std::string(text.substr(0, end)).append(kElision.substr(0, width));
}

std::string shorten_name(std::string_view name, size_t width) {
  if (name.size() <= width) return std::string(name);
  if (is_qualified_by_dots(name)) return without_leading_packages(name, width);
  if (const std::optional<std::string> shorter = with_shorter_place(name, width)) return *shorter;
  std::string result = without_parameters(name);
  if (result.size() > width) result = replace_groups(result, '<', '>', "<...>");
  if (result.size() <= width) return result;
  const size_t kept = std::max(width, 2 * kElision.size()) - kElision.size();
  const size_t scope = result.find("::", result.size() - std::min(kept + 2, result.size()));
  if (scope != std::string::npos) return std::string(kElision) + result.substr(scope + 2);
  const size_t last_scope = result.rfind("::");
  if (last_scope != std::string::npos) result.erase(0, last_scope + 2);
  return result.size() <= width ? result : cut_to_fit(result, kept + kElision.size());
}

std::string_view name_across_builds(std::string_view name) {
  for (const std::string_view mark : {" [clone ", ".constprop.", ".isra.", ".part.", ".lto_priv.",
                                      ".llvm.", ".__uniq.", ".cold."}) {
    name = name.substr(0, name.find(mark, 1));
  }
  return name.ends_with(".cold") ? name.substr(0, name.rfind('.')) : name;
}

void tell_apart(std::span<const std::string_view> names, size_t width,
                std::span<std::string> shown) {
  std::map<std::string, std::set<std::string_view>> meanings;
  for (size_t at = 0; at < names.size(); ++at) meanings[shown[at]].insert(names[at]);
  for (size_t at = 0; at < names.size(); ++at) {
    const std::string_view name = names[at];
    const std::set<std::string_view>& alike = meanings[shown[at]];
    if (alike.size() < 2 || name.size() <= width) continue;
    // Its neighbours in order are those that share most with it.
    const auto own = alike.find(name);
    size_t shared = 0;
    for (const auto other : {own == alike.begin() ? alike.end() : std::prev(own), std::next(own)}) {
      if (other == alike.end()) continue;
      shared = std::max<size_t>(shared, std::ranges::mismatch(name, *other).in1 - name.begin());
    }
    shown[at] = around_difference(name, shared, width);
  }
}

std::string brief_name(std::string_view name, size_t width) {
  return shorten_name(name_across_builds(name), width);
}

std::string name_call(std::string_view outer, std::string_view inner, size_t width,
                      bool is_direct) {
  const std::string_view arrow = is_direct ? " > " : " > ... > ";
  constexpr size_t kLeastWidthForTwo = 30;
  outer = name_across_builds(outer);
  inner = name_across_builds(inner);
  if (outer.empty()) return shorten_name(inner, width);
  const bool is_cramped =
      width < kLeastWidthForTwo && outer.size() + arrow.size() + inner.size() > width;
  if (inner.empty() || inner == outer || is_cramped) return shorten_name(outer, width);
  // Each has half of the room, and what the other leaves of its half.
  const size_t room = width - arrow.size();
  const std::string first = shorten_name(outer, room - shorten_name(inner, room / 2).size());
  return first + std::string(arrow) + shorten_name(inner, room - first.size());
}

std::string shorten_place(std::string_view place, size_t width) {
  constexpr size_t kLeastFileWidth = 8;
  const std::string_view line = place.substr(std::min(place.rfind(':'), place.size()));
  place.remove_suffix(line.size());
  return cut_to_fit(place, std::max(width, kLeastFileWidth + line.size()) - line.size())
      .append(line);
}

FunctionMatch match_functions(const Profile& profile, std::string_view text) {
  const auto is_exact = [&](std::string_view name) {
    return name == text || name_across_builds(name) == text;
  };
  const auto has_short_form = [&](std::string_view name) { return is_short_form_of(text, name); };
  const auto fits_pattern = [pattern = std::string(text)](std::string_view name) {
    return fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0;
  };
  FunctionMatch match{functions_where(profile, is_exact)};
  if (!match.functions.empty()) return match;
  match = {functions_where(profile, has_short_form), FunctionMatch::Kind::kShortForm};
  if (!match.functions.empty() || !contains(text, "*")) return match;
  return {functions_where(profile, fits_pattern), FunctionMatch::Kind::kPattern};
}

std::array<bool, 2> which_have_function(const Profile& one, const Profile& other,
                                        std::string_view text) {
  const auto is_as_good = [](const FunctionMatch& ours, const FunctionMatch& theirs) {
    return !ours.functions.empty() && (theirs.functions.empty() || ours.kind <= theirs.kind);
  };
  const FunctionMatch in_one = match_functions(one, text);
  const FunctionMatch in_other = match_functions(other, text);
  return {is_as_good(in_one, in_other), is_as_good(in_other, in_one)};
}

std::vector<FunctionId> find_functions(const Profile& profile, std::string_view text) {
  std::vector<FunctionId> found = match_functions(profile, text).functions;
  if (!found.empty()) return found;

  found = functions_where(profile, [&](std::string_view name) { return contains(name, text); });
  std::set<std::string> names;
  for (const FunctionId id : found) names.insert(printable(shorten_name(profile.name_of(id), 60)));
  if (names.empty()) fail("no function matches \"{}\"; `sonde report --top 0` lists them", text);
  if (names.size() == 1) return found;
  std::vector<std::string> examples(names.begin(), names.end());
  examples.resize(std::min<size_t>(examples.size(), 4));
  fail("\"{}\" is part of {} names, such as {}; give more of one", text, names.size(),
       absl::StrJoin(examples, ", "));
}

std::string_view public_name(std::string_view name) {
  for (const std::string_view prefix : {"__GI_", "__libc_"}) {
    if (!name.starts_with(prefix)) continue;
    name.remove_prefix(prefix.size());
    while (name.starts_with('_')) name.remove_prefix(1);
    if (name.starts_with("libc_")) name.remove_prefix(5);
  }
  return name;
}

}  // namespace sonde
