#pragma once

#include "source/ftrace/dat_layout.h"

namespace sonde {

// Version 7 says where each CPU's data is only after that data, so a truncated file has lost the
// table. This rebuilds it from the data between two offsets, of which `end` may lie past the end
// of the file. The data does not name its CPU: they are numbered in order.
std::vector<DatLayout::CpuData> search_cpu_data(EndianReader file, const DatLayout::Buffer& buffer,
                                                uint64_t begin, uint64_t end);

}  // namespace sonde
