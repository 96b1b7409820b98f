#include "session/symbol_places.h"

#include <unistd.h>

#include <mutex>
#include <set>

#include "base/environment.h"
#include "base/text.h"
#include "serve/http.h"
#include "session/debuginfod_client.h"

namespace sonde {
namespace {

constexpr int kBreakpadTimeoutSeconds = 15;

std::string cache_directory() {
  const std::string_view base = environment_value("XDG_CACHE_HOME");
  return base.empty() ? fmt::format("{}/.cache/sonde", environment_value("HOME"))
                      : fmt::format("{}/sonde", base);
}

// Gives up on a server at its first failure, so that a dead one costs one time-out.
class Downloader {
 public:
  explicit Downloader(Observer& observer) : observer_(observer) {}

  bool download(const std::string& url, const std::string& path) {
    const std::string server = url.substr(0, url.find('/', url.find("//") + 2));
    if (const std::lock_guard lock(mutex_); failed_servers_.contains(server)) return false;
    const std::string activity = "Fetching from " + server;
    observer_.on_activity(activity);
    try {
      const bool was_found = download_file(
          url, path, kBreakpadTimeoutSeconds,
          [&](uint64_t done, uint64_t total) { observer_.on_progress(activity, done, total); });
      if (was_found) observer_.on_note(fmt::format("fetched {}", url));
      return was_found;
    } catch (const std::exception& error) {
      const std::lock_guard lock(mutex_);
      if (failed_servers_.insert(server).second) {
        observer_.on_note(
            fmt::format("giving up on the symbol server {}: {}", server, error.what()));
      }
      return false;
    }
  }

 private:
  Observer& observer_;
  std::mutex mutex_;
  std::set<std::string> failed_servers_;
};

}  // namespace

FileFinder make_file_finder(const SymbolOptions& options, Observer& observer,
                            const std::string& input_path) {
  SymbolPlaces places{.directories = options.directories,
                      .breakpad_directories = options.breakpad_directories,
                      .breakpad_servers = options.breakpad_servers,
                      .breakpad_cache = options.breakpad_cache};
  for (const auto* directories : {&options.directories, &options.breakpad_directories}) {
    for (const std::string& directory : *directories) {
      if (access((directory + "/.").c_str(), X_OK) != 0) {
        observer.on_note(fmt::format("cannot look for symbols in {}: {}", directory, errno_text()));
      }
    }
  }
  if (!input_path.empty()) places.directories.push_back(directory_name(input_path));
  if (places.breakpad_cache.empty()) places.breakpad_cache = cache_directory() + "/breakpad";

  // Distributions set DEBUGINFOD_URLS for everyone, so that alone is no consent.
  if (options.use_debuginfod || !environment_value("SONDE_USE_DEBUGINFOD").empty() ||
      !environment_value("SAMPLY_USE_DEBUGINFOD").empty()) {
    places.debuginfod = open_debuginfod(observer);
  }
  places.were_chosen = !options.directories.empty() || !options.breakpad_directories.empty() ||
                       !options.breakpad_servers.empty() || places.debuginfod != nullptr;
  places.download = [downloader = std::make_shared<Downloader>(observer)](const std::string& url,
                                                                          const std::string& path) {
    return downloader->download(url, path);
  };
  return FileFinder(std::move(places));
}

}  // namespace sonde
