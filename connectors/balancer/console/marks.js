// The marked brokers and log directories, and the controls that mark and restore one.
import { badge, button, confirm, format, get, h, PagedTable, post } from "../weir.js";
import { Cached } from "./cached.js";
import { route } from "./plans.js";

const IDLE_REFRESH_MS = 30_000;

const EFFECTS = {
  Demote: "For 14 days, plans will move leadership off this broker, and leave its data in place.",
  Remove: "For 14 days, plans will move every replica off this broker, and place none on it.",
  Restore: "Its marks are cleared, and plans may give it replicas and leadership again.",
};

const DIR_EFFECTS = {
  Remove: "For 14 days, plans will move every log out of this directory, and place none in it.",
  Restore: "Its mark is cleared, and plans may place logs in it again.",
};

const nameOf = (id, dir) => dir ? `directory ${dir} of broker ${id}` : `broker ${id}`;

export class Marks {
  #balancer;
  #marks = null;
  #stored = new Cached();
  #changes = 0;
  #typed = "";
  #typedDir = "";
  #table;

  // A running balancer reports its marks. Those of a paused one cost a read of the state topic.
  refresh(balancer, state) {
    this.#balancer = balancer;
    this.#marks = state?.round ? state.marks : null;
    if (state) {
      this.#stored = new Cached();
      return;
    }
    const version = `${this.#changes} ${Math.floor(Date.now() / IDLE_REFRESH_MS)}`;
    this.#stored.load(version, () => get(route(balancer, "brokers")));
  }

  view(half) {
    const { value, error, loading } = this.#stored;
    const marks = this.#marks ?? (error ? null : value);
    const unknown = error?.message ??
      (loading ? "Loading…" : "They are known once metrics arrive.");
    this.#table ??= this.#makeTable();
    const empty = marks ? "No broker is demoted or removed." : format.sentence(unknown);
    return this.#table.view(marks ?? [], { half, empty, below: marks && this.#form() });
  }

  #makeTable() {
    const until = ({ untilMs }) =>
      untilMs ? `in ${format.duration(untilMs - Date.now())}` : "never";
    const restore = ({ id, dir }) =>
      button(
        { text: "Restore", label: `Restore ${nameOf(id, dir)}` },
        () => this.#mark("Restore", id, dir),
      );
    return new PagedTable({
      title: "Broker marks",
      pageSize: 5,
      hint: "Id or mark",
      key: ({ id, mark, dir = "" }) => `${id} ${mark} ${dir}`,
      matches: ({ id, mark }, text) => `${id}` === text || mark.startsWith(text),
      columns: [
        { title: "Broker", cell: ({ id, dir }) => dir ? `${id}:${dir}` : id },
        { title: "Mark", cell: ({ mark }) => badge(mark, "warn") },
        { title: "Set", cell: ({ sinceMs }) => format.ago(sinceMs) },
        { title: "Expires", cell: until },
        { title: "Action", kind: "action", cell: restore },
      ],
    });
  }

  #form() {
    const oninput = (event) => this.#typed = event.target.value.trim();
    const input = {
      inputmode: "numeric",
      size: 9,
      placeholder: "Broker id",
      "aria-label": "Broker id",
    };
    return h(
      "div",
      { class: "row" },
      h("input", { ...input, oninput }),
      ["Demote", "Remove"].map((text) => button({ text }, () => this.#mark(text, this.#typed))),
      h("input", {
        size: 16,
        placeholder: "Log directory",
        "aria-label": "Log directory",
        oninput: (event) => this.#typedDir = event.target.value.trim(),
      }),
      button({ text: "Empty directory" }, () => this.#mark("Remove", this.#typed, this.#typedDir)),
    );
  }

  async #mark(action, id, dir) {
    if (!/^\d+$/.test(id)) throw new Error("Enter a broker's id first, such as 4.");
    if (dir === "") throw new Error("Enter the directory's path first, such as /data/b.");
    const agreed = await confirm(
      { title: `${action} ${nameOf(id, dir)}?`, action },
      h("p", null, (dir ? DIR_EFFECTS : EFFECTS)[action]),
      h("p", null, "Nothing moves until a plan is run. An executor in auto mode runs it unasked."),
    );
    if (!agreed) return;
    const only = dir ? `&dir=${encodeURIComponent(dir)}` : "";
    await post(route(this.#balancer, `brokers/${id}?action=${action.toLowerCase()}${only}`));
    ++this.#changes;
  }
}
