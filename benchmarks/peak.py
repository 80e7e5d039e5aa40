"""The processor's peak: a kernel of nothing but multiply-adds, on every core. python -m benchmarks.peak"""

from trader.compute.device import current_device
from trader.compute.runtime import build_program, cl
from trader.compute.timing import microseconds_per_call

ROUNDS = 500_000
SOURCE = """
kernel __attribute__((vec_type_hint(float16))) void multiply_add(global float16 *values) {
    float16 sums[SUMS];
    const float16 scale = values[0];
    _Pragma("unroll") for (int j = 0; j < SUMS; j++) sums[j] = j;
    for (int i = 0; i < ROUNDS; i++) _Pragma("unroll") for (int j = 0; j < SUMS; j++) sums[j] = sums[j] * scale + scale;
    _Pragma("unroll") for (int j = 0; j < SUMS; j++) values[1 + get_global_id(0) * SUMS + j] = sums[j];
}
"""


def peak_gigaflops():
    device = current_device()
    cores, sums = device.parallel_groups, device.tile  # More sums than that would not fit the registers.
    kernel = cl.Kernel(build_program(device.context, SOURCE, [f"-DSUMS={sums}", f"-D{ROUNDS=}"]), "multiply_add")
    values = cl.Buffer(device.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(64 * (1 + cores * sums)))
    kernel.set_arg(0, values)
    microseconds = microseconds_per_call(
        lambda: cl.enqueue_nd_range_kernel(device.queue, kernel, (cores,), (1,)).wait()
    )
    return 2 * 16 * sums * ROUNDS * cores / microseconds / 1000


if __name__ == "__main__":
    print(f"{peak_gigaflops():.0f} GFLOP/s")
