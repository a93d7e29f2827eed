import { card, get, h } from "../weir.js";

class EchoPanel {
  async refresh({ name }) {
    const { metadata } = await get(`datastream/${encodeURIComponent(name)}`);
    if (metadata["echo.note"] === "fail") throw new Error("the note says so");
    this.owner = metadata.owner;
  }

  view() {
    return card({ title: "Owner" }, h("p", null, `It belongs to ${this.owner}.`));
  }
}

export default { echo: EchoPanel };
