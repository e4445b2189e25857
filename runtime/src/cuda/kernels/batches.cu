// The products of a few rows without tensor cores.
#include "batch_kernels.cuh"

struct ByteDots {
    static INLINE void add(const Step &step, u32 run, u32 half, u32 last, int (&dots)[2]) {
#pragma unroll
        for (u32 t = 0; t < 2; t++) {
            dots[t] = dot_bytes(step.half(own_row(), run, half), step.input(min(own_token(t), last), run).halves[half], dots[t]);
        }
    }
};

// The GPUs that need these have the shared memory for only one block anyway.
BATCH_KERNELS(ROOMY_KERNEL, dp4a, ByteDots)
