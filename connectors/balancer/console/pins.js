// The cluster's pins, as a running balancer reports them.
import { badge, PagedTable } from "../weir.js";

function replicasOf({ brokers, racks, dedicated }) {
  if (!brokers && !racks) return "anywhere";
  const place = brokers ? `brokers ${brokers.join(", ")}` : `racks ${racks.join(", ")}`;
  return dedicated ? [`${place} `, badge("dedicated", "info")] : place;
}

export function pinsTable() {
  return new PagedTable({
    title: "Pins",
    pageSize: 5,
    hint: "Topic",
    key: ({ topic }) => topic,
    matches: ({ topic }, text) => topic.toLowerCase().includes(text),
    columns: [
      { title: "Topics", cell: ({ topic }) => topic },
      { title: "Replicas", cell: replicasOf },
      {
        title: "Leaders",
        cell: ({ leaderRacks }) => leaderRacks ? `racks ${leaderRacks.join(", ")}` : "any replica",
      },
    ],
  });
}
