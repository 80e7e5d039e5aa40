// How work is laid over the device. The host defines ROWS, TILE, WIDTH, GPU and REAL_CPU.
//
// Activations are stored feature by feature, with the ROWS rows of a block side by side, so that no layer size needs
// padding. Dense weights are stored in panels of 16 inputs: [input / 16][output][input % 16].
//
// On a CPU one work-item carries a block, its rows in vector lanes; with ROWS = 1 it carries a single row.
// Where the registers allow, WIDTH is 2, and it carries two blocks side by side.
// On a GPU a work-group of 16 lanes × 16 workers does: a lane is a row, and the workers share out the features.

#define PANEL 16
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#if WIDTH == 2
#define UNROLL_DEPTH _Pragma("unroll 2")
#else
#define UNROLL_DEPTH _Pragma("unroll 4")
#endif
#define CEILING(count, size) (((count) + (size) - 1) / (size))

#if GPU
#define KERNEL kernel __attribute__((reqd_work_group_size(16, 16, 1)))
#define OPERATION INLINE
#define LANE ((int)get_local_id(0))
#define WORKER ((int)get_local_id(1))
#define WORKERS 16
#define SPAN 16  // Values of type `lanes` or `panel` from one slot to the next.
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define PREFETCH(address)
#define STAGE_PITCH 17  // Odd, so that a column of a staged tile lies in distinct banks.
#define DECLARE_STAGE local float stage[5 * 16 * STAGE_PITCH]
#define PANEL_LANES LANE
typedef float panel;
#else
#define KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(float16)))
// Compiled apart, or the kernel's other values push the sums out of their registers.
#define OPERATION static __attribute__((noinline))
#define LANE 0
#define WORKER 0
#define WORKERS 1
#define SPAN 1
#define SYNC()
#if REAL_CPU && (defined(__x86_64__) || defined(__SPIR__))
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define PREFETCH(address)
#endif
#define DECLARE_STAGE local float *stage = 0
#define PANEL_LANES ((int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))
typedef float16 panel;
#endif

#if GPU || ROWS == 1
typedef float lanes;
typedef uint lane_bits;
#define ROW_LANES ((uint)LANE)
#define TO_FLOATS convert_float
#else
typedef float16 lanes;
typedef uint16 lane_bits;
#define ROW_LANES as_uint16(PANEL_LANES)
#define TO_FLOATS convert_float16
#endif

#define AT(slot) work[(slot) * SPAN]
#define FOR_SHARE(index, count) for (int index = WORKER; index < (count); index += WORKERS)

// Runs `statement` over [first, end) in runs whose `size` is a constant, so that their sums stay in registers.
#define SMALL_TILE (TILE * 2 / 3)
#define FOR_TILES(at, size, first, end, statement)                 \
    for (int at = (first); at < (end);) {                          \
        if ((end) - at >= TILE && (end) - at != 2 * SMALL_TILE) {  \
            const int size = TILE;                                 \
            statement;                                             \
            at += size;                                            \
        } else if ((end) - at >= SMALL_TILE) {                     \
            const int size = SMALL_TILE;                           \
            statement;                                             \
            at += size;                                            \
        } else {                                                   \
            const int size = 1;                                    \
            statement;                                             \
            at += size;                                            \
        }                                                          \
    }
#define FOR_TILE(j, size) UNROLL for (int j = 0; j < TILE; j++) if (j >= (size)) {} else
#define FOR_SIDE(side, width) UNROLL for (int side = 0; side < WIDTH; side++) if (side >= (width)) {} else

// The heart of every product: sums[j] += vectors[k] × scalars[j × across + k × along], for k below depth.
// With a `width` of 2, sums[TILE + j] does the same for the vectors that lie `apart`, so each scalar is read once.
#define ACCUMULATE_WIDE(sums, width, size, vectors, apart, scalars, across, along, depth)                \
    UNROLL_DEPTH for (long k = 0; k < (depth); k++) {                                                    \
        FOR_TILE(j, size) FOR_SIDE(side, width) sums[side * TILE + j] +=                                 \
            (vectors)[side * (apart) + k * SPAN] * (scalars)[j * (long)(across) + k * (along)];          \
    }
#define ACCUMULATE(sums, size, vectors, scalars, across, along, depth) \
    ACCUMULATE_WIDE(sums, 1, size, vectors, 0, scalars, across, along, depth)

#if GPU
// One step of a product through local memory. Each work-item brings one value of a 16 × 16 tile and four of a
// 64 × 16 one, read coalesced, and gets back its four sums: over k, left[k][LANE] × right[16 j + WORKER][k].
INLINE float4 staged_product(local float *stage, float left, float4 right, bool transposed) {
    local float *rights = stage + 16 * STAGE_PITCH;
    const int quarter = 16 * STAGE_PITCH;
    const int mine = transposed ? LANE * STAGE_PITCH + WORKER : WORKER * STAGE_PITCH + LANE;
    stage[WORKER * STAGE_PITCH + LANE] = left;
    rights[mine] = right.s0;
    rights[mine + quarter] = right.s1;
    rights[mine + 2 * quarter] = right.s2;
    rights[mine + 3 * quarter] = right.s3;
    barrier(CLK_LOCAL_MEM_FENCE);
    float4 sums = 0;
    for (int k = 0; k < 16; k++) {
        local const float *row = rights + WORKER * STAGE_PITCH + k;
        sums += stage[k * STAGE_PITCH + LANE] * (float4)(row[0], row[quarter], row[2 * quarter], row[3 * quarter]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return sums;
}

// values[(first + 16 j) × pitch] for j below 4, or 0 from `end` on.
INLINE float4 gather_four(global const float *values, int first, int end, long pitch) {
    float four[4];
    UNROLL for (int j = 0; j < 4; j++) four[j] = first + 16 * j < end ? values[(first + 16 * j) * pitch] : 0;
    return vload4(0, four);
}
#else
INLINE float total8(float8 values) {
    const float4 four = values.lo + values.hi;
    const float2 two = four.lo + four.hi;
    return two.x + two.y;
}
#endif

// Zeroes the lanes from `count` on.
INLINE panel first_lanes(panel values, int count) { return PANEL_LANES < count ? values : (panel)0; }

INLINE lanes leaky(lanes x, float slope) { return x > x * slope ? x : x * slope; }

INLINE lanes through_leaky(lanes error, lanes output, float slope) { return output > 0 ? error : error * slope; }

// One step of a plan, as trader/compute/plan.py writes it. `out`, `x`, `y` and `z` are slots.
typedef struct {
    int code, out, x, y, z;
    int inputs, outputs, first;
    int weights, bias;  // Offsets among the parameters.
    int window, step, filters;
    int x_step, y_step, z_step;
    float a, b;
} Op;
