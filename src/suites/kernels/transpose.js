function transpose(m) {
  return m[this.thread.x][this.thread.y];
}
