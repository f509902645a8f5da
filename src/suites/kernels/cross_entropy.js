// A loss that is bound by log.
function crossEntropy(guesses, truths) {
  const p = 0.01 + 0.98 * guesses[this.thread.x];
  const t = truths[this.thread.x];
  return -(t * Math.log(p) + (1 - t) * Math.log(1 - p));
}
