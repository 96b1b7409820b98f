#include "os/browser.h"

#include "base/environment.h"
#include "base/text.h"
#include "os/launching.h"

namespace sonde {
namespace {

// `command` may have arguments, and "%s" where the URL goes.
bool start_browser(std::string_view command, const std::string& url) {
  std::vector<std::string> words;
  for (std::string_view rest = trim(command); !rest.empty();) words.emplace_back(take_word(rest));
  if (words.empty()) return false;
  if (!contains(command, "%s")) words.emplace_back("%s");
  for (std::string& word : words) {
    if (contains(word, "%s")) word.replace(word.find("%s"), 2, url);
  }

  // In its own session, the browser survives the Ctrl-C that ends sonde.
  sigset_t none;
  sigemptyset(&none);
  SpawnOptions options{.signal_mask = &none, .has_own_session = true};
  options.streams.fill(SpawnOptions::kDevNull);
  int32_t pid = 0;
  return spawn_program(words, options, pid) == 0;
}

}  // namespace

bool open_in_browser(const std::string& url) {
  for (std::string_view choices = environment_value("BROWSER"); !choices.empty();) {
    if (start_browser(take_until(choices, ':'), url)) return true;
  }
  const bool has_display =
      !environment_value("DISPLAY").empty() || !environment_value("WAYLAND_DISPLAY").empty();
  return has_display && start_browser("xdg-open", url);
}

}  // namespace sonde
