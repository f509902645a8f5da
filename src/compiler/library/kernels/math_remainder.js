// The % operator, for machines that have doubles and no instruction for it.

// Long division in base 2, in which every step is exact.
function remainderOfLarge(dividend, divisor) {
  let rest = dividend;
  let multiple = divisor;
  while (multiple * 2 <= rest) {
    multiple *= 2;
  }
  for (; multiple >= divisor; multiple *= 0.5) {
    rest = rest >= multiple ? rest - multiple : rest;
  }
  return rest;
}

// A small quotient gives the exact remainder, or that less one divisor if it was rounded up to a whole number.
function remainder(x, y) {
  const [a, b] = [Math.abs(x), Math.abs(y)];
  const quotient = Math.floor(a / b);
  let rest = single ? a - quotient * b : residual(a, quotient, b);
  rest = rest < 0 ? rest + b : rest;
  const isEasy = single ? quotient < 2 ** 29 : quotient < 2 ** 52 && a < 1e280 && b > 1e-280;
  if (!isEasy && a >= b && a < Infinity && b > 0) {
    rest = remainderOfLarge(a, b);
  }
  return a < b ? x : x < 0 ? -rest : rest;
}
