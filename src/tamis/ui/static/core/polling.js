// Work that repeats while a screen is open.

/** One run ends before the pause for the next begins. A hidden tab skips its runs. */
export class Poller {
  #timer;
  #turn = 0;

  constructor(signal) {
    this.signal = signal;
  }

  /** Runs the job now and, unless `seconds` is 0, again and again. It takes the place of any earlier job. */
  async run(job, seconds) {
    clearTimeout(this.#timer);
    const turn = ++this.#turn;
    while (turn === this.#turn && !this.signal.aborted) {
      await job();
      do {
        if (!seconds || turn !== this.#turn) return;
        await new Promise((resume) => (this.#timer = setTimeout(resume, seconds * 1000)));
      } while (document.hidden);
    }
  }
}
