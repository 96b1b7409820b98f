// Counts the words of a made-up text, with two common mistakes for a profiler to find: a regular
// expression that is compiled for every line, and a list where a hash table belongs.
#include <algorithm>
#include <cstdio>
#include <random>
#include <regex>
#include <string>
#include <vector>

struct WordCount {
  std::string word;
  int count = 0;
};

[[gnu::noinline]] std::string make_line(std::minstd_rand& random) {
  std::string line;
  for (int word = 0; word < 12; ++word) {
    for (int letter = 0; letter < 3; ++letter) line += static_cast<char>('a' + random() % 14);
    line += ' ';
  }
  return line;
}

[[gnu::noinline]] std::vector<std::string> split_words(const std::string& line) {
  const std::regex word("[a-z]+");
  return {std::sregex_token_iterator(line.begin(), line.end(), word), {}};
}

[[gnu::noinline]] void count_word(std::vector<WordCount>& counts, const std::string& word) {
  const auto found = std::ranges::find(counts, word, &WordCount::word);
  if (found == counts.end()) {
    counts.push_back({word, 1});
  } else {
    ++found->count;
  }
}

int main() {  // NOLINT(bugprone-exception-escape)
  std::minstd_rand random;
  std::vector<WordCount> counts;
  for (int line = 0; line < 15000; ++line) {
    for (const std::string& word : split_words(make_line(random))) count_word(counts, word);
  }
  std::printf("%zu different words\n", counts.size());
}
