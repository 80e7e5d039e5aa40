// Rows are independent, so one launch carries each block of them through a whole plan: forward, loss and backward.
// The host defines the codes OP_* and ACTIVATION_*.

#define SLOT_ZERO 0
#define SLOT_ONE 1
#define SLOT_SHARE 2  // A row's share of the batch's mean: 0 in the lanes past the last row.

// A 32-bit mixer with the constants of MurmurHash3's finaliser, which is in the public domain.
INLINE lane_bits mix_bits(lane_bits bits) {
    bits = (bits ^ bits >> 16) * 0x85ebca6bu;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
    return bits ^ bits >> 16;
}

// Box and Muller's transform.
INLINE lanes normal(lane_bits key) {
    const lane_bits bits = mix_bits(key);
    const lanes radius = (TO_FLOATS(bits >> 8) + 1) * 0x1p-24f, turn = TO_FLOATS(mix_bits(~bits) >> 8) * 0x1p-23f;
    return sqrt(-2 * log(radius)) * cospi(turn);
}

// Unlike fmin and clamp, these pass a NaN on.
INLINE lanes lower(lanes x, lanes y) { return x < y || x != x ? x : y; }
INLINE lanes bounded(lanes x, float low, float high) { return x < low ? (lanes)low : x > high ? (lanes)high : x; }

INLINE lanes activate(int activation, lanes x, float slope) {
    if (activation == ACTIVATION_SIGMOID) return 1 / (1 + exp(-x));
    return activation == ACTIVATION_TANH ? tanh(x) : leaky(x, slope);
}

INLINE lanes through_activation(int activation, lanes error, lanes y, float slope) {
    if (activation == ACTIVATION_SIGMOID) return error * y * (1 - y);
    return activation == ACTIVATION_TANH ? error * (1 - y * y) : through_leaky(error, y, slope);
}

// z: x less the running mean. y: that in deviations. out: that scaled and shifted.
INLINE void normalise(const Op op, global lanes *work, global const float *parameters) {
    global const float *mean = parameters + op.first, *variance = mean + CEILING(op.outputs, PANEL) * PANEL;
    FOR_SHARE(i, op.outputs) {
        const lanes centred = AT(op.x + i) - mean[i];
        const lanes standard = bounded(centred * (1 / sqrt(variance[i] + 1e-12f)), -8, 8);
        AT(op.z + i) = centred;
        AT(op.y + i) = standard;
        AT(op.out + i) = standard * parameters[op.weights + i] + parameters[op.bias + i];
    }
}

INLINE void best_index(const Op op, global lanes *work) {
    if (WORKER != 0) return;
    lanes best = AT(op.x), index = 0;
    for (int i = 1; i < op.inputs; i++) {
        index = AT(op.x + i) > best ? (lanes)i : index;
        best = AT(op.x + i) > best ? AT(op.x + i) : best;
    }
    AT(op.out) = index;
}

#define X AT(op.x + i * op.x_step)
#define Y AT(op.y + i * op.y_step)
#define Z AT(op.z + i * op.z_step)
#define EACH(value) FOR_SHARE(i, op.outputs) AT(op.out + i) = (value)

// What the host passes as `batch`.
typedef struct {
    uint first_row, count;
    uint population;  // Rows to draw from at random; 0 takes them in order.
    uint seed, draw;
} Batch;

// The rows of a block. Lanes past the last row repeat it.
INLINE lane_bits rows_of(const Batch batch, long block) {
    return min((uint)block * ROWS + ROW_LANES, (lane_bits)(batch.count - 1));
}

INLINE lane_bits row_keys(const Batch batch, long block) {
    return mix_bits(mix_bits(mix_bits((lane_bits)batch.seed) + batch.draw) ^ mix_bits(rows_of(batch, block) + 1));
}

INLINE lane_bits picks(const Batch batch, long block) {
    if (batch.population) return mul_hi(row_keys(batch, block), (lane_bits)batch.population);
    return batch.first_row + rows_of(batch, block);
}

INLINE void set_constants(global lanes *work, const Batch batch, long block) {
    AT(SLOT_ZERO) = 0;
    AT(SLOT_ONE) = 1;
    AT(SLOT_SHARE) = (uint)block * ROWS + ROW_LANES < batch.count ? (lanes)(1.0f / batch.count) : (lanes)0;
}

INLINE void run_op(const Op op, global lanes *work, global float *parameters, global lanes *kept,
                   global const float *table, global float *results, int2 widths, const Batch batch, long block,
                   local float *stage) {
    const long blocks = CEILING(batch.count, ROWS);
    switch (op.code) {
    case OP_LOAD: load(op, work, table, widths.x, picks(batch, block), stage); break;
    case OP_STORE:
        store(op, work, results + block * ROWS * widths.y, widths.y, min((long)ROWS, batch.count - block * ROWS));
        break;
    case OP_KEEP: keep(op, work, kept, block, blocks); break;
    case OP_KEEP_PANELS: keep_panels(op, work, kept, block, blocks, stage); break;
    case OP_DENSE: dense(op, work, parameters, stage); break;
    case OP_DENSE_BACK: dense_back(op, work, parameters, stage); break;
    case OP_CONVOLVE: convolve(op, work, parameters); break;
    case OP_CONVOLVE_BACK: convolve_back(op, work, parameters); break;
    case OP_CONVOLVE_GRADIENT: convolve_gradient(op, work); break;
    case OP_NORMALISE: normalise(op, work, parameters); break;
    case OP_ACTIVATE: EACH(activate(op.first, X, op.a)); break;
    case OP_ACTIVATE_BACK: EACH(through_activation(op.first, X, Y, op.a)); break;
    case OP_COPY: EACH(X); break;
    case OP_COMBINE: EACH(op.a * X * Y + op.b * Z); break;
    case OP_LOWER: EACH(lower(X, Y)); break;
    case OP_BOUND: EACH(bounded(X, op.a, op.b)); break;
    case OP_NOISE: EACH(op.a * normal(row_keys(batch, block) + (i + 1) * 0x9e3779b9u)); break;
    case OP_BEST_INDEX: best_index(op, work); break;
    }
}

// `sizes`: ops, slots a block, the widths of table and results, and whether each work-group has its own list of ops for
// the one block, instead of its own blocks.
KERNEL void run_rows(global const Op *ops, global float *parameters, global lanes *work, global lanes *kept,
                     global const float *table, global float *results, int8 sizes, uint8 numbers) {
    DECLARE_STAGE;
    const Batch batch = {numbers.s0, numbers.s1, numbers.s2, numbers.s3, numbers.s4};
    const long blocks = CEILING(batch.count, ROWS), group = get_group_id(0), groups = get_num_groups(0);
    const long slots = sizes.s1, end = sizes.s4 ? 1 : blocks * (group + 1) / groups;
    work += group * WIDTH * slots * SPAN + LANE;
    if (sizes.s4) ops += group * sizes.s0;

    for (long block = sizes.s4 ? 0 : blocks * group / groups; block < end; block += WIDTH) {
        const int width = min((long)WIDTH, end - block);
        if (WORKER == 0) FOR_SIDE(side, width) set_constants(work + side * slots, batch, block + side);
        SYNC();

        for (int index = 0; index < sizes.s0; index++) {
            const Op op = ops[index];
#if WIDTH == 2
            if (width == 2 && op.code == OP_DENSE) dense_pair(op, work, parameters, slots);
            else if (width == 2 && op.code == OP_DENSE_BACK) dense_back_pair(op, work, parameters, slots);
            else for (int side = 0; side < width; side++)
#else
            const int side = 0;
#endif
            run_op(op, work + side * slots, parameters, kept, table, results, sizes.s23, batch, block + side, stage);
            SYNC();
        }
    }
}
