// Allocates only through the standard library, from functions whose names the report should give.
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

namespace shop {

const void* volatile keep;

[[gnu::noinline]] void make_names() {
  for (int i = 0; i < 1000; ++i) keep = std::string(999, 'x').data();
}

[[gnu::noinline]] void grow_prices() {
  std::vector<int> prices;
  for (int i = 0; i < 65536; ++i) prices.push_back(i);  // NOLINT(performance-*)
  keep = prices.data();
}

[[gnu::noinline]] void index_stock() {
  std::map<int, int> stock;
  for (int i = 0; i < 5000; ++i) stock[i] = i;
  keep = &stock;
}

[[gnu::noinline]] void hash_orders() {
  std::unordered_map<int, std::shared_ptr<int>> orders;
  for (int i = 0; i < 1100; ++i) orders[i] = std::make_shared<int>(i);
  keep = &orders;
}

// Valgrind starts its name with the return type, as if it were the standard library's.
template <class T>
[[gnu::noinline]] std::vector<T> make_shelf() {
  return std::vector<T>(10);
}

void serve() {
  std::thread([] {
    make_names();
    keep = std::vector<char>(100'000).data();
  }).join();
}

}  // namespace shop

int main() {
  shop::serve();
  const std::function<void()> task = [] {
    shop::grow_prices();
    shop::keep = nullptr;
  };
  task();
  shop::index_stock();
  shop::hash_orders();
  shop::keep = shop::make_shelf<int>().data();
}
