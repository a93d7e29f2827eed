// The consumer groups that follow a copy.
import { badge, card, format, h, notice, PagedTable, quiet } from "../weir.js";

const STATES = {
  leftAlone: ["left alone", "bad"],
  behind: ["behind", "warn"],
  active: ["active", "info"],
  current: ["current", "good"],
};

// While they do not follow, a stored "current" promises nothing.
function wording(state, following) {
  const [text, tone] = STATES[state] ?? [state, ""];
  return [text, following ? tone : ""];
}

export function groupsBadges({ pattern, following, promotedMs, groups }) {
  if (promotedMs !== null) return badge("handed over", "info");
  if (pattern === null) return null;
  if (!following) return badge("not following", "warn");
  if (groups.length === 0) return "none yet";
  return Object.entries(STATES).map(([state, [text, tone]]) => {
    const count = groups.filter((group) => group.state === state).length;
    return count > 0 && [badge(`${format.number(count)} ${text}`, tone), " "];
  });
}

const list = new PagedTable({
  hint: "Group",
  half: true,
  key: ({ group }) => group,
  matches: ({ group }, text) => group.toLowerCase().includes(text),
});

export function groupsCard(name, { value, error }) {
  const title = `Groups of ${name}`;
  if (!value) {
    const cause = error && format.sentence(error.message);
    const content = error && error.status !== 400
      ? notice("bad", cause)
      : quiet(cause ?? "Loading…");
    return card({ title, half: true }, content);
  }
  const { pattern, following, promotedMs, groups } = value;
  return list.view(groups, {
    title,
    columns: [
      { title: "Group", kind: "name", cell: ({ group }) => group },
      { title: "State", cell: ({ state }) => badge(...wording(state, following)) },
      { title: "Partitions", kind: "number", cell: ({ partitions }) => format.number(partitions) },
      { title: "Reason", kind: "wide", cell: ({ reason }) => format.sentence(reason) || null },
    ],
    empty: pattern === null
      ? ["None follow. ", h("code", null, "mirror.groups"), " in the metadata selects them."]
      : ["No group that matches ", h("code", null, pattern), " has offsets on these topics."],
    below: promotedMs !== null
      ? notice("info", `The destination took over ${format.ago(promotedMs)}.`)
      : pattern !== null && !following &&
        notice("warn", "The groups do not follow now. This is how they were last stored."),
  });
}
