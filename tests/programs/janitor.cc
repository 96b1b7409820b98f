// A server whose workers wait for a lock, mostly because a janitor sleeps while it holds it.
// Usage: janitor [rwlock]. A mutex records its owner; a lock taken for writing is not read for one.
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "burn.h"

namespace {

bool uses_rwlock = false;
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

struct Locked {
  [[gnu::always_inline]] Locked() {
    uses_rwlock ? pthread_rwlock_wrlock(&rwlock) : pthread_mutex_lock(&mutex);
  }
  ~Locked() { uses_rwlock ? pthread_rwlock_unlock(&rwlock) : pthread_mutex_unlock(&mutex); }
};

std::atomic<bool> is_done = false;
std::mutex spare_mutex;
std::condition_variable spare_signal;

}  // namespace

extern "C" {

[[gnu::noinline]] void back_off() {
  usleep(40'000);
  KEEP_FRAME();
}

[[gnu::noinline]] void refresh_cache() {
  const Locked locked;
  back_off();
}

[[gnu::noinline]] void look_up() { const Locked locked; }

[[gnu::noinline]] void await_work() {
  std::unique_lock lock(spare_mutex);
  spare_signal.wait(lock, [] { return is_done.load(); });
}
}

int main(int argc, char** /*argv*/) {
  uses_rwlock = argc > 1;
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back(await_work);
    threads.emplace_back([] {
      pthread_setname_np(pthread_self(), "worker");
      for (; !is_done; usleep(3000)) look_up();
    });
  }
  std::thread([] {
    pthread_setname_np(pthread_self(), "janitor");
    for (int round = 0; round < 15; ++round, usleep(10'000)) refresh_cache();
    const std::lock_guard lock(spare_mutex);
    is_done = true;
    spare_signal.notify_all();
  }).join();
  for (std::thread& thread : threads) thread.join();
}
