// Device memory that has been released, kept for the next array of the same size. A pipeline asks for the same few
// sizes at every step, and a driver takes far longer to allocate than to run a small kernel.

const MOST_IDLE_BYTES = 256 << 20;
const MOST_IDLE_ITEMS = 256;

export class Pool<Item extends { readonly key: string; readonly bytes: number }> {
  /** Oldest first. */
  #idle: Item[] = [];
  #bytes = 0;
  readonly #free: (item: Item) => void;

  constructor(free: (item: Item) => void) {
    this.#free = free;
  }

  take(key: string): Item | undefined {
    for (let i = this.#idle.length - 1; i >= 0; i--) {
      if (this.#idle[i].key === key) {
        return this.#remove(i);
      }
    }
    return undefined;
  }

  give(item: Item): void {
    this.#idle.push(item);
    this.#bytes += item.bytes;
    while (this.#bytes > MOST_IDLE_BYTES || this.#idle.length > MOST_IDLE_ITEMS) {
      this.#free(this.#remove(0));
    }
  }

  #remove(index: number): Item {
    const [item] = this.#idle.splice(index, 1);
    this.#bytes -= item.bytes;
    return item;
  }
}
