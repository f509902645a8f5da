// Of each row. A kernel has no other way to say it than for every cell to go over its row.
function softmax(m) {
  const row = m[this.thread.y];
  let most = -Infinity;
  for (let i = 0; i < row.length; i++) {
    most = Math.max(most, row[i]);
  }
  let total = 0;
  for (let i = 0; i < row.length; i++) {
    total += Math.exp(row[i] - most);
  }
  return Math.exp(row[this.thread.x] - most) / total;
}
