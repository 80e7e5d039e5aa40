// How work is laid over the device. The host defines ROWS, TILE, WIDTH, WORKERS, GPU and REAL_CPU.
//
// Activations are stored feature by feature, with the ROWS rows of a block side by side, so that no layer size needs
// padding. Dense weights are stored in panels of 16 inputs: [input / 16][output][input % 16].
//
// A block's rows lie in vector lanes; with ROWS = 1 a block is a single row.
// On a CPU one work-item carries a block. Where the registers allow, WIDTH is 2, and it carries two side by side.
// On a GPU a work-group of WORKERS does, which share out the features. They read weights in teams of four, a quarter of
// a panel each, so that neighbours read neighbouring addresses.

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
#define KERNEL kernel __attribute__((reqd_work_group_size(WORKERS, 1, 1)))
#define OPERATION INLINE
#define WORKER ((int)get_local_id(0))
#define PARTS 4  // Values of type `panel` to a panel.
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define DECLARE_STAGE local lanes stage[4 * WORKERS]
typedef float4 panel;
#else
#define KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(float16)))
// Compiled apart, or the kernel's other values push the sums out of their registers.
#define OPERATION static __attribute__((noinline))
#define WORKER 0
#define PARTS 1
#define SYNC()
#if REAL_CPU && (defined(__x86_64__) || defined(__SPIR__))
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define PREFETCH(address)
#endif
#define DECLARE_STAGE local lanes *stage = 0
typedef float16 panel;
#endif
#define PART (WORKER % PARTS)
#define TEAM (WORKER / PARTS)
#define TEAMS (WORKERS / PARTS)
#define PANEL_LANES ((int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))

#if ROWS == 1
typedef float lanes;
typedef uint lane_bits;
#define ROW_LANES 0u
#define TO_FLOATS convert_float
#elif ROWS == 2
typedef float2 lanes;
typedef uint2 lane_bits;
#define ROW_LANES ((uint2)(0, 1))
#define TO_FLOATS convert_float2
#elif ROWS == 4
typedef float4 lanes;
typedef uint4 lane_bits;
#define ROW_LANES ((uint4)(0, 1, 2, 3))
#define TO_FLOATS convert_float4
#else
typedef float16 lanes;
typedef uint16 lane_bits;
#define ROW_LANES as_uint16(PANEL_LANES)
#define TO_FLOATS convert_float16
#endif

#define AT(slot) work[slot]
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
            (vectors)[side * (apart) + k] * (scalars)[j * (long)(across) + k * (along)];          \
    }
#define ACCUMULATE(sums, size, vectors, scalars, across, along, depth) \
    ACCUMULATE_WIDE(sums, 1, size, vectors, 0, scalars, across, along, depth)

#if GPU
#define FOR_FOUR(j) UNROLL for (int j = 0; j < 4; j++)

// The exponent of the least power of two that is `count` or more, or of `most` if that is less.
INLINE int covering_bits(int count, int most) { return 32 - clz(min(count, most) - 1); }

// A long sum is cut into slices, whose results meet in local memory: a row of 2^`bits` for each slice.
// Each row is rotated, so that a team writes to distinct banks.
INLINE int staged(int slice, int at, int bits) { return (slice << bits) + ((at + 2 * slice) & ((1 << bits) - 1)); }

INLINE lanes staged_total(local const lanes *stage, int slices, int at, int bits) {
    lanes total = 0;
    _Pragma("unroll 4") for (int slice = 0; slice < slices; slice++) total += stage[staged(slice, at, bits)];
    return total;
}
#else
INLINE float total8(float8 values) {
    const float4 four = values.lo + values.hi;
    const float2 two = four.lo + four.hi;
    return two.x + two.y;
}

// Zeroes the lanes from `count` on.
INLINE panel first_lanes(panel values, int count) { return PANEL_LANES < count ? values : (panel)0; }
#endif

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
