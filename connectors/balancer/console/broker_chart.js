// The card with each broker's load before and after a plan.
import "./chart.min.js";
import { card, format, h, quiet, redraw } from "../weir.js";
import { chartConfig } from "./chart_config.js";
import { measuresOf } from "./measures.js";

const dark = matchMedia("(prefers-color-scheme: dark)");
dark.addEventListener("change", redraw);

let groups = 0;

// What the chart shows, for those who cannot see it.
function describe({ brokers }, { name, of, show }) {
  const range = (when) => {
    const known = brokers.map((broker) => of(broker, when)).filter((value) => value !== null);
    return `${show(Math.min(...known))} to ${show(Math.max(...known))}`;
  };
  return `${name} of ${format.count(brokers.length, "broker")}: ` +
    `${range("before")} before the plan, and ${range("after")} after it.`;
}

export class BrokerChart {
  #canvas = document.createElement("canvas");
  #group = `measure-${++groups}`;
  #chosen;
  #chart;
  #drawn = [];

  view(plan) {
    const title = "Load by broker and rack";
    const measures = measuresOf(plan);
    if (measures.length === 0) return card({ title }, quiet("The plan does not list its brokers."));
    const measure = measures.find(({ name }) => name === this.#chosen) ?? measures[0];
    const wanted = [plan, measure, dark.matches];
    if (wanted.some((part, at) => part !== this.#drawn[at])) {
      this.#drawn = wanted;
      // Chart.js measures the canvas, which is on the page once this view has been drawn.
      queueMicrotask(() => this.#draw(plan, measure));
    }
    return card(
      { title, aside: this.#choices(measures, measure) },
      h("div", { class: "chart" }, this.#canvas),
    );
  }

  close() {
    this.#chart?.destroy();
  }

  #draw(plan, measure) {
    this.close();
    this.#canvas.setAttribute("role", "img");
    this.#canvas.setAttribute("aria-label", describe(plan, measure));
    this.#chart = new globalThis.Chart(this.#canvas, chartConfig(plan, measure));
  }

  #choices(measures, shown) {
    const choice = ({ name }) => {
      const onchange = () => {
        this.#chosen = name;
        redraw();
      };
      const input = { type: "radio", name: this.#group, checked: name === shown.name, onchange };
      return h("label", { key: name }, h("input", input), name);
    };
    const attributes = { class: "choices", role: "radiogroup", "aria-label": "Kind of load" };
    return h("div", attributes, measures.map(choice));
  }
}
