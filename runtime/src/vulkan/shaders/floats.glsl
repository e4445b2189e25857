// Products with a matrix of floats. A warp takes a patch of rows and tokens, and its lanes are the 32
// strided sums of each. The including shader defines the patch, the `arena`, and these three.
uint input_start(uint token);
float input_at(uint index);
void keep(uint token, uint row, float total);

const uint PATCH = PATCH_ROWS * PATCH_TOKENS;

void multiply_floats(Matrix matrix, uint first_row, uint rows, uint tokens) {
    const uint across = parts(rows, PATCH_ROWS), patches = across * parts(tokens, PATCH_TOKENS);
    for (uint first_patch = 0; first_patch < patches; first_patch += WARPS) {
        const uint own = first_patch + warp(), width = own < patches ? matrix.width : 0;
        uint64_t weights[PATCH_ROWS];
        uint inputs[PATCH_TOKENS];
        float sums[PATCH];
        UNROLLED(r, PATCH_ROWS) weights[r] = float_row(matrix, first_row + min(own % across * PATCH_ROWS + r, rows - 1));
        UNROLLED(t, PATCH_TOKENS) inputs[t] = input_start(min(own / across * PATCH_TOKENS + t, tokens - 1));
        UNROLLED(k, PATCH) sums[k] = 0;
        for (uint first = lane(); first < width; first += FLOAT_LOADS * WARP) {
            float weight[FLOAT_LOADS][PATCH_ROWS];
            UNROLLED(k, FLOAT_LOADS) UNROLLED(r, PATCH_ROWS) weight[k][r] = float_at(matrix.format, weights[r], min(first + k * WARP, width - 1));
            UNROLLED(k, FLOAT_LOADS) UNROLLED(t, PATCH_TOKENS) {
                const float value = input_at(inputs[t] + min(first + k * WARP, width - 1));
                const bool is_real = first + k * WARP < width;
                UNROLLED(r, PATCH_ROWS) sums[t * PATCH_ROWS + r] = fma(is_real ? weight[k][r] : 0.0, is_real ? value : 0.0, sums[t * PATCH_ROWS + r]);
            }
        }
        barrier();
        UNROLLED(k, PATCH) arena[(warp() * PATCH + k) * WARP + lane()] = floatBitsToUint(sums[k]);
        barrier();
        for (uint sum = quad(); sum < WARPS * PATCH; sum += QUADS) {
            const uvec4 low = sum * WARP + places(0), high = low + 16;
            Eight own_lanes;
            UNROLLED(k, 4) own_lanes[0][k] = uintBitsToFloat(arena[low[k]]), own_lanes[1][k] = uintBitsToFloat(arena[high[k]]);
            const float total = quad_sum(own_lanes);
            const uint number = first_patch + sum / PATCH;
            const uint row = number % across * PATCH_ROWS + sum % PATCH_ROWS, token = number / across * PATCH_TOKENS + sum % PATCH / PATCH_ROWS;
            if (corner() == 0 && row < rows && token < tokens) keep(token, row, total);
        }
    }
}
