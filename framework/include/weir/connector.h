#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weir/datastream.h"
#include "weir/route.h"
#include "weir/task.h"

namespace weir {

// A /diag subquery: a pure function from task statuses to JSON text.
struct DiagQuery {
  // How allStatus joins the hosts' answers.
  enum class Merge {
    kTextByHost,
    kJsonByHost,
    kConcatenate,
    kByDatastream,  // Of arrays: the objects that share a `datastreamName` are merged, in depth.
  };

  std::string_view name;
  std::string_view help;
  bool per_datastream = false;  // Takes ?datastream=NAME and sees only that stream's tasks.
  Merge merge = Merge::kTextByHost;
  std::function<std::string(std::span<const TaskView> tasks, const HostView& host)> answer;
};

// POST /datastream/NAME?action=...: edits the stream's metadata, which the host then stores and
// hands to its tasks. It may be called again after a lost race.
struct StreamAction {
  std::string_view name;
  std::string_view help;
  std::function<void(Datastream& stream, std::string_view json_body)> apply;
};

// A kind of datastream. One instance per configured name, called from any thread.
class Connector {
 public:
  virtual ~Connector() = default;

  // A singleton's datastream has one task in the whole cluster, under a lease.
  [[nodiscard]] virtual bool singleton() const = 0;

  // Whether this datastream's tasks never wait, from make_task() to their destructors. They then
  // share a few threads with all other such tasks, instead of having one each.
  [[nodiscard]] virtual bool cooperative(const Datastream& /*stream*/) const { return false; }

  // Checks a datastream before it is stored, and fills in what was left out. `stored` is the
  // current version on an update, else null. Throws InputError that names the field.
  virtual void validate(Datastream& stream, const Datastream* stored) = 0;

  // Makes what the stream needs before it turns READY, such as its destination topic.
  // Retried while it throws.
  virtual void prepare(const Datastream& /*stream*/) {}

  [[nodiscard]] virtual std::unique_ptr<Task> make_task(const Datastream& stream,
                                                        TaskContext& task) = 0;

  [[nodiscard]] virtual std::vector<DiagQuery> queries() { return {}; }
  [[nodiscard]] virtual std::vector<StreamAction> actions() { return {}; }
};

}  // namespace weir
