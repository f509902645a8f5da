// The kernels suite as ISPC's users would write it: lanes run along memory, sums end in reduce_add, and what a row
// shares is worked out once. The sizes are those of src/suites/kernel_loops.h.
#define KERNEL(name, a, b, c)                                                                                   \
    export void name(uniform int size, const uniform float a[], const uniform float b[], const uniform float c[], \
                     const uniform float numbers[], uniform float out[])

#define DIMENSIONS 16
#define CENTRES 32
#define CURVE_ENTRIES 257
#define SORTED_ENTRIES 4096

static inline uniform float dot(const uniform float a[], const uniform float b[], uniform int length) {
    float sum = 0;
    foreach (i = 0 ... length) {
        sum += a[i] * b[i];
    }
    return reduce_add(sum);
}

static inline uniform float largest(const uniform float row[], uniform int length) {
    float most = floatbits(0xff800000);
    foreach (i = 0 ... length) {
        most = max(most, row[i]);
    }
    return reduce_max(most);
}

KERNEL(mandelbrot, a, b, c) {
    foreach (row = 0 ... size, column = 0 ... size) {
        float x = numbers[0] + ((float)column / size - 0.5f) * numbers[2];
        float y = numbers[1] + ((float)row / size - 0.5f) * numbers[2];
        float real = 0, imaginary = 0;
        int steps;
        for (steps = 0; steps < 256; steps++) {
            if (real * real + imaginary * imaginary > 4) {
                break;
            }
            float next = real * real - imaginary * imaginary + x;
            unmasked {
                imaginary = 2 * real * imaginary + y;
                real = next;
            }
        }
        out[row * size + column] = steps / 256.0f;
    }
}

KERNEL(nbody, bodies, b, c) {
    foreach (own = 0 ... size) {
        float x = bodies[4 * own], y = bodies[4 * own + 1], z = bodies[4 * own + 2];
        float pull_x = 0, pull_y = 0, pull_z = 0;
        for (uniform int i = 0; i < size; i++) {
            float dx = bodies[4 * i] - x, dy = bodies[4 * i + 1] - y, dz = bodies[4 * i + 2] - z;
            float square = dx * dx + dy * dy + dz * dz + 0.01f;
            float strength = bodies[4 * i + 3] / (square * sqrt(square));
            pull_x += dx * strength;
            pull_y += dy * strength;
            pull_z += dz * strength;
        }
        out[3 * own] = pull_x;
        out[3 * own + 1] = pull_y;
        out[3 * own + 2] = pull_z;
    }
}

static inline float normal(float d) {
    float k = 1 / (1 + 0.2316419f * abs(d));
    float series = k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
    float tail = 0.39894228f * exp(-0.5f * d * d) * series;
    return d > 0 ? 1 - tail : tail;
}

KERNEL(black_scholes, spots, strikes, years) {
    uniform float rate = numbers[0], volatility = numbers[1];
    foreach (x = 0 ... size) {
        float spread = volatility * sqrt(years[x]);
        float d = (log(spots[x] / strikes[x]) + (rate + 0.5f * volatility * volatility) * years[x]) / spread;
        out[x] = spots[x] * normal(d) - strikes[x] * exp(-rate * years[x]) * normal(d - spread);
    }
}

KERNEL(matvec, m, v, c) {
    for (uniform int x = 0; x < size; x++) {
        out[x] = dot(m + x * size, v, size);
    }
}

KERNEL(matmul_transposed, a, b, c) {
    for (uniform int y = 0; y < size; y++) {
        for (uniform int x = 0; x < size; x++) {
            out[y * size + x] = dot(a + y * size, b + x * size, size);
        }
    }
}

KERNEL(row_max, m, b, c) {
    for (uniform int x = 0; x < size; x++) {
        out[x] = largest(m + x * size, size);
    }
}

KERNEL(nearest, points, centres, c) {
    foreach (x = 0 ... size) {
        float point[DIMENSIONS];
        for (uniform int i = 0; i < DIMENSIONS; i++) {
            point[i] = points[x * DIMENSIONS + i];
        }
        float least = floatbits(0x7f800000);
        for (uniform int centre = 0; centre < CENTRES; centre++) {
            float square = 0;
            for (uniform int i = 0; i < DIMENSIONS; i++) {
                float difference = point[i] - centres[centre * DIMENSIONS + i];
                square += difference * difference;
            }
            least = min(least, square);
        }
        out[x] = least;
    }
}

// In bands of 16 columns, so that each line that is fetched is used up.
KERNEL(transpose, m, b, c) {
    for (uniform int first = 0; first < size; first += 16) {
        for (uniform int y = 0; y < size; y++) {
            foreach (x = first ... min(first + 16, size)) {
                out[y * size + x] = m[x * size + y];
            }
        }
    }
}

KERNEL(softmax, m, b, c) {
    for (uniform int y = 0; y < size; y++) {
        uniform float most = largest(m + y * size, size);
        float sum = 0;
        foreach (x = 0 ... size) {
            float power = exp(m[y * size + x] - most);
            out[y * size + x] = power;
            sum += power;
        }
        uniform float total = reduce_add(sum);
        foreach (x = 0 ... size) {
            out[y * size + x] /= total;
        }
    }
}

static inline void convolve_edge(uniform int size, const uniform float picture[], const uniform float filter[],
                                 uniform int y, uniform int start, uniform int end, uniform float out[]) {
    foreach (x = start ... end) {
        float sum = 0;
        for (uniform int j = max(0, 2 - y); j < min(5, size + 2 - y); j++) {
            for (uniform int i = 0; i < 5; i++) {
                if (x + i >= 2 && x + i - 2 < size) {
                    sum += picture[(y + j - 2) * size + x + i - 2] * filter[5 * j + i];
                }
            }
        }
        out[y * size + x] = sum;
    }
}

KERNEL(convolution, picture, filter, c) {
    for (uniform int y = 0; y < size; y++) {
        if (y < 2 || y >= size - 2) {
            convolve_edge(size, picture, filter, y, 0, size, out);
            continue;
        }
        convolve_edge(size, picture, filter, y, 0, 2, out);
        convolve_edge(size, picture, filter, y, size - 2, size, out);
        foreach (x = 2 ... size - 2) {
            float sum = 0;
            for (uniform int j = 0; j < 5; j++) {
                for (uniform int i = 0; i < 5; i++) {
                    sum += picture[(y + j - 2) * size + x + i - 2] * filter[5 * j + i];
                }
            }
            out[y * size + x] = sum;
        }
    }
}

KERNEL(heat, t, b, c) {
    foreach (x = 0 ... size) {
        out[x] = t[x];
        out[(size - 1) * size + x] = t[(size - 1) * size + x];
    }
    for (uniform int y = 1; y < size - 1; y++) {
        out[y * size] = t[y * size];
        out[y * size + size - 1] = t[y * size + size - 1];
        foreach (i = y * size + 1 ... y * size + size - 1) {
            out[i] = t[i] + 0.2f * (t[i - size] + t[i + size] + t[i - 1] + t[i + 1] - 4 * t[i]);
        }
    }
}

KERNEL(tone_curve, values, table, c) {
    foreach (x = 0 ... size) {
        float place = values[x] * (CURVE_ENTRIES - 2);
        int below = (int)place;
        float low = table[below];
        out[x] = low + (place - below) * (table[below + 1] - low);
    }
}

KERNEL(search, values, table, c) {
    foreach (x = 0 ... size) {
        float value = values[x];
        int low = 0, high = SORTED_ENTRIES;
        while (low < high) {
            int middle = (low + high) >> 1;
            if (table[middle] < value) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        out[x] = low;
    }
}

// Some of these numbers climb past 2^32.
KERNEL(collatz, starts, b, c) {
    foreach (x = 0 ... size) {
        unsigned int64 n = (int)starts[x];
        int steps = 0;
        while (n != 1) {
            n = (n & 1) == 0 ? n >> 1 : 3 * n + 1;
            steps++;
        }
        out[x] = steps;
    }
}

KERNEL(silu, v, b, c) {
    foreach (x = 0 ... size) {
        out[x] = v[x] / (1 + exp(-v[x]));
    }
}

KERNEL(cross_entropy, guesses, truths, c) {
    foreach (x = 0 ... size) {
        float p = 0.01f + 0.98f * guesses[x];
        out[x] = -(truths[x] * log(p) + (1 - truths[x]) * log(1 - p));
    }
}

KERNEL(haversine, latitudes, longitudes, c) {
    uniform float cosine = cos(numbers[0]);
    foreach (x = 0 ... size) {
        float north = sin((latitudes[x] - numbers[0]) * 0.5f);
        float east = sin((longitudes[x] - numbers[1]) * 0.5f);
        out[x] = north * north + cosine * cos(latitudes[x]) * east * east;
    }
}
