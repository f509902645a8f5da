// Looks values from 0 to 1 up in a table, between whose entries it draws straight lines.
function toneCurve(values, table) {
  const place = values[this.thread.x] * (table.length - 2);
  const below = Math.floor(place);
  return table[below] + (place - below) * (table[below + 1] - table[below]);
}
