#include "analysis/call_sites.h"
#include "analysis/rows.h"
#include "report/json_fields.h"
#include "report/origin_report.h"
#include "report/profile_report.h"

namespace sonde {
namespace {

class ReportJsonWriter {
 public:
  ReportJsonWriter(const Report& report, Writer& out)
      : report_(report), profile_(report.profile), selection_(report.selection), json_(out) {}

  void write() {
    json_.object([&] {
      write_recording();
      write_threads();
      write_origins_json(profile_, selection_, json_);
      json_.key("functions")
          .objects(first_rows(report_.functions, report_.most_rows),
                   [&](const FunctionTotal& entry) {
                     write_function(entry.function, entry.is_always_inlined);
                     write_amount("self", entry.self);
                     write_amount("total", entry.total);
                   });
      if (report_.heap) {
        json_.key("heap").object([&] { write_heap_json(profile_, *report_.heap, json_); });
      }
      if (report_.processes) write_process_json(*report_.processes, json_);
      if (report_.slowest) write_slowest_json(profile_, *report_.slowest, report_.most_rows, json_);
      if (report_.targets) {
        write_targets_json(profile_, first_rows(*report_.targets, report_.most_rows), json_);
      }
      if (report_.tree) write_tree("tree", *report_.tree, true);
      if (report_.callers) write_tree("callers", *report_.callers, false);
      if (report_.annotations.empty()) return;
      json_.key("annotations").objects(report_.annotations, [&](const Annotation& annotation) {
        write_annotation(annotation);
      });
    });
    json_.finish();
  }

 private:
  void write_weight(std::string_view key, int64_t weight) {
    json_.key(key).literal(in_output_unit(selection_.weight, weight));
  }

  void write_amount(const std::string& key, const Amount& amount) {
    write_weight(key, amount.weight);
    json_.field(key + "_samples", only_if(selection_.weight.has_counts, amount.samples));
  }

  void write_recording() {
    const Recording& recording = profile_.recording;
    const int64_t truncated = selection_.truncated_count;
    const Outcome outcome = recording.outcome.value_or(Outcome());
    json_.field("name", recording.name);
    json_.field("sampler", unless_empty(recording.sampler));
    json_.field("duration_ns", only_if(recording.duration_ns != 0, recording.duration_ns));
    json_.field("exit_status", only_if(recording.outcome.has_value(), outcome.shell_status()));
    json_.field("kernel_sampled", recording.kernel_sampled);
    json_.field("user_ns", only_if(recording.outcome.has_value(), outcome.user_ns));
    json_.field("system_ns", only_if(recording.outcome.has_value(), outcome.system_ns));
    json_.field("samples",
                only_if(knows_sample_count(profile_, selection_), selection_.sample_count));
    json_.field("lost", only_if(recording.loss_is_known, profile_.diagnostics.lost()));
    json_.field("truncated", only_if(recording.truncation_is_known || truncated != 0, truncated));
    json_.field("completed", only_if(recording.loss_is_known && !selection_.is_filtered,
                                     recording.completed_stacks));
    const std::vector<Weight> weights = available_weights(profile_);
    json_.key("events").object([&] {
      for (const EventId id : profile_.events.ids()) {
        const bool is_counted = !profile_.holds_only_sums() || weights[id.index()].has_counts;
        json_.field(profile_.events[id].name, only_if(is_counted, selection_.counts_by_event[id]));
      }
    });
    write_diagnostics(profile_.diagnostics, recording.loss_is_known, json_);
    json_.key("modules").objects(profile_.modules, [&](const Module& module) {
      json_.field("name", module.name);
      json_.field("path", module.path);
      json_.field("build_id", unless_empty(module.build_id));
      json_.field("problem", unless_empty(module.problem));
    });
    json_.field("weight", selection_.weight.name);
    json_.field("unit", json_unit_of(profile_, selection_.weight));
    write_weight("total", selection_.total.weight);
    if (!selection_.weight.has_waits() || selection_.weight.is_sum) return;
    write_weight("estimated_wait", selection_.estimated_wait_ns);
    write_weight("stackless_wait", selection_.stackless_wait_ns);
  }

  void write_threads() {
    json_.key("threads").objects(selection_.threads, [&](const Selection::ThreadPart& part) {
      const Thread& thread = profile_.threads[part.thread];
      const Process& process = profile_.processes[thread.process];
      json_.field("name", thread.name);
      json_.field("tid", profile_.known_tid(thread));
      json_.field("process", process.name);
      json_.field("pid", profile_.known_pid(thread.process));
      json_.field("origin", process.origin);
      write_amount("total", part.total);
    });
  }

  void write_function(FunctionId id, bool is_inlined) {
    const Function& function = profile_.functions[id];
    json_.field("name", profile_.name_of(id));
    json_.field("module", only_if(bool(function.module), module_name(profile_, function.module)));
    json_.field("file", only_if(bool(function.file), profile_.strings[function.file]));
    json_.field("inlined", is_inlined);
  }

  // Flat, since a stack can be deeper than JSON parsers allow nesting to be.
  void write_tree(std::string_view key, const CallTree& tree, bool has_self) {
    const auto write_node = [&](const CallTree::Node& node, size_t depth) {
      if (!report_.is_worth_showing(tree, node)) return false;
      json_.object([&] {
        json_.field("depth", depth);
        write_function(node.function, node.is_inlined);
        if (has_self) write_amount("self", node.self);
        write_amount("total", node.total);
      });
      return true;
    };
    json_.key(key).array([&] { tree.walk(write_node, [](const CallTree::Node&) {}); });
  }

  void write_cost(const Annotation::Cost& cost) {
    write_weight("self", cost.self);
    write_weight("total", cost.total);
  }

  void write_annotation(const Annotation& annotation) {
    json_.field("name", profile_.name_of(annotation.function));
    json_.key("lines").array([&] {
      for (const auto& file : annotation.files) {
        for (const auto& line : file.second) {
          json_.object([&] {
            json_.field("file", profile_.strings[file.first]);
            json_.field("line", line.first);
            json_.field("text", line.second.text);
            write_cost(line.second.cost);
          });
        }
      }
    });
    json_.key("instructions").array([&] {
      for (const auto& code : annotation.code) {
        for (const Annotation::Instruction& instruction : code.second.instructions) {
          json_.object([&] {
            json_.field("address", instruction.address.value);
            json_.field("text", instruction.text);
            write_cost(instruction.cost);
          });
        }
      }
    });
  }

  const Report& report_;
  const Profile& profile_;
  const Selection& selection_;
  JsonWriter json_;
};

}  // namespace

void write_report_json(const Report& report, Writer& out) { ReportJsonWriter(report, out).write(); }

}  // namespace sonde
