// k-means: the distances behind k-means++ seeding, and Lloyd's assignment step with Yinyang's bounds (Ding et al., 2015).
// A work-item takes RUN points, and no two write the same place, so results do not depend on the number of threads.
// The host defines RUN, a multiple of 16, and TRIALS.

#define KERNEL kernel __attribute__((vec_type_hint(float16)))
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")

INLINE float least(float16 v) {
    const float8 eight = min(v.lo, v.hi);
    const float4 four = min(eight.lo, eight.hi);
    return min(min(four.x, four.y), min(four.z, four.w));
}

INLINE float total(float16 v) {
    const float8 eight = v.lo + v.hi;
    const float4 four = eight.lo + eight.hi;
    return (four.x + four.y) + (four.z + four.w);
}

// Tries TRIALS points as the next centre. `columns` holds the points in sixteens, a vector for each feature.
// `after` gets, for each trial, each point's squared distance to its nearest centre, and `sums` each run's total.
// `before` is the last call's `after`, of which the trial `chosen` was kept.
KERNEL void try_centres(global const float16 *columns, int features, global const float16 *before,
                        global float16 *after, global float *sums, global const float *trials, int chosen) {
    const long run = get_global_id(0), vectors = get_global_size(0) * (RUN / 16);
    float16 totals[TRIALS];
    UNROLL for (int t = 0; t < TRIALS; t++) totals[t] = 0;
    for (long vector = run * (RUN / 16); vector < (run + 1) * (RUN / 16); vector++) {
        float16 squares[TRIALS];
        UNROLL for (int t = 0; t < TRIALS; t++) squares[t] = 0;
        for (int f = 0; f < features; f++) {
            const float16 x = columns[vector * features + f];
            UNROLL for (int t = 0; t < TRIALS; t++) {
                const float16 gap = x - trials[f * TRIALS + t];
                squares[t] += gap * gap;
            }
        }
        const float16 known = before[chosen * vectors + vector];
        UNROLL for (int t = 0; t < TRIALS; t++) {
            const float16 nearest = min(known, squares[t]);
            after[t * vectors + vector] = nearest;
            totals[t] += nearest;
        }
    }
    UNROLL for (int t = 0; t < TRIALS; t++) sums[t * get_global_size(0) + run] = total(totals[t]);
}

INLINE float distance_between(global const float *point, global const float *centre, int features) {
    float16 wide = 0;
    int f = 0;
    for (; f + 16 <= features; f += 16) {
        const float16 gap = vload16(0, point + f) - vload16(0, centre + f);
        wide += gap * gap;
    }
    float sum = total(wide);
    for (; f < features; f++) sum += (point[f] - centre[f]) * (point[f] - centre[f]);
    return sqrt(sum);
}

// From four points to a group's 16 centres, squared. Four share each load, and hide each other's latency.
INLINE void distances_to_group(global const float *points, const int *rows, global const float16 *group, int features,
                               float16 *squares) {
    global const float *point[4];
    UNROLL for (int j = 0; j < 4; j++) point[j] = points + rows[j] * features, squares[j] = 0;
    for (int f = 0; f < features; f++) {
        const float16 centres = group[f];
        UNROLL for (int j = 0; j < 4; j++) {
            const float16 gap = centres - point[j][f];
            squares[j] += gap * gap;
        }
    }
}

// Moves each point to its nearest centre. Centres come twice: a row each, and in groups of 16, a vector a feature.
// `upper` bounds a point's distance to its own centre; `lower`, for each run, group and point, that to the group's
// other centres. A group is looked at only if its bound, less the furthest that its centres moved, leaves it a chance.
// `drifts` holds how far each centre moved, then the most in each group.
KERNEL void assign(global const float *points, int features, global const float *centres, global const float16 *groups,
                   int group_count, global const float *drifts, global int *labels, global float *upper,
                   global float *lower) {
    const long first = get_global_id(0) * RUN;
    points += first * features, labels += first, upper += first, lower += first * group_count;

    for (int v = 0; v < RUN / 16; v++) {
        float16 closest = INFINITY;
        for (int g = 0; g < group_count; g++) {
            global float16 *bounds = (global float16 *)(lower + g * RUN) + v;
            *bounds -= drifts[16 * group_count + g];
            closest = min(closest, *bounds);
        }
        float others[16];
        vstore16(closest, 0, others);
        for (int lane = 0, p = 16 * v; lane < 16; lane++, p++) {
            upper[p] += drifts[labels[p]];
            if (upper[p] > others[lane])
                upper[p] = distance_between(points + p * features, centres + labels[p] * features, features);
        }
    }

    const int16 lanes = (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    for (int g = 0; g < group_count; g++) {
        int rows[RUN + 4], count = 0;
        for (int p = 0; p < RUN; p++) {
            rows[count] = p;
            count += upper[p] > lower[g * RUN + p];
        }
        UNROLL for (int j = 0; j < 4; j++) rows[count + j] = 0;
        for (int i = 0; i < count; i += 4) {
            float16 squares[4];
            distances_to_group(points, rows + i, groups + g * features, features, squares);
            UNROLL for (int j = 0; j < 4; j++) {
                if (i + j >= count) break;
                const int p = rows[i + j], old = labels[p];
                float16 others = select(squares[j], (float16)INFINITY, lanes == old - 16 * g);
                const float best = least(others), nearest = sqrt(best);
                if (nearest < upper[p]) {
                    const int lane = least(select((float16)16, convert_float16(lanes), others == best));
                    const float beaten = upper[p];
                    lower[g * RUN + p] = sqrt(least(select(others, (float16)INFINITY, lanes == lane)));
                    lower[old / 16 * RUN + p] = min(lower[old / 16 * RUN + p], beaten);
                    labels[p] = 16 * g + lane, upper[p] = nearest;
                } else {
                    lower[g * RUN + p] = nearest;
                }
            }
        }
    }
}
