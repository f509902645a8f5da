// How many entries of a sorted table are below each value.
function search(values, table) {
  const value = values[this.thread.x];
  let low = 0;
  let high = table.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (table[middle] < value) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}
