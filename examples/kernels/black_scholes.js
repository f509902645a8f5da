// The price of a European call option.
// ridge run black_scholes.js random:1000 random:1000 random:1000 0.02 0.3 --output 1000 -o prices.npy
function blackScholes(spots, strikes, years, rate, volatility) {
  // The normal distribution's integral, within 7.5e-8 (Abramowitz and Stegun, 26.2.17).
  function normal(d) {
    const k = 1 / (1 + 0.2316419 * Math.abs(d));
    const series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))));
    const tail = 0.39894228 * Math.exp(-0.5 * d * d) * series;
    return d > 0 ? 1 - tail : tail;
  }
  const spot = spots[this.thread.x];
  const strike = strikes[this.thread.x];
  const time = years[this.thread.x];
  const spread = volatility * Math.sqrt(time);
  const d = (Math.log(spot / strike) + (rate + 0.5 * volatility * volatility) * time) / spread;
  return spot * normal(d) - strike * Math.exp(-rate * time) * normal(d - spread);
}
