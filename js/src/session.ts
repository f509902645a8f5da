// A back end that may still be opening. Calls that come before it is ready wait in order.
import type { Backend } from "./backend.ts";
import type { Choice } from "./choose.ts";

export class Session {
  /** Whether its calls return promises whatever their settings. */
  readonly isAsync: boolean;
  #choice: Choice | undefined;
  #opening: Promise<unknown> | undefined;
  #waiting = 0;
  readonly #unsettled = new Set<Promise<unknown>>();
  #isDestroyed = false;

  constructor(choice: Choice | Promise<Choice>) {
    this.isAsync = choice instanceof Promise;
    if (choice instanceof Promise) {
      this.#opening = choice.then((made) => (this.#choice = made));
      this.#opening.catch(() => {}); // Each call reports it.
    } else {
      this.#choice = choice;
    }
  }

  /** Undefined until the back end has opened. */
  get choice(): Choice | undefined {
    return this.#choice;
  }

  get backend(): Backend {
    if (this.#isDestroyed || !this.#choice) {
      throw new Error(
        this.#isDestroyed ? "this GPU has been destroyed" : "the back end is not open; await a call first",
      );
    }
    return this.#choice.backend;
  }

  /** Whether a call can start now without overtaking another. */
  get isReady(): boolean {
    return Boolean(this.#choice) && this.#waiting === 0;
  }

  /** Starts `job` when the back end has opened, after the jobs that were already waiting. */
  async whenReady<T>(job: () => T): Promise<Awaited<T>> {
    this.#waiting++;
    try {
      await this.#opening;
    } finally {
      this.#waiting--;
    }
    return await job();
  }

  /** Makes `destroy` wait for an asynchronous call. */
  track<T>(call: Promise<T>): Promise<T> {
    this.#unsettled.add(call);
    return call.finally(() => this.#unsettled.delete(call));
  }

  /** Calls that were made earlier still finish. */
  async destroy(beforeClosing: () => void): Promise<void> {
    await Promise.allSettled([this.#opening, ...this.#unsettled]);
    await this.#choice?.backend.finish().catch(() => {}); // A fault is reported by the call that it belongs to.
    if (!this.#isDestroyed) {
      beforeClosing();
      this.#isDestroyed = true;
      this.#choice?.backend.destroy();
    }
  }
}
