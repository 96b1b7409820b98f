// Answers requests from a table of prices. Most take microseconds, and a few take 50 ms, with no
// CPU time to show for it. docs/guides/waiting.md finds out why.
#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <mutex>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

std::mutex prices_mutex;
std::vector<int> prices(1000);

[[gnu::noinline]] std::vector<int> fetch_prices() {
  std::this_thread::sleep_for(50ms);  // stands for a call to another service
  return std::vector<int>(1000, 42);
}

void refresh_prices() {
  const std::lock_guard lock(prices_mutex);
  prices = fetch_prices();
}

int look_up(int item) {
  const std::lock_guard lock(prices_mutex);
  return prices[item];
}

void keep_fresh(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "refresher");
  for (; !stop.stop_requested(); std::this_thread::sleep_for(25ms)) refresh_prices();
}

void await_request() { std::this_thread::sleep_for(1ms); }

void serve(std::vector<double>* latencies_ms) {
  pthread_setname_np(pthread_self(), "worker");
  for (int request = 0; request < 400; ++request) {
    await_request();
    const auto start = std::chrono::steady_clock::now();
    look_up(request);
    latencies_ms->push_back((std::chrono::steady_clock::now() - start) / 1.0ms);
  }
}

int main() {
  const std::jthread refresher(keep_fresh);
  std::vector<std::vector<double>> of_workers(4);
  std::vector<std::jthread> workers;
  for (auto& latencies_ms : of_workers) workers.emplace_back(serve, &latencies_ms);
  workers.clear();

  std::vector<double> all_ms;
  for (const auto& part : of_workers) all_ms.insert(all_ms.end(), part.begin(), part.end());
  std::ranges::sort(all_ms);
  std::printf("median %.3f ms, p99 %.3f ms\n", all_ms[all_ms.size() / 2],
              all_ms[all_ms.size() * 99 / 100]);
}
