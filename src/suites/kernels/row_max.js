// The largest element of each row.
function rowMax(m) {
  let most = -Infinity;
  for (let i = 0; i < m[0].length; i++) {
    most = Math.max(most, m[this.thread.x][i]);
  }
  return most;
}
