import { h } from "./dom.js";
import { number } from "./format.js";
import { redraw } from "./signals.js";
import { card, quiet } from "./widgets.js";

const nothing = h("span", { class: "nothing" }, "–");

// A column is {title, cell(row), kind}, and a cell of null shows a dash. The kind "name" wraps,
// "number" aligns right, "wide" is for sentences and "action" hides the title. Rows that hold a
// control need a `key(row)`.
export function table(columns, rows, key) {
  const head = ({ title, kind }) => h("th", { scope: "col", class: kind }, h("span", null, title));
  const line = (row) => {
    const field = ({ title, cell, kind }) =>
      h("td", { class: kind, "data-title": title }, cell(row) ?? nothing);
    return h("tr", { key: key?.(row) }, columns.map(field));
  };
  const content = [
    h("thead", null, h("tr", null, columns.map(head))),
    h("tbody", null, rows.map(line)),
  ];
  const prose = columns.some(({ kind }) => kind === "wide");
  return h("div", { class: "scroll" }, h("table", { class: prose && "prose" }, content));
}

// A card that draws one page of any number of rows, with a filter once there is more than a page.
// `matches(row, text)` gets the filter's text in lower case, and `hint` says what it looks at.
export class PagedTable {
  #options;
  #page = 0;
  #text = "";
  #found = {};

  constructor(options) {
    this.#options = { pageSize: 10, ...options };
  }

  // `more` adds to the options for this once; `aside` and `below` are content around the table.
  view(rows, more) {
    const { title, half, columns, key, empty, pageSize, aside, below } = {
      ...this.#options,
      ...more,
    };
    const found = this.#filter(rows);
    const last = Math.max(0, Math.ceil(found.length / pageSize) - 1);
    this.#page = Math.min(this.#page, last);
    const shown = found.slice(this.#page * pageSize, (this.#page + 1) * pageSize);
    const long = rows.length > pageSize || this.#text !== "";
    return card(
      { title, half, aside: [aside, long && this.#search()] },
      shown.length > 0
        ? table(columns, shown, key)
        : quiet(rows.length ? "Nothing matches." : empty),
      long && found.length > 0 && this.#pager(shown.length, found.length, last),
      below,
    );
  }

  // Every refresh draws the table, and must not search 100,000 rows again.
  #filter(rows) {
    const text = this.#text;
    if (this.#found.rows !== rows || this.#found.text !== text) {
      const found = text ? rows.filter((row) => this.#options.matches(row, text)) : rows;
      this.#found = { rows, text, found };
    }
    return this.#found.found;
  }

  #search() {
    const { title, hint } = this.#options;
    const oninput = (event) => {
      this.#text = event.target.value.trim().toLowerCase();
      this.#page = 0;
      redraw();
    };
    const label = `Filter ${title.toLowerCase()}`;
    return h("input", { type: "search", placeholder: hint, "aria-label": label, oninput });
  }

  #pager(shown, total, last) {
    const start = this.#page * this.#options.pageSize;
    const turn = (text, page) => {
      const onclick = () => {
        this.#page = page;
        redraw();
      };
      return h(
        "button",
        { type: "button", "aria-disabled": `${page === this.#page}`, onclick },
        text,
      );
    };
    return h(
      "footer",
      null,
      h("span", null, `${number(start + 1)}–${number(start + shown)} of ${number(total)}`),
      turn("Previous", Math.max(0, this.#page - 1)),
      turn("Next", Math.min(last, this.#page + 1)),
    );
  }
}
