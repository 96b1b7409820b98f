#include "session/saving.h"

#include "base/gzip.h"
#include "base/output_file.h"
#include "store/firefox_writer.h"

namespace sonde {

size_t save_profile(const Profile& profile, const std::string& path) {
  OutputFile file(path);
  size_t json_bytes = 0;
  if (path.ends_with(".gz")) {
    GzipWriter gzip(file);
    json_bytes = write_firefox_profile(profile, gzip);
    gzip.finish();
  } else {
    json_bytes = write_firefox_profile(profile, file);
  }
  file.commit();
  return json_bytes;
}

}  // namespace sonde
