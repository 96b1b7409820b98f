#pragma once

namespace sonde::agent {

// The whole of the setting by which this process found the channel.
const char* channel_setting();

int& programs_errno();

// For a process that is about to end.
void send_last_records();

}  // namespace sonde::agent
