#pragma once

#include "session/options.h"

// Each parser throws an Error that says what it expected.

namespace sonde {

// Removes the number that starts `text`, and leaves its unit. NaN if there is none.
double take_number(std::string_view& text);
double parse_number(std::string_view text, double least, double most);
size_t parse_count(std::string_view text, size_t least);
// Seconds, unless us, ms, s, m or h follows.
int64_t parse_duration_ns(std::string_view text, bool may_be_zero);
// Bytes, unless K, M, G or T follows. The bounds are written so too.
size_t parse_size_bytes(std::string_view text, std::string_view least, std::string_view most);
// Returns the index of the choice.
size_t parse_choice(std::string_view text, const std::vector<std::string>& choices);
void parse_pids(std::string_view text, std::vector<int32_t>& pids);
void parse_port_range(std::string_view text, ServerOptions& options);
std::string parse_arch_name(std::string_view text);
std::string parse_ip_address(const std::string& text);

// Rows to show. Choosing 0 means all, the default for JSON.
size_t row_limit(std::optional<size_t> chosen, bool is_json, size_t for_people);

// " (did you mean X?)" if one of `known` is close to `typed`, and else empty.
std::string suggestion_for(std::string_view typed, const std::vector<std::string>& known);

}  // namespace sonde
