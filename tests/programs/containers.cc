// Templates, lambdas and virtual calls, inlined deeply: code whose debug information is hard to
// read.
#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace shop {
namespace {

struct Item {
  virtual ~Item() = default;
  virtual long price(long count) const = 0;
};

template <int kCents>
struct Priced final : Item {
  long price(long count) const override { return count * kCents; }
};

}  // namespace

template <class Map>
__attribute__((noinline)) long tally(const std::vector<std::string>& names, const Item& item) {
  Map counts;
  for (const std::string& name : names) ++counts[name];
  long total = 0;
  for (const auto& entry : counts) total += item.price(entry.second);
  return total;
}

}  // namespace shop

int main(int argc, char**) {
  std::vector<std::string> names;
  const std::function<std::string(int)> name_of = [argc](int number) {
    return std::to_string(number * 7919 % (1000 + argc));
  };
  for (int number = 0; number < 5000; ++number) names.push_back(name_of(number));
  std::stable_sort(names.begin(), names.end(),
                   [](const auto& left, const auto& right) { return left.size() < right.size(); });
  const std::shared_ptr<shop::Item> item = std::make_shared<shop::Priced<3>>();
  std::printf("%ld\n", shop::tally<std::map<std::string, long>>(names, *item) +
                           shop::tally<std::unordered_map<std::string, long>>(names, *item));
}
