// Dense layers.
//   dense:      out = leaky(x × weights + bias, slope a)
//   dense_back: the error at inputs [first, first + inputs), from the error x at the outputs, passed through the
//               leaky activation (slope a) that gave y. `out` may be `y`.

#if GPU

OPERATION void dense(const Op op, global lanes *work, global const float *parameters, local float *stage) {
    for (int base = 0; base < op.outputs; base += 64) {
        const int first = base + WORKER;
        float4 sums = gather_four(parameters + op.bias, first, op.outputs, 1);
        for (int input = 0; input < op.inputs; input += PANEL) {
            const float x = input + WORKER < op.inputs ? AT(op.x + input + WORKER) : 0;
            global const float *weights = parameters + op.weights + input * op.outputs + LANE;
            sums += staged_product(stage, x, gather_four(weights, first, op.outputs, PANEL), false);
        }
        const float four[4] = {sums.s0, sums.s1, sums.s2, sums.s3};
        UNROLL for (int j = 0; j < 4; j++)
            if (first + 16 * j < op.outputs) AT(op.out + first + 16 * j) = leaky(four[j], op.a);
    }
}

OPERATION void dense_back(const Op op, global lanes *work, global const float *parameters, local float *stage) {
    const int end = op.first + op.inputs;
    for (int first = op.first / PANEL * PANEL; first < end; first += 64) {
        float4 sums = 0;
        for (int base = 0; base < op.outputs; base += 16) {
            const int output = base + WORKER;
            const bool inside = output < op.outputs;
            global const float *weights = parameters + op.weights + output * PANEL + LANE;
            const float4 tile = gather_four(weights, first, inside ? end : 0, op.outputs);
            sums += staged_product(stage, inside ? AT(op.x + output) : 0, tile, true);
        }
        const float four[4] = {sums.s0, sums.s1, sums.s2, sums.s3};
        UNROLL for (int j = 0; j < 4; j++) {
            const int i = first + 16 * j + WORKER - op.first;
            if (i >= 0 && i < op.inputs) AT(op.out + i) = through_leaky(four[j], AT(op.y + i), op.a);
        }
    }
}

#elif ROWS == 1

// One row is bound by memory, so these read the weights once, in the order in which they are stored.
#define OUTPUT_RUN 256

OPERATION void dense(const Op op, global lanes *work, global const float *parameters, local float *stage) {
    float8 sums[OUTPUT_RUN];
    for (int first = 0; first < op.outputs; first += OUTPUT_RUN) {
        const int count = min(OUTPUT_RUN, op.outputs - first);
        for (int o = 0; o < count; o++) sums[o] = 0;
        for (int input = 0; input < op.inputs; input += PANEL) {
            const panel x = first_lanes(vload16(0, work + op.x + input), op.inputs - input);
            global const panel *weights = (global const panel *)(parameters + op.weights + input * op.outputs) + first;
            _Pragma("unroll 4") for (long o = 0; o < count; o++)
                sums[o] = x.lo * weights[o].lo + (x.hi * weights[o].hi + sums[o]);
        }
        for (int o = 0; o < count; o++)
            AT(op.out + first + o) = leaky(total8(sums[o]) + parameters[op.bias + first + o], op.a);
    }
}

OPERATION void dense_back(const Op op, global lanes *work, global const float *parameters, local float *stage) {
    const int end = op.first + op.inputs;
    for (int first = op.first / PANEL * PANEL; first < end; first += PANEL) {
        global const panel *weights = (global const panel *)(parameters + op.weights + first * op.outputs);
        global const float *error = work + op.x;
        panel sums[4] = {0, 0, 0, 0};
        long o = 0;
        for (; o + 4 <= op.outputs; o += 4) UNROLL for (int j = 0; j < 4; j++) sums[j] += weights[o + j] * error[o + j];
        for (; o < op.outputs; o++) sums[0] += weights[o] * error[o];
        float errors[PANEL];
        vstore16(sums[0] + sums[1] + sums[2] + sums[3], 0, errors);
        for (int i = max(first, op.first); i < min(first + PANEL, end); i++)
            AT(op.out + i - op.first) = through_leaky(errors[i - first], AT(op.y + i - op.first), op.a);
    }
}

#else

// A long input is taken in runs that fit the first cache, with the sums so far waiting in the output.
#define INPUT_RUN 256

// `width` blocks at once, whose slots lie `apart`.
INLINE void dense_tile(const Op op, global lanes *work, global const float *parameters, int input, int first,
                       const int size, const int width, long apart) {
    lanes sums[WIDTH * TILE];
    if (input) {
        FOR_SIDE(side, width) FOR_TILE(j, size) sums[side * TILE + j] = AT(side * apart + op.out + first + j);
    } else {
        FOR_SIDE(side, width) FOR_TILE(j, size) sums[side * TILE + j] = parameters[op.bias + first + j];
    }
    global const float *weights = parameters + op.weights + input * op.outputs + first * PANEL;
    global const lanes *x = work + op.x + input;
    const long pitch = op.outputs * PANEL;
    int left = min(op.inputs - input, INPUT_RUN);
    for (; left >= PANEL; left -= PANEL, weights += pitch, x += PANEL) {
        FOR_TILE(j, size) PREFETCH(weights + (size + j) * PANEL);
        ACCUMULATE_WIDE(sums, width, size, x, apart, weights, PANEL, 1, PANEL)
    }
    ACCUMULATE_WIDE(sums, width, size, x, apart, weights, PANEL, 1, left)
    if (op.a != 1 && input + INPUT_RUN >= op.inputs)
        FOR_SIDE(side, width) FOR_TILE(j, size) sums[side * TILE + j] = leaky(sums[side * TILE + j], op.a);
    FOR_SIDE(side, width) FOR_TILE(j, size) AT(side * apart + op.out + first + j) = sums[side * TILE + j];
}

INLINE void dense_back_tile(const Op op, global lanes *work, global const float *weights, int i, const int size,
                            const int width, long apart) {
    lanes sums[WIDTH * TILE];
    FOR_SIDE(side, width) FOR_TILE(j, size) sums[side * TILE + j] = 0;
    ACCUMULATE_WIDE(sums, width, size, work + op.x, apart, weights, 1, PANEL, op.outputs)
    FOR_SIDE(side, width) FOR_TILE(j, size) {
        const long at = side * apart + i + j;
        AT(op.out + at) = through_leaky(sums[side * TILE + j], AT(op.y + at), op.a);
    }
}

INLINE void dense_back_blocks(const Op op, global lanes *work, global const float *parameters, const int width,
                              long apart) {
    const int end = op.first + op.inputs;
    for (int first = op.first / PANEL * PANEL; first < end; first += PANEL) {
        global const float *weights = parameters + op.weights + first * op.outputs;
        const int last = min(first + PANEL, end);
        FOR_TILES(i, size, max(first, op.first), last,
                  dense_back_tile(op, work, weights + i - first, i - op.first, size, width, apart))
    }
}

OPERATION void dense(const Op op, global lanes *work, global const float *parameters, local float *stage) {
    // Whole tiles are quicker than a remainder; the surplus lands in the output's padding.
    const int end = max(SMALL_TILE, CEILING(op.outputs, TILE / 3) * (TILE / 3));
    for (int input = 0; input < op.inputs; input += INPUT_RUN)
        FOR_TILES(first, size, 0, end, dense_tile(op, work, parameters, input, first, size, 1, 0))
}

OPERATION void dense_back(const Op op, global lanes *work, global const float *parameters, local float *stage) {
    dense_back_blocks(op, work, parameters, 1, 0);
}

#if WIDTH == 2
OPERATION void dense_pair(const Op op, global lanes *work, global const float *parameters, long apart) {
    for (int input = 0; input < op.inputs; input += INPUT_RUN)  // Two whole tiles would not fit the registers.
        for (int first = 0; first < op.outputs; first += SMALL_TILE)
            dense_tile(op, work, parameters, input, first, SMALL_TILE, 2, apart);
}

OPERATION void dense_back_pair(const Op op, global lanes *work, global const float *parameters, long apart) {
    dense_back_blocks(op, work, parameters, 2, apart);
}
#endif

#endif
