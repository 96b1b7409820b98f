// Checks atomic operations of every size under contention, and prints "right" or "wrong".
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

namespace {

constexpr int kThreads = 4;
constexpr int kRounds = 5001;
constexpr int kTotal = 3 * kThreads * kRounds;

template <class T>
bool single_operations_work() {
  constexpr int kOrder = __ATOMIC_SEQ_CST;
  constexpr T kTop = T{1} << (8 * sizeof(T) - 1);
  static T value;
  __atomic_store_n(&value, kTop | 12, kOrder);
  T expected = 1;
  return __atomic_fetch_and(&value, kTop | 6, kOrder) == (kTop | 12) &&
         __atomic_or_fetch(&value, 1, kOrder) == (kTop | 5) &&
         __atomic_xor_fetch(&value, kTop, kOrder) == 5 &&
         __atomic_sub_fetch(&value, 2, kOrder) == 3 &&
         __atomic_fetch_nand(&value, 1, kOrder) == 3 &&
         __atomic_exchange_n(&value, 9, kOrder) == static_cast<T>(~T{1}) &&
         !__atomic_compare_exchange_n(&value, &expected, 2, false, kOrder, kOrder) &&
         expected == 9 && __atomic_load_n(&value, __ATOMIC_ACQUIRE) == 9;
}

template <class T>
bool no_update_is_lost() {
  const auto counter = std::make_unique<T>();
  std::vector<std::thread> threads(kThreads);
  for (std::thread& thread : threads) {
    thread = std::thread([at = counter.get()] {
      for (int round = 0; round < kRounds; ++round) {
        T seen = __atomic_add_fetch(at, 1, __ATOMIC_RELAXED);
        while (!__atomic_compare_exchange_n(at, &seen, seen + 2, true, __ATOMIC_ACQ_REL,
                                            __ATOMIC_RELAXED)) {
        }
        std::atomic_thread_fence(std::memory_order_seq_cst);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  return *counter == static_cast<T>(kTotal);
}

template <class... T>
bool all_work() {
  return ((single_operations_work<T>() && no_update_is_lost<T>()) && ...);
}

}  // namespace

int main() {
  try {
    const bool is_right = all_work<uint8_t, uint16_t, uint32_t, uint64_t, __uint128_t>();
    throw std::runtime_error(is_right ? "right" : "wrong");
  } catch (const std::exception& verdict) {
    std::puts(verdict.what());
  }
}
