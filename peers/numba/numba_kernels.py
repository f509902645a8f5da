"""The kernels suite as Numba's users would write it: plain loops, with every number kept in float32."""

import math
from typing import Any

import numpy as np

Array = Any
Number = Any
single = np.float32


def mandelbrot(out: Array, centre_x: Number, centre_y: Number, side: Number) -> None:
    size = single(len(out))
    for row in range(len(out)):
        y = centre_y + (single(row) / size - single(0.5)) * side
        for column in range(len(out)):
            x = centre_x + (single(column) / size - single(0.5)) * side
            real, imaginary, steps = single(0), single(0), 0
            while steps < 256 and real * real + imaginary * imaginary <= 4:
                real, imaginary = real * real - imaginary * imaginary + x, single(2) * real * imaginary + y
                steps += 1
            out[row, column] = steps / 256


def nbody(out: Array, bodies: Array) -> None:
    xs, ys, zs, masses = bodies[:, 0].copy(), bodies[:, 1].copy(), bodies[:, 2].copy(), bodies[:, 3].copy()
    for own in range(len(bodies)):
        pull_x = pull_y = pull_z = single(0)
        for i in range(len(bodies)):
            dx, dy, dz = xs[i] - xs[own], ys[i] - ys[own], zs[i] - zs[own]
            square = dx * dx + dy * dy + dz * dz + single(0.01)
            strength = masses[i] / (square * np.sqrt(square))
            pull_x += dx * strength
            pull_y += dy * strength
            pull_z += dz * strength
        out[own] = pull_x, pull_y, pull_z


def black_scholes(
    out: Array, spots: Array, strikes: Array, years: Array, rate: Number, volatility: Number
) -> None:
    def normal(d: Number) -> Number:
        k = single(1) / (single(1) + single(0.2316419) * abs(d))
        last = single(1.781477937) + k * (single(-1.821255978) + k * single(1.330274429))
        series = k * (single(0.31938153) + k * (single(-0.356563782) + k * last))
        tail = single(0.39894228) * math.exp(single(-0.5) * d * d) * series
        return single(1) - tail if d > 0 else tail

    for x in range(len(out)):
        spread = volatility * math.sqrt(years[x])
        d = (math.log(spots[x] / strikes[x]) + (rate + single(0.5) * volatility**2) * years[x]) / spread
        out[x] = spots[x] * normal(d) - strikes[x] * math.exp(-rate * years[x]) * normal(d - spread)


def matvec(out: Array, m: Array, v: Array) -> None:
    for x in range(len(out)):
        total = single(0)
        for i in range(len(v)):
            total += m[x, i] * v[i]
        out[x] = total


def matmul_transposed(out: Array, a: Array, b: Array) -> None:
    for y in range(len(a)):
        for x in range(len(b)):
            total = single(0)
            for i in range(a.shape[1]):
                total += a[y, i] * b[x, i]
            out[y, x] = total


def row_max(out: Array, m: Array) -> None:
    for x in range(len(out)):
        most = single(-np.inf)
        for i in range(m.shape[1]):
            most = max(most, m[x, i])
        out[x] = most


def nearest(out: Array, points: Array, centres: Array) -> None:
    for x in range(len(out)):
        least = single(np.inf)
        for centre in range(len(centres)):
            square = single(0)
            for i in range(centres.shape[1]):
                difference = points[x, i] - centres[centre, i]
                square += difference * difference
            least = min(least, square)
        out[x] = least


def transpose(out: Array, m: Array) -> None:
    for y in range(len(out)):
        for x in range(len(out)):
            out[y, x] = m[x, y]


def softmax(out: Array, m: Array) -> None:
    for y in range(len(out)):
        most, total = m[y].max(), single(0)
        for x in range(m.shape[1]):
            out[y, x] = math.exp(m[y, x] - most)
            total += out[y, x]
        for x in range(m.shape[1]):
            out[y, x] /= total


def convolution(out: Array, picture: Array, weights: Array) -> None:
    size = len(out)
    for y in range(size):
        out[y] = 0
        for j in range(max(0, 2 - y), min(5, size + 2 - y)):
            for i in range(5):
                sums, row = out[y, max(0, 2 - i) :], picture[y + j - 2, max(0, i - 2) :]
                weight = weights[j, i]
                for x in range(min(len(sums), len(row))):
                    sums[x] += row[x] * weight


def heat(out: Array, t: Array) -> None:
    last = len(out) - 1
    out[0], out[last] = t[0], t[last]
    for y in range(1, last):
        out[y, 0], out[y, last] = t[y, 0], t[y, last]
        for x in range(last - 1):
            around = t[y - 1, x + 1] + t[y + 1, x + 1] + t[y, x] + t[y, x + 2]
            out[y, x + 1] = t[y, x + 1] + single(0.2) * (around - single(4) * t[y, x + 1])


def tone_curve(out: Array, values: Array, table: Array) -> None:
    for x in range(len(out)):
        place = values[x] * single(len(table) - 2)
        below = np.uint32(place)
        out[x] = table[below] + (place - single(below)) * (table[below + 1] - table[below])


def search(out: Array, values: Array, table: Array) -> None:
    for x in range(len(out)):
        low, high = 0, len(table)
        while low < high:
            middle = (low + high) >> 1
            if table[middle] < values[x]:
                low = middle + 1
            else:
                high = middle
        out[x] = low


def collatz(out: Array, starts: Array) -> None:
    for x in range(len(out)):
        n, steps = int(starts[x]), 0
        while n != 1:
            n = n >> 1 if n & 1 == 0 else 3 * n + 1
            steps += 1
        out[x] = steps


def silu(out: Array, v: Array) -> None:
    for x in range(len(out)):
        out[x] = v[x] / (single(1) + math.exp(-v[x]))


def cross_entropy(out: Array, guesses: Array, truths: Array) -> None:
    for x in range(len(out)):
        p = single(0.01) + single(0.98) * guesses[x]
        out[x] = -(truths[x] * math.log(p) + (single(1) - truths[x]) * math.log(single(1) - p))


def haversine(out: Array, latitudes: Array, longitudes: Array, latitude: Number, longitude: Number) -> None:
    cosine = math.cos(latitude)
    for x in range(len(out)):
        north = math.sin((latitudes[x] - latitude) * single(0.5))
        east = math.sin((longitudes[x] - longitude) * single(0.5))
        out[x] = north * north + cosine * math.cos(latitudes[x]) * east * east
