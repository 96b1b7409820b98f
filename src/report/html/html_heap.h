#pragma once

#include "report/html/page_numbers.h"

namespace sonde {

// The fields of the page's heap: the first `most_sites` of each ranking.
void write_html_heap(const Profile& profile, const Filter& filter, size_t most_sites,
                     PageNumbers& numbers, JsonWriter& json);

}  // namespace sonde
