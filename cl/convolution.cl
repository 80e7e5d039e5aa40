// Convolution over a flat vector, at `outputs` positions. Weights are [window][filter], followed by rows of zeros up
// to a multiple of the step. Slopes and slots are as in dense.cl.

#if ROWS == 1

// With one row the filters fill the vector. A store may run over into values that are yet to be written, or padding.
OPERATION void convolve(const Op op, global lanes *work, global const float *parameters) {
    for (int position = 0; position < op.outputs; position++)
        for (int filter = 0; filter < op.filters; filter += 8) {
            global const float *x = work + op.x + position * op.step, *weights = parameters + op.weights + filter;
            float8 sums = vload8(0, parameters + op.bias + filter);
            for (long k = 0; k < op.window; k++) sums += x[k] * vload8(0, weights + k * op.filters);
            vstore8(sums > 0 ? sums : sums * op.a, 0, work + op.out + position * op.filters + filter);
        }
}

// Each row's gradient of the weights, from the input x and the error y.
OPERATION void convolve_gradient(const Op op, global lanes *work) {
    for (int k = 0; k < op.window; k++)
        for (int filter = 0; filter < op.filters; filter += 8) {
            global const float *x = work + op.x + k, *error = work + op.y + filter;
            float8 even = 0, odd = 0;
            long at = 0;
            for (; at + 1 < op.outputs; at += 2) {
                even += x[at * op.step] * vload8(0, error + at * op.filters);
                odd += x[(at + 1) * op.step] * vload8(0, error + (at + 1) * op.filters);
            }
            if (at < op.outputs) even += x[at * op.step] * vload8(0, error + at * op.filters);
            vstore8(even + odd, 0, work + op.out + k * op.filters + filter);
        }
}

#else

INLINE void convolve_tile(const Op op, global lanes *work, global const float *parameters, int position, int filter,
                          const int size) {
    lanes sums[TILE];
    FOR_TILE(j, size) sums[j] = parameters[op.bias + filter + j];
    ACCUMULATE(sums, size, &AT(op.x + position * op.step), parameters + op.weights + filter, 1, op.filters, op.window)
    FOR_TILE(j, size) AT(op.out + position * op.filters + filter + j) = leaky(sums[j], op.a);
}

OPERATION void convolve(const Op op, global lanes *work, global const float *parameters) {
    FOR_SHARE(position, op.outputs)
        FOR_TILES(filter, size, 0, op.filters, convolve_tile(op, work, parameters, position, filter, size))
}

// Every weight reads the same positions, so they are taken in runs that fit the first cache.
#define POSITION_RUN 16

INLINE void convolve_gradient_tile(const Op op, global lanes *work, int first, int k, int filter, const int size) {
    global lanes *out = &AT(op.out + k * op.filters + filter);
    global const lanes *x = &AT(op.x + first * op.step + k), *error = &AT(op.y + first * op.filters + filter);
    lanes sums[TILE];
    FOR_TILE(j, size) sums[j] = first ? out[j * SPAN] : (lanes)0;
    for (int left = min(POSITION_RUN, op.outputs - first); left; left--, x += op.step * SPAN, error += op.filters * SPAN)
        FOR_TILE(j, size) sums[j] += *x * error[j * SPAN];
    FOR_TILE(j, size) out[j * SPAN] = sums[j];
}

OPERATION void convolve_gradient(const Op op, global lanes *work) {
    for (int first = 0; first < op.outputs; first += POSITION_RUN)
        FOR_SHARE(k, op.window)
            FOR_TILES(filter, size, 0, op.filters, convolve_gradient_tile(op, work, first, k, filter, size))
}

#endif

// The inputs from `offset` into the run of `step` that starts at `position` gather from every window over them.
INLINE void convolve_back_tile(const Op op, global lanes *work, global const float *parameters, int position,
                               int offset, const int size) {
    lanes sums[TILE];
    FOR_TILE(j, size) sums[j] = 0;
    for (int back = max(0, position + 1 - op.outputs); back <= position && back * op.step < op.window; back++) {
        global const float *weights = parameters + op.weights + (back * op.step + offset) * op.filters;
        ACCUMULATE(sums, size, &AT(op.x + (position - back) * op.filters), weights, op.filters, 1, op.filters)
    }
    const int i = position * op.step + offset;
    FOR_TILE(j, size) AT(op.out + i + j) = through_leaky(sums[j], AT(op.y + i + j), op.a);
}

OPERATION void convolve_back(const Op op, global lanes *work, global const float *parameters) {
    FOR_SHARE(position, CEILING(op.inputs, op.step)) {
        const int count = min(op.step, op.inputs - position * op.step);
        FOR_TILES(offset, size, 0, count, convolve_back_tile(op, work, parameters, position, offset, size))
    }
}
