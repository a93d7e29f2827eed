import { redraw } from "../weir.js";

const RETRY_MS = 10_000;

// A large answer that is fetched again only when its version changes, or a while after a failure.
export class Cached {
  value = null;
  error = null;
  loading = false;
  #version;
  #retryAt = 0;
  #done;

  // Never rejects. One fetch runs at a time; the next poll asks for a newer version again.
  load(version, fetcher) {
    const due = version !== this.#version || (this.error && Date.now() >= this.#retryAt);
    if (due && !this.loading) {
      this.#version = version;
      this.#done = this.#fetch(fetcher);
    }
    return this.#done;
  }

  settled() {
    return this.#done;
  }

  async #fetch(fetcher) {
    this.loading = true;
    try {
      this.value = await fetcher();
      this.error = null;
    } catch (error) {
      this.error = error;
      this.#retryAt = Date.now() + RETRY_MS;
    }
    this.loading = false;
    redraw();
  }
}
