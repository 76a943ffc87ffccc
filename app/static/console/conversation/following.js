// Keeps a scrolling box at its end, until the reader scrolls up.

const NEAR_END_PX = 60;

export class Following {
  isOn = true;
  #node;
  #last = {};

  /** `hasMore` says whether the box's end is not the end of what there is to show. */
  constructor(node, hasMore) {
    this.#node = node;
    node.addEventListener("scroll", () => this.#onScroll(hasMore()));
    const observer = new ResizeObserver(() => this.settle());
    for (const box of [node, ...node.children]) observer.observe(box);
  }

  /** Call it after each change to the page, so that the scrolling which that causes is not taken for the reader's. */
  settle() {
    if (this.isOn) this.#node.scrollTop = this.#node.scrollHeight;
    this.#last = this.#measure();
  }

  #measure() {
    const { scrollTop, scrollHeight, clientHeight } = this.#node;
    return { top: scrollTop, end: scrollHeight - clientHeight };
  }

  #onScroll(hasMore) {
    const [last, now] = [this.#last, this.#measure()];
    // When the box grows or its content shrinks, the browser moves it up by no more than that.
    const byTheBrowser = Math.max(0, last.top - now.end);
    if (last.top - now.top > byTheBrowser + 1) this.isOn = false;
    else if (now.top > last.top && now.end - now.top < NEAR_END_PX) this.isOn ||= !hasMore;
    this.#last = now;
  }
}
