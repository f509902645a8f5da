// The square of the distance from each point to the nearest centre, as in k-means.
function nearest(points, centres) {
  let least = Infinity;
  for (let c = 0; c < centres.length; c++) {
    let square = 0;
    for (let i = 0; i < centres[0].length; i++) {
      const difference = points[this.thread.x][i] - centres[c][i];
      square += difference * difference;
    }
    if (square < least) {
      least = square;
    }
  }
  return least;
}
