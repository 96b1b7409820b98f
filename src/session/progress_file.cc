#include "session/progress_file.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/output_file.h"

namespace sonde {
namespace {

bool is_there(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0;
}

std::string first_free_name(const std::string& output_path) {
  for (int number = 1;; ++number) {
    std::string path = fmt::format("{}.{}.partial", output_path, number);
    if (!is_there(path)) return path;
  }
}

// Null on failure.
UniqueFd create_locked(const std::string& path) {
  UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file) flock(file.get(), LOCK_EX | LOCK_NB);
  return file;
}

}  // namespace

ProgressFile::ProgressFile(const std::string& output_path, Profile& profile, Observer& observer)
    : profile_(profile), output_path_(output_path) {
  if (!OutputFile::is_replaced_whole(output_path)) return;
  path_ = output_path + ".partial";
  if (!is_there(path_)) return;
  const std::string other = first_free_name(output_path);
  const UniqueFd earlier = open_regular_file(path_);
  if (earlier && flock(earlier.get(), LOCK_SH | LOCK_NB) == 0 &&
      rename(path_.c_str(), other.c_str()) == 0) {
    observer.on_note(
        fmt::format("an earlier run left {} unfinished. It is kept as {}.", path_, other));
  } else {
    observer.on_note(fmt::format("{} is in use, so this run's progress goes to {}.", path_, other));
    path_ = other;
  }
}

void ProgressFile::save_segment(bool starts_again) {
  if (path_.empty() || has_failed_) return;
  const bool replaces = starts_again && file_;
  // Another run may have started at about the same time.
  if (!file_ && is_there(path_)) path_ = first_free_name(output_path_);
  const std::string path = replaces ? fmt::format("{}.{}", path_, getpid()) : path_;
  if (replaces) writer_ = {};
  StringWriter text;
  writer_.write_segment(profile_, text);
  const bool appends = file_ && !starts_again;
  UniqueFd fresh = appends ? UniqueFd() : create_locked(path);
  const UniqueFd& target = appends ? file_ : fresh;
  if (target && write_fully(target.get(), text.text) &&
      (!replaces || rename(path.c_str(), path_.c_str()) == 0)) {
    if (fresh) file_ = std::move(fresh);
    return;
  }
  profile_.diagnostics.note(
      fmt::format("Progress was no longer saved to {}: {}.", path_, errno_text()));
  if (fresh) unlink(path.c_str());
  has_failed_ = true;
}

void ProgressFile::remove() {
  if (file_) unlink(path_.c_str());
  file_.reset();
  path_.clear();
}

}  // namespace sonde
