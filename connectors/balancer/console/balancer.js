// A balancer's panel: what it waits for, its latest plan, its marks and pins, and the cluster's resilience.
import { badge, card, format, h, notice, quiet, subquery } from "../weir.js";
import { BrokerChart } from "./broker_chart.js";
import { brokerList, goalsView, summaryView } from "./summary.js";
import { Marks } from "./marks.js";
import { pinsTable } from "./pins.js";
import { forgetPlan, loadPlan, planOf } from "./plans.js";
import { Resilience } from "./resilience.js";
import { brokersTable, movesTable } from "./tables.js";

const STATES = {
  "standing": ["plan ready", "info"],
  "running": ["plan running", "info"],
  "balanced": ["balanced", "good"],
  "no-useful-plan": ["no useful plan", "warn"],
  "no-metrics": ["no metrics", "warn"],
  "degraded": ["degraded", "bad"],
  "stale": ["stale metrics", "bad"],
  "failed": ["failed", "bad"],
};

export class BalancerPanel {
  #stream;
  #state; // Null while no host runs the balancer.
  #chart = new BrokerChart();
  #moves = movesTable();
  #brokers = brokersTable();
  #marks = new Marks();
  #pins = pinsTable();
  #resilience = new Resilience();

  async refresh(stream) {
    this.#stream = stream;
    const answers = Object.values(await subquery(stream, "balancer_state") ?? {});
    const state = this.#state = answers.find((answer) => answer) ?? null;
    if (state?.plan || (!state && !planOf(stream.name).value)) loadPlan(stream.name, state?.plan);
    this.#marks.refresh(stream.name, state);
    this.#resilience.refresh(stream.name, state?.round);
  }

  close() {
    this.#chart.close();
    forgetPlan(this.#stream.name);
  }

  view() {
    const { value: plan, error, loading } = planOf(this.#stream.name);
    const failed = error && error.status !== 404;
    const silent = this.#state?.brokersWithoutData ?? [];
    const cpuOff = this.#state?.cpu?.whyOff;
    return [
      h("p", { class: "row" }, this.#stateLine()),
      silent.length > 0 && notice("warn", `There are no fresh metrics from ${brokerList(silent)}.`),
      cpuOff && quiet(`The goal cpu is off, as ${cpuOff}.`),
      failed && notice("bad", `The latest plan did not load. ${format.sentence(error.message)}`),
      !plan && !failed &&
      card({ title: "Plan" }, quiet(loading ? "Loading…" : "There is none yet.")),
      plan && [
        summaryView(plan, loading),
        this.#chart.view(plan),
        plan.entries.length > 0 && this.#moves.view(plan.entries),
        plan.brokers.length > 0 && this.#brokers.view(plan),
        goalsView(plan),
      ],
      this.#marks.view(Boolean(plan)),
      this.#state?.pins?.length > 0 && this.#pins.view(this.#state.pins),
      this.#resilience.view(),
    ];
  }

  #stateLine() {
    if (!this.#state) {
      const why = this.#stream.status === "READY"
        ? "No host that answers is running it."
        : `The datastream is ${this.#stream.status.toLowerCase()}, so it makes no plans.`;
      return [badge("not running", "warn"), why];
    }
    const { state, waitingFor, round } = this.#state;
    const metrics = round && ` The latest metrics were taken ${format.ago(round.takenAtMs)}.`;
    return [
      badge(...STATES[state] ?? [state.replaceAll("-", " ")]),
      h("span", null, format.sentence(waitingFor), metrics),
    ];
  }
}
