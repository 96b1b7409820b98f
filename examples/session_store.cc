// A server for docs/guides/tail-latency.md. Nearly every request takes microseconds, and a few take
// thousands of times as long. A child process is its client.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <unordered_map>

constexpr uint64_t kRequestCount = 5'000;
constexpr uint64_t kSessionsPerRequest = 200;

std::unordered_map<uint64_t, uint64_t> sessions;

[[gnu::noinline]] void open_sessions(uint64_t user) {
  for (uint64_t i = 0; i < kSessionsPerRequest; ++i) {
    sessions[(user * kSessionsPerRequest + i) * 0x9e3779b97f4a7c15] = user;
  }
}

[[gnu::noinline]] void serve(int client) {
  for (uint64_t user = 0; read(client, &user, sizeof user) > 0;) {
    open_sessions(user);
    if (write(client, &user, sizeof user) < 0) break;
  }
}

void send_requests(int server) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double, std::milli> total{}, longest{};
  for (uint64_t user = 0, reply = 0; user < kRequestCount; ++user) {
    usleep(20);
    const Clock::time_point start = Clock::now();
    if (write(server, &user, sizeof user) < 0 || read(server, &reply, sizeof reply) <= 0) break;
    total += Clock::now() - start;
    longest = std::max<decltype(longest)>(longest, Clock::now() - start);
  }
  std::printf("mean %.3f ms, longest %.1f ms\n", total.count() / kRequestCount, longest.count());
}

int main() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return 1;
  if (fork() == 0) {
    send_requests(ends[1]);
    return 0;
  }
  close(ends[1]);
  serve(ends[0]);
  wait(nullptr);
}
