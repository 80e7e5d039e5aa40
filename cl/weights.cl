// The second launch of an update. Each work-group sums one gradient over the batch and, while it is in registers,
// applies Adam, weight decay, the group lasso and the soft update. The host defines the codes JOB_*.
//
// The parameters are four sections of equal size: trained, target, and Adam's two moments.

#define BETA_1 0.9f
#define BETA_2 0.999f
#define EPSILON 1e-8f

// As trader/compute/plan.py writes it. `x` and `error` are kept slots.
typedef struct {
    int code, weights, count, x, error, group, variance;
    float decay, lasso;
} Job;

typedef struct {
    global panel *trained, *target, *mean, *square;
    float step;       // Learning rate over the first moment's bias correction.
    float unbias;     // One over the root of the second moment's bias correction.
    float retention;  // What weight decay leaves.
    float tau;
} Adam;

INLINE panel blend(panel target, panel trained, float tau) { return tau * trained + (1 - tau) * target; }

INLINE void adam_step(const Adam adam, long index, panel gradient) {
    const long i = index * SPAN;
    const panel mean = BETA_1 * adam.mean[i] + 0.1f * gradient;
    const panel square = BETA_2 * adam.square[i] + 0.001f * gradient * gradient;
    const panel trained = adam.retention * adam.trained[i] - adam.step * mean / (sqrt(square) * adam.unbias + EPSILON);
    adam.mean[i] = mean;
    adam.square[i] = square;
    adam.trained[i] = trained;
    if (adam.tau != 0) adam.target[i] = blend(adam.target[i], trained, adam.tau);
}

#if GPU

OPERATION void step_panel(const Job job, const Adam adam, global const float *kept, long rows, local float *stage) {
    for (int base = 0; base < job.count; base += 64) {
        const int first = base + WORKER;
        float4 sums = 0;
        for (long row = 0; row < rows; row += 16) {
            const float x = kept[job.x * rows + (row + WORKER) * PANEL + LANE];
            const float4 errors = gather_four(kept + job.error * rows + row + LANE, first, job.count, rows);
            sums += staged_product(stage, x, errors, false);
        }
        const float four[4] = {sums.s0, sums.s1, sums.s2, sums.s3};
        UNROLL for (int j = 0; j < 4; j++) if (first + 16 * j < job.count) adam_step(adam, first + 16 * j, four[j]);
    }
}

// The sums over the batch of up to 16 kept features, one a lane.
INLINE panel batch_sums(global const float *features, int count, long rows, local float *stage) {
    float sum = 0;
    for (long row = 0; row < rows; row += 16) sum += WORKER < count ? features[WORKER * rows + row + LANE] : 0;
    stage[WORKER * STAGE_PITCH + LANE] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = 0;
    for (int k = 0; k < 16; k++) sum += stage[LANE * STAGE_PITCH + k];
    barrier(CLK_LOCAL_MEM_FENCE);
    return sum;
}

#else

// `width` panels at once: the job's own, and the next of its layer.
INLINE void step_tile(const Job job, const Adam adam, global const float *kept, long rows, int first, const int size,
                      const int width) {
    panel sums[WIDTH * TILE];
    FOR_SIDE(side, width) FOR_TILE(j, size) {
        sums[side * TILE + j] = 0;
#if ROWS > 1
        const long i = side * job.count + first + j;
        PREFETCH(adam.trained + i);
        PREFETCH(adam.target + i);
        PREFETCH(adam.mean + i);
        PREFETCH(adam.square + i);
#endif
    }
    global const panel *x = (global const panel *)(kept + job.x * rows);
    ACCUMULATE_WIDE(sums, width, size, x, rows, kept + (job.error + first) * rows, rows, 1, rows)
    FOR_SIDE(side, width) FOR_TILE(j, size) adam_step(adam, side * job.count + first + j, sums[side * TILE + j]);
}

OPERATION void step_panel(const Job job, const Adam adam, global const float *kept, long rows, local float *stage) {
    FOR_TILES(first, size, 0, job.count, step_tile(job, adam, kept, rows, first, size, 1))
}

#if WIDTH == 2
INLINE bool make_a_pair(const Job job, const Job next) {
    return job.code == JOB_PANEL && next.code == JOB_PANEL && job.error == next.error && job.lasso == 0 &&
           job.count % SMALL_TILE == 0;
}

OPERATION void step_panel_pair(const Job job, const Adam adam, global const float *kept, long rows) {
    for (int first = 0; first < job.count; first += SMALL_TILE) step_tile(job, adam, kept, rows, first, SMALL_TILE, 2);
}
#endif

INLINE panel batch_sums(global const float *features, int count, long rows, local float *stage) {
#if ROWS == 1
    return first_lanes(vload16(0, features), count);
#else
    float sums[PANEL] = {0};
    for (int i = 0; i < count; i++) {
        float16 sum = 0;
        for (long block = 0; block < rows / ROWS; block++) sum += ((global const float16 *)(features + i * rows))[block];
        sums[i] = total8(sum.lo + sum.hi);
    }
    return vload16(0, sums);
#endif
}

#endif

// The proximal step of the group lasso, scaled as Adam scales that input's gradient: what is left of each input.
INLINE panel lasso_share(const Job job, const Adam adam, float strength) {
    panel norm = 0, scale = 0;
    for (int o = 0; o < job.count; o++) {
        norm += adam.trained[o * SPAN] * adam.trained[o * SPAN];
        scale += sqrt(adam.square[o * SPAN]);
    }
    norm = sqrt(norm);
    const panel threshold = strength / (scale * (adam.unbias / job.count) + EPSILON);
    return norm > threshold ? 1 - threshold / norm : (panel)0;
}

INLINE void shrink_inputs(const Job job, const Adam adam, panel left, float tau) {
    FOR_SHARE(o, job.count) {
        adam.trained[o * SPAN] *= left;
        if (tau != 0) adam.target[o * SPAN] = blend(adam.target[o * SPAN], adam.trained[o * SPAN], tau);
    }
}

// `schedule`: for each of four groups of weights, its rate, step and unbias; then tau and the normaliser's rate.
INLINE void run_job(const Job job, bool with_next, global panel *parameters, global const float *kept, int2 sizes,
                    float16 schedule, local float *stage) {
    const long section = (long)sizes.s0 * SPAN, rows = ROWS == 1 ? 1 : (long)sizes.s1 * ROWS;
    float numbers[16];
    vstore16(schedule, 0, numbers);
    const float rate = numbers[3 * job.group], tau = schedule.sc, drift = schedule.sd;
    global panel *first = parameters + job.weights / PANEL * SPAN + LANE;
    const Adam adam = {
        first, first + section, first + 2 * section, first + 3 * section,
        numbers[3 * job.group + 1], numbers[3 * job.group + 2], 1 - rate * job.decay, job.lasso != 0 ? 0 : tau,
    };
#if WIDTH == 2
    if (with_next) {
        step_panel_pair(job, adam, kept, rows);
        return;
    }
#endif

    // Every work-group passes the same barriers, some with nothing to do: PoCL can hang on one under a condition.
    Job panel_job = job;
    panel_job.count = job.code == JOB_PANEL ? job.count : 0;
    step_panel(panel_job, adam, kept, rows, stage);
    SYNC();
    const panel left = job.lasso != 0 ? lasso_share(job, adam, rate * job.lasso) : (panel)1;
    SYNC();
    if (job.lasso != 0) shrink_inputs(job, adam, left, tau);

    const panel sums = batch_sums(kept + job.error * rows, job.count - panel_job.count, rows, stage);
    const panel squares = batch_sums(kept + job.x * rows, job.code == JOB_STATISTICS ? job.count : 0, rows, stage);
    if (WORKER != 0) return;
    if (job.code == JOB_VECTOR) adam_step(adam, 0, sums);
    if (job.code == JOB_METER) *first += sums;
    if (job.code == JOB_STATISTICS) {  // The sums are of deviations from the old mean.
        global panel *variance = parameters + job.variance / PANEL * SPAN + LANE;
        const panel shift = drift * sums, mixed = blend(*variance, squares, drift) - shift * shift;
        *first += shift;
        *variance = mixed < 0 ? (panel)0 : mixed;
    }
}

// A work-group takes WIDTH jobs. `sizes`: panels in a section, and blocks in the batch.
KERNEL void step_weights(global const Job *jobs, global panel *parameters, global const float *kept, int2 sizes,
                         float16 schedule) {
    DECLARE_STAGE;
    jobs += get_group_id(0) * WIDTH;
#if WIDTH == 2
    const bool paired = make_a_pair(jobs[0], jobs[1]);
    for (int side = 0; side < 2 - paired; side++) run_job(jobs[side], paired, parameters, kept, sizes, schedule, stage);
#else
    run_job(*jobs, false, parameters, kept, sizes, schedule, stage);
#endif
}

KERNEL void soft_update(global panel *parameters, int panels, float tau) {
    for (long i = get_group_id(0) * WORKERS + WORKER; i < panels; i += get_num_groups(0) * WORKERS) {
        global panel *trained = parameters + i * SPAN + LANE, *target = trained + (long)panels * SPAN;
        *target = blend(*target, *trained, tau);
    }
}
