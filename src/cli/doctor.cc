#include <unistd.h>

#include <algorithm>

#include "agent/channel.h"
#include "base/json_writer.h"
#include "base/sampled_event.h"
#include "cli/terminal.h"
#include "cli/verb_parser.h"
#include "cli/verbs.h"
#include "object/running_kernel.h"
#include "os/installation.h"
#include "os/machine.h"
#include "os/shared_segment.h"
#include "os/tracee.h"
#include "source/perf/perf_access.h"
#include "source/perf/ring_set.h"
#include "source/poll/sample_inbox.h"

namespace sonde {
namespace {

struct Check {
  std::string_view key;
  std::string_view title;
  std::string_view use;
  std::optional<Denial> denial;
};

std::optional<Denial> try_kernel_names() {
  if (running_kernel_text_address()) return std::nullopt;
  if (kernel_setting("kptr_restrict") > 0) {
    return Denial{"kernel.kptr_restrict hides its addresses",
                  "run `sudo sysctl kernel.kptr_restrict=0`"};
  }
  return Denial{"/proc/kallsyms hides its addresses",
                "run `sudo sysctl kernel.perf_event_paranoid=1`"};
}

std::optional<Denial> try_tracepoints(const std::optional<Denial>& kernel_frames) {
  try {
    read_tracepoint_format("sched", "sched_switch");
  } catch (const Error&) {
    return Denial{"/sys/kernel/tracing cannot be read",
                  geteuid() == 0 ? "mount tracefs there; in a container, bind it from the host"
                                 : "run that recording as root"};
  }
  return kernel_frames;
}

std::optional<Denial> try_tracing_children() {
  const int error = try_ptrace();
  if (error == 0) return std::nullopt;
  const std::string text = explain_ptrace_denial(error, true);
  const size_t split = text.find("; ");
  return Denial{text.substr(0, split), split == std::string::npos ? "" : text.substr(split + 2)};
}

std::optional<Denial> try_locking_buffers() {
  constexpr size_t kEnoughRingBytes = 1 * kMiB;
  const std::string remedy =
      fmt::format("raise `ulimit -l` to {}", online_cpus().size() * 4 * kEnoughRingBytes / kKiB);
  try {
    const size_t ring_bytes = RingSet(kEnoughRingBytes).ring_bytes();
    if (ring_bytes == kEnoughRingBytes) return std::nullopt;
    return Denial{fmt::format("only {} KB can be locked for each CPU", ring_bytes / kKiB), remedy};
  } catch (const Error&) {
    return Denial{"no memory can be locked", remedy};
  }
}

std::optional<Denial> try_polling() {
  try {
    find_installed_file(kSamplerLibraryName);
    const SampleInbox inbox(0, std::nullopt);
    return std::nullopt;
  } catch (const Error& error) {
    return Denial{error.what()};
  }
}

std::optional<Denial> try_heap_agent() {
  try {
    find_installed_file("libsonde-agent.so");
    SharedSegment::create(sizeof(Channel) + kBanks.back().size_bytes());
    return std::nullopt;
  } catch (const Error& error) {
    return Denial{error.what()};
  }
}

std::vector<Check> run_checks() {
  using enum PerfAbility;
  const std::optional<Denial> perf = try_perf_ability(kOwnPrograms);
  const std::optional<Denial> kernel = try_perf_ability(kKernelFrames);
  const Denial needs_perf{"it needs perf events"};
  return {
      {"perf_events", "perf events", "cheap samples, and exact waits", perf},
      {"kernel_frames", "kernel frames", "time in the kernel", kernel},
      {"kernel_symbols", "kernel names", "naming its frames", try_kernel_names()},
      {"whole_system", "whole system", "record -a", try_perf_ability(kWholeSystem)},
      {"tracepoints", "tracepoints", "--sched, --rss and -e SYSTEM:NAME", try_tracepoints(kernel)},
      {"polling", "polling", "samples without perf events", try_polling()},
      {"ptrace", "ptrace", "polling a static program, or one that is running already",
       try_tracing_children()},
      {"locked_memory", "mlock budget", "full copies of stacks",
       perf ? needs_perf : try_locking_buffers()},
      {"hardware_counters", "hardware counters", "cycles, cache-misses and the like",
       perf ? needs_perf : try_perf_ability(kHardwareCounters)},
      {"heap_agent", "heap agent", "sonde heap", try_heap_agent()},
  };
}

std::optional<std::string_view> chosen_sampler(const std::vector<Check>& checks) {
  const auto works = [&](std::string_view key) {
    return !std::ranges::find(checks, key, &Check::key)->denial;
  };
  if (works("perf_events")) return "perf";
  return works("polling") ? std::optional(kPollingSampler) : std::nullopt;
}

std::string checks_as_json(const std::vector<Check>& checks) {
  StringWriter out;
  JsonWriter json(out);
  json.object([&] {
    json.field("sampler", chosen_sampler(checks));
    json.key("checks").objects(checks, [&](const Check& check) {
      const Denial denial = check.denial.value_or(Denial());
      json.field("name", check.key);
      json.field("works", !check.denial);
      json.field("cause", denial.cause.empty() ? std::nullopt : std::optional(denial.cause));
      json.field("remedy", denial.remedy.empty() ? std::nullopt : std::optional(denial.remedy));
    });
  });
  json.finish();
  return out.text;
}

std::string checks_as_text(const std::vector<Check>& checks) {
  TextPage page(text_style_for(STDOUT_FILENO));
  const std::optional<std::string_view> sampler = chosen_sampler(checks);
  page.line(!sampler             ? "sonde record cannot work here: it needs perf events or polling."
            : *sampler == "perf" ? "sonde record will use perf events."
                                 : "sonde record will poll, since perf events are not allowed.",
            TextPage::Tone::kStrong);
  page.line();
  std::vector<TextPage::Row> rows;
  for (const Check& check : checks) {
    rows.push_back(
        {check.denial ? "no" : "yes", std::string(check.title), fmt::format("for {}", check.use)});
    if (!check.denial) continue;
    const auto& [cause, remedy] = *check.denial;
    rows.push_back({fmt::format("   Why not: {}.{}", cause,
                                remedy.empty() ? "" : " To allow it, " + remedy + ".")});
  }
  page.table({{"", false, TextPage::Tone::kStrong}, {}, {"", false, TextPage::Tone::kFaint}}, rows);
  return page.text();
}

}  // namespace

int run_doctor(const std::vector<std::string>& arguments) {
  VerbParser parser(
      "doctor",
      "Usage: sonde doctor [--json]\n\n"
      "Tries what recording needs, and says how to allow what is missing. It changes\n"
      "nothing. The status is 1 if `sonde record` cannot work at all.",
      "  sonde doctor\n");
  bool as_json = false;
  parser.section("Output");
  parser.flag("--json", as_json, "Write JSON");
  if (!parser.parse(arguments).empty()) parser.fail_usage("it takes no file or command");
  const std::vector<Check> checks = run_checks();
  print_to_stdout(as_json ? checks_as_json(checks) : checks_as_text(checks));
  return chosen_sampler(checks) ? 0 : kFailureStatus;
}

}  // namespace sonde
