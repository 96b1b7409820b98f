// Each case is slow for one planted reason, which its comment names. Usage: planted CASE
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <thread>
#include <vector>

#include "burn.h"
#include "expect.h"

#define OWN_FRAME [[gnu::noinline, gnu::noipa]]

namespace {

std::atomic<bool> is_over;

// One thread repeats `rare` and three repeat `often`.
void run_threads(void (*rare)(), void (*often)()) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([=] {
      while (!is_over) {
        i == 0 ? rare() : often();
        usleep(i == 0 ? 10000 : 1000);
      }
    });
  }
  usleep(700000);
  is_over = true;
}

// `export_all` keeps the only connection of a pool while it sleeps.
std::mutex pool_mutex;
std::condition_variable pool_changed;
int free_count = 1;

OWN_FRAME void open_session() {
  std::unique_lock lock(pool_mutex);
  pool_changed.wait(lock, [] { return free_count > 0; });
  --free_count;
}
OWN_FRAME void close_session() {
  const std::scoped_lock lock(pool_mutex);
  ++free_count;
  pool_changed.notify_one();
}
OWN_FRAME void export_all() {
  open_session();
  usleep(40000);
  close_session();
  KEEP_FRAME();
}
OWN_FRAME void find_one() {
  open_session();
  close_session();
  KEEP_FRAME();
}
void pool_of_one() { run_threads(export_all, find_one); }

// `reindex` computes while it keeps the readers out.
std::shared_mutex index_mutex;
OWN_FRAME void reindex() {
  const std::unique_lock lock(index_mutex);
  burn_ms(30);
}
OWN_FRAME void search() { const std::shared_lock lock(index_mutex); }
void busy_writer() { run_threads(reindex, search); }

// `upload` keeps a limiter's only place while it sleeps.
std::counting_semaphore<4> limiter(1);
OWN_FRAME void upload() {
  limiter.acquire();
  usleep(40000);
  limiter.release();
  KEEP_FRAME();
}
OWN_FRAME void ping() {
  limiter.acquire();
  limiter.release();
  KEEP_FRAME();
}
void limiter_of_one() { run_threads(upload, ping); }

// A static schedule gives the second thread most of a triangle.
OWN_FRAME void sum_row(int index) { burn_ms(index * index * 0.1); }
void triangle() {
  for (int round = 0; round < 15; ++round) {
#pragma omp parallel for schedule(static) num_threads(2)
    for (int index = 0; index < 10; ++index) sum_row(index);
  }
}

// OpenMP's threads are idle while `prepare` runs alone, and share the rest evenly.
OWN_FRAME void prepare() { burn_ms(40); }
void serial_part() {
  for (int round = 0; round < 10; ++round) {
    prepare();
#pragma omp parallel for schedule(static) num_threads(2)
    for (int index = 0; index < 2; ++index) sum_row(3);
  }
}

// One of three chunks is far larger than the others.
OWN_FRAME void encode(double duration_ms) { burn_ms(duration_ms); }
void uneven_chunks() {
  std::vector<std::future<void>> chunks;
  for (const double duration_ms : {40, 40, 500}) {
    chunks.push_back(std::async(std::launch::async, encode, duration_ms));
  }
}

}  // namespace

int main(int argc, char** argv) {
  CASE(pool_of_one);
  CASE(busy_writer);
  CASE(limiter_of_one);
  CASE(triangle);
  CASE(serial_part);
  CASE(uneven_chunks);
  return 2;
}
