// Moving a block between the rows that the host sees, its slots, and what is kept for the weights' step.
// Spans of slots and tables of rows are padded, so whole vectors may be read and written at their ends.

#if !GPU && ROWS > 1
// Three rounds of interleaving, each of which is one instruction a vector.
INLINE void transpose8(float8 *v) {
    float8 a[8], b[8];
    UNROLL for (int i = 0; i < 8; i += 2) {
        a[i] = (float8)(v[i].s0, v[i + 1].s0, v[i].s1, v[i + 1].s1, v[i].s4, v[i + 1].s4, v[i].s5, v[i + 1].s5);
        a[i + 1] = (float8)(v[i].s2, v[i + 1].s2, v[i].s3, v[i + 1].s3, v[i].s6, v[i + 1].s6, v[i].s7, v[i + 1].s7);
    }
    UNROLL for (int i = 0; i < 8; i += 2) {
        const float8 upper = a[(i & 4) + (i & 2) / 2], lower = a[(i & 4) + (i & 2) / 2 + 2];
        b[i] = (float8)(upper.s01, lower.s01, upper.s45, lower.s45);
        b[i + 1] = (float8)(upper.s23, lower.s23, upper.s67, lower.s67);
    }
    UNROLL for (int i = 0; i < 4; i++) {
        v[i] = (float8)(b[i].lo, b[i + 4].lo);
        v[i + 4] = (float8)(b[i].hi, b[i + 4].hi);
    }
}
#endif

// Columns [first, first + outputs) of the table's rows `picks`.
OPERATION void load(const Op op, global lanes *work, global const float *table, long width, lane_bits picks,
                 local float *stage) {
#if GPU
    local uint *rows = (local uint *)(stage + 16 * STAGE_PITCH);
    if (WORKER == 0) rows[LANE] = picks;
    for (int first = 0; first < op.outputs; first += 16) {
        barrier(CLK_LOCAL_MEM_FENCE);
        stage[LANE * STAGE_PITCH + WORKER] = table[rows[WORKER] * width + op.first + first + LANE];
        barrier(CLK_LOCAL_MEM_FENCE);
        AT(op.out + first + WORKER) = stage[WORKER * STAGE_PITCH + LANE];
    }
#elif ROWS == 1
    for (int i = 0; i < op.outputs; i += 8) vstore8(vload8(0, table + picks * width + op.first + i), 0, &AT(op.out + i));
#else
    uint rows[ROWS];
    vstore16(picks, 0, rows);
    for (int part = 0; part < 2; part++)
        for (int i = 0; i < op.outputs; i += 8) {
            float8 v[8];
            UNROLL for (int j = 0; j < 8; j++) v[j] = vload8(0, table + rows[8 * part + j] * width + op.first + i);
            transpose8(v);
            UNROLL for (int j = 0; j < 8; j++) ((global float8 *)&AT(op.out + i + j))[part] = v[j];
        }
#endif
}

// Into columns [first, first + outputs) of the block's `count` rows of results.
INLINE void store(const Op op, global lanes *work, global float *results, long width, int count) {
    global const float *values = (global const float *)(work - LANE) + op.x * ROWS;
    FOR_SHARE(row, count)
        for (int i = LANE; i < op.outputs; i += SPAN) results[row * width + op.first + i] = values[i * ROWS + row];
}

// Kept as [feature][row of the batch].
INLINE void keep(const Op op, global lanes *work, global lanes *kept, long block, long blocks) {
    FOR_SHARE(i, op.outputs) kept[((op.out + i) * blocks + block) * SPAN + LANE] = AT(op.x + i);
}

// Kept as [panel][row of the batch][feature % 16], filled up with zeros.
OPERATION void keep_panels(const Op op, global lanes *work, global lanes *kept, long block, long blocks,
                        local float *stage) {
    for (int first = 0; first < op.outputs; first += PANEL) {
        global lanes *rows = kept + ((op.out + first) * blocks + block * PANEL) * SPAN;
#if GPU
        stage[LANE * STAGE_PITCH + WORKER] = first + WORKER < op.outputs ? AT(op.x + first + WORKER) : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        rows[WORKER * PANEL + LANE] = stage[WORKER * STAGE_PITCH + LANE];
        barrier(CLK_LOCAL_MEM_FENCE);
#elif ROWS == 1
        vstore16(first_lanes(vload16(0, &AT(op.x + first)), op.outputs - first), 0, rows);
#else
        UNROLL for (int row = 0; row < ROWS; row++) PREFETCH(rows + 2 * PANEL * blocks + row);
        for (int quarter = 0; quarter < 4; quarter++) {
            const int part = quarter / 2, side = quarter % 2, i = first + 8 * side;
            float8 v[8];
            UNROLL for (int j = 0; j < 8; j++) v[j] = ((global const float8 *)&AT(op.x + i + j))[part];
            transpose8(v);
            const int8 inside = PANEL_LANES.lo < op.outputs - i;
            UNROLL for (int j = 0; j < 8; j++)
                ((global float8 *)(rows + 8 * part + j))[side] = as_float8(as_int8(v[j]) & inside);
        }
#endif
    }
}
