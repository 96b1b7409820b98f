// Ordinary C++ that allocates much, under varying stacks.
// Usage: string_churn [ROUNDS=100] [THREADS=1]
#include <cstdio>
#include <cstdlib>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

struct Folder {
  std::string name;
  std::vector<std::unique_ptr<Folder>> children;
};

[[gnu::noinline]] std::unique_ptr<Folder> make_folders(const std::string& name, int depth) {
  auto folder = std::make_unique<Folder>();
  folder->name = name;
  for (int i = 0; depth > 0 && i < 3; ++i) {
    folder->children.push_back(make_folders(name + "/part" + std::to_string(i), depth - 1));
  }
  return folder;
}

[[gnu::noinline]] size_t group_visits(int count) {
  std::map<std::string, std::list<int>> visits;
  for (int i = 0; i < count; ++i) {
    visits["https://example.org/page/" + std::to_string(i * 613 % 2999)].push_back(i);
  }
  return visits.size();
}

int main(int argc, char** argv) {
  const int round_count = argc > 1 ? atoi(argv[1]) : 100;
  std::vector<size_t> sums(argc > 2 ? atoi(argv[2]) : 1);
  const auto work = [&](size_t slot) {
    for (int round = 0; round < round_count; ++round) {
      sums[slot] += group_visits(15000) + make_folders("root", 7)->children.size();
    }
  };
  std::vector<std::thread> threads;
  for (size_t slot = 1; slot < sums.size(); ++slot) threads.emplace_back(work, slot);
  work(0);
  for (std::thread& thread : threads) thread.join();
  printf("%zu\n", sums[0]);
}
