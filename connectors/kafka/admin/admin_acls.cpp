#include <utility>

#include "connectors/kafka/admin/admin_state.h"

// Admin's calls for ACLs.
namespace weir::kafka {
namespace {

void change_acls(wire::Session& session, Acls acls, wire::Request (*request)(Acls),
                 wire::Status (*read)(wire::Reader&), const wire::Purpose& purpose) {
  // A KRaft controller refuses a request that changes over 10,000 records.
  constexpr std::size_t kAclsPerRequest = 1000;
  while (!acls.empty()) {
    Acls part;
    while (!acls.empty() && part.size() < kAclsPerRequest) part.insert(acls.extract(acls.begin()));
    const wire::Request next = request(std::move(part));
    session.retry([&] { session.check(session.ask_controller(next).read(read), purpose); });
  }
}

}  // namespace

Acls Admin::acls() {
  wire::Result<Acls> result;
  state_->retry([&] {
    result = state_->ask_any(wire::describe_acls()).read(wire::read_acls);
    state_->check(result.status, {"list ACLs", "Describe"});
  });
  return std::move(result.value);
}

void Admin::create_acls(const Acls& acls) {
  change_acls(*state_, acls, wire::create_acls, wire::read_created_acls, {"create ACLs", "Alter"});
}

void Admin::delete_acls(const Acls& acls) {
  change_acls(*state_, acls, wire::delete_acls, wire::read_deleted_acls, {"delete ACLs", "Alter"});
}

}  // namespace weir::kafka
