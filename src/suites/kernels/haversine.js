// The haversine of the angle from each place on a sphere to one place. It is bound by sin and cos.
function haversine(latitudes, longitudes, latitude, longitude) {
  const north = Math.sin((latitudes[this.thread.x] - latitude) / 2);
  const east = Math.sin((longitudes[this.thread.x] - longitude) / 2);
  return north * north + Math.cos(latitude) * Math.cos(latitudes[this.thread.x]) * east * east;
}
