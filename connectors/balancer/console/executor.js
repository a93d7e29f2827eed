// An executor's panel: the plan on offer and the execution, with approve, reject and cancel.
import { badge, button, card, confirm, figures, format, get, h, notice, post } from "../weir.js";
import { confirmApproval, planFigures } from "./approval.js";
import { brokerList } from "./summary.js";

const { ago, duration, number, percent, sentence, size } = format;

const TONES = {
  "awaiting-approval": "warn",
  "approved": "info",
  "waiting": "info",
  "running": "info",
  "stalled": "bad",
  "cancelling": "warn",
  "stopped": "warn",
  "done": "good",
  "failed": "bad",
};

const MODES = {
  heal: " It heals without approval.",
  auto: " It runs plans without approval.",
};

const stateBadge = (state) => badge(state.replaceAll("-", " "), TONES[state]);

function troubles(title, lines) {
  const list = h("ul", null, lines.map((line) => h("li", null, line)));
  return lines.length > 0 && notice("warn", h("strong", null, title), list);
}

function rateSentence({ broker, direction, bytesPerSec, why }) {
  return `Broker ${broker} ${direction}s ${size(bytesPerSec)}/s: ${why}.`;
}

function progressOf(run) {
  const throttle = `${size(run.throttleBytesPerSec)}/s`;
  const { bytesCopied, bytesTotal, entries } = run;
  const part = bytesTotal > 0
    ? bytesCopied / bytesTotal
    : (run.done + run.skipped) / (entries || 1);
  return [
    h("progress", { value: part, "aria-label": `${percent(part)} done` }),
    figures({ label: "Copied", value: size(bytesCopied), note: `of ${size(bytesTotal)}` }, {
      label: "Partitions done",
      value: `${number(run.done)} of ${number(entries)}`,
      note: `${number(run.moving)} moving`,
    }, {
      label: "Time left",
      value: run.timeLeftMs === null ? "Unknown" : duration(run.timeLeftMs),
      note: `started ${ago(run.startedAtMs)}`,
    }, {
      label: "Throttle",
      value: run.autoThrottle ? "Auto" : throttle,
      note: `${run.autoThrottle ? `up to ${throttle} ` : ""}for each broker`,
    }),
    troubles("Backed off", (run.rates ?? []).filter((rate) => rate.backedOff).map(rateSentence)),
  ];
}

function outcomeOf({ done, entries, updatedAtMs }) {
  const changed = `${number(done)} of ${format.count(entries, "partition")} changed.`;
  return h("p", null, `${changed} It ended ${ago(updatedAtMs)}.`);
}

export class ExecutorPanel {
  #path;
  #status;

  async refresh({ name }) {
    this.#path = `executor/${encodeURIComponent(name)}`;
    this.#status = await get(this.#path);
  }

  view() {
    const { state, why, mode, plan, execution } = this.#status;
    return [
      h("p", { class: "row" }, stateBadge(state), h("span", null, sentence(why), MODES[mode])),
      ["awaiting-approval", "approved"].includes(plan?.state) && this.#offer(plan),
      plan?.state === "void" &&
      notice("warn", `Plan ${plan.sequence} is void. `, sentence(plan.why)),
      execution && this.#execution(this.#status),
    ];
  }

  // Each action names the sequence that was on show, so a newer plan is never run in its place.
  async #act(action, sequence, agreed) {
    if (await agreed) this.#status = await post(`${this.#path}?action=${action}`, { sequence });
  }

  #offer(plan) {
    const { sequence } = plan;
    const confirmRejection = () =>
      confirm(
        { title: `Reject plan ${sequence}?`, action: "Reject", kind: "danger" },
        h("p", null, "It can then never be run. The balancer may publish another."),
      );
    const aside = [
      button(
        { text: "Reject…", label: `Reject plan ${sequence}` },
        () => this.#act("reject", sequence, confirmRejection()),
      ),
      plan.state === "awaiting-approval" && button(
        { text: "Approve…", label: `Approve plan ${sequence}`, kind: "primary" },
        () => this.#act("approve", sequence, confirmApproval(plan)),
      ),
    ];
    return card({ title: `Plan ${sequence} of ${plan.balancer}`, aside }, planFigures(plan));
  }

  #execution({ execution: run, ownExecution, holder, skips }) {
    const { sequence, state } = run;
    const confirmCancel = () =>
      confirm(
        { title: `Cancel plan ${sequence}?`, action: "Cancel the execution", kind: "danger" },
        h(
          "p",
          null,
          "Partitions that are moving go back to their original replicas, and no more start. ",
          "Those that are done stay where they are, and broker marks stay too.",
        ),
      );
    const active = state !== "done" && state !== "cancelled";
    const cancel = ownExecution && active && (state !== "cancelling" || run.windowClosed) && button(
      { text: "Cancel…", label: `Cancel plan ${sequence}` },
      () => this.#act("cancel", sequence, confirmCancel()),
    );
    return card(
      { title: `Execution of plan ${sequence ?? run.planId}`, aside: [stateBadge(state), cancel] },
      active ? progressOf(run) : [outcomeOf(run)],
      active && !ownExecution &&
        notice("info", `This executor did not start it. It is held by ${holder ?? "nobody"}.`),
      troubles("Stalled", run.stalls),
      troubles(`${number(run.skipped)} skipped`, skips),
      run.throttlesLeft.length > 0 &&
        notice(
          "warn",
          `The throttle is still set on ${brokerList(run.throttlesLeft)}. `,
          "The next execution restores it.",
        ),
      run.warnings.map((warning) => notice("warn", warning)),
    );
  }
}
