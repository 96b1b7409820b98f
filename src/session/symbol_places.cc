#include "session/symbol_places.h"

#include <absl/strings/ascii.h>
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <set>
#include <system_error>

#include "base/environment.h"
#include "base/file_cache.h"
#include "base/text.h"
#include "serve/http.h"

namespace sonde {
namespace {

constexpr int kBreakpadTimeoutSeconds = 15;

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

// A function of the loaded library. All that are used are in every release since 0.179.
#define SONDE_LOADED(name) (reinterpret_cast<decltype(&(name))>(dlsym(handle_, #name)))

// Safe to use from several threads: each request has a client of its own.
class DebuginfodLibrary {
 public:
  DebuginfodLibrary(void* handle, Observer& observer) : handle_(handle), observer_(observer) {}

  std::optional<std::string> fetch(const DebuginfodRequest& request) {
    if (has_given_up_) return std::nullopt;
    const std::unique_ptr<debuginfod_client, decltype(&debuginfod_end)> client(
        SONDE_LOADED(debuginfod_begin)(), SONDE_LOADED(debuginfod_end));
    if (!client) return std::nullopt;
    // The callback takes no context, and runs in this thread.
    static thread_local Observer* observer;
    observer = &observer_;
    const auto on_progress = [](debuginfod_client* /*client*/, long done, long total) {
      observer->on_progress("Fetching from debuginfod", total > 0 ? done : 0, std::max(total, 0L));
      return 0;
    };
    SONDE_LOADED(debuginfod_set_progressfn)(client.get(), on_progress);
    char* path = nullptr;
    const int result = find(client.get(), request, &path);
    const std::unique_ptr<char, decltype(&std::free)> owned_path(path, std::free);
    if (result < 0) {
      on_failure(-result);
      return std::nullopt;
    }
    const UniqueFd file(result);
    if (const char* url = SONDE_LOADED(debuginfod_get_url)(client.get())) {  // null if cached
      has_fetched_ = true;
      observer_.on_note(fmt::format("fetched {}", url));
    }
    return path;
  }

 private:
  int find(debuginfod_client* client, const DebuginfodRequest& request, char** path) const {
    using enum DebuginfodRequest::Kind;
    const std::string hex = absl::AsciiStrToLower(request.build_id);
    const uint8_t* id = as_bytes(hex).data();  // a length of 0 marks the id as hex
    if (request.kind == kSource) {
      return SONDE_LOADED(debuginfod_find_source)(client, id, 0, request.source.c_str(), path);
    }
    return request.kind == kBinary ? SONDE_LOADED(debuginfod_find_executable)(client, id, 0, path)
                                   : SONDE_LOADED(debuginfod_find_debuginfo)(client, id, 0, path);
  }

  // A dead server costs a time-out for each file. The library asks all servers at once, so sonde
  // gives up only if none has answered.
  void on_failure(int error) {
    if (error == ENOENT) return;
    if (error == ETIME && !has_fetched_) {
      if (!has_given_up_.exchange(true)) observer_.on_note("giving up on debuginfod: it timed out");
    } else if (!has_reported_failure_.exchange(true)) {
      observer_.on_note("a debuginfod server failed: " + std::generic_category().message(error));
    }
  }

  void* handle_;
  Observer& observer_;
  std::atomic<bool> has_fetched_ = false;
  std::atomic<bool> has_given_up_ = false;
  std::atomic<bool> has_reported_failure_ = false;
};

#undef SONDE_LOADED

// Fetches through libdebuginfod, which reads its own variables. The library is loaded only here,
// since libcurl and its dependencies would slow every start. Empty, with a note, if it cannot be
// used.
DebuginfodFetch open_debuginfod(Observer& observer) {
  if (trim(environment_value(DEBUGINFOD_URLS_ENV_VAR)).empty()) {
    observer.on_note("debuginfod is not used: DEBUGINFOD_URLS names no server.");
    return {};
  }
  void* handle = dlopen("libdebuginfod.so.1", RTLD_NOW);
  if (!handle || !dlsym(handle, "debuginfod_get_url")) {
    observer.on_note(
        fmt::format("debuginfod is not used: {}. Install elfutils' libdebuginfod.",
                    dlerror()));  // NOLINT(concurrency-mt-unsafe): glibc's is per thread
    return {};
  }
  return std::bind_front(&DebuginfodLibrary::fetch,
                         std::make_shared<DebuginfodLibrary>(handle, observer));
}

}  // namespace

FileFinder make_file_finder(const SymbolOptions& options, Observer& observer,
                            const std::string& input_path) {
  SymbolPlaces places = options;
  for (const auto* directories : {&options.directories, &options.breakpad_directories}) {
    for (const std::string& directory : *directories) {
      if (access((directory + "/.").c_str(), X_OK) != 0) {
        observer.on_note(fmt::format("cannot look for symbols in {}: {}", directory, errno_text()));
      }
    }
  }
  if (!input_path.empty()) places.directories.push_back(directory_name(input_path));
  if (places.breakpad_cache.empty()) places.breakpad_cache = user_cache_directory() + "/breakpad";

  // Distributions set DEBUGINFOD_URLS for everyone, so that alone is no consent.
  if (options.use_debuginfod || !environment_value("SONDE_USE_DEBUGINFOD").empty() ||
      !environment_value("SAMPLY_USE_DEBUGINFOD").empty()) {
    places.debuginfod = open_debuginfod(observer);
  }
  places.were_chosen = !options.directories.empty() || !options.breakpad_directories.empty() ||
                       !options.breakpad_servers.empty() || places.debuginfod != nullptr;
  places.download = std::bind_front(&Downloader::download, std::make_shared<Downloader>(observer));
  return FileFinder(std::move(places));
}

}  // namespace sonde
