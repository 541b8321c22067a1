// The built-in kernels. Matrices are dense and row-major, and any local size will do.

#ifdef with_brolga_sgemm
#define ROWS 8

// c = alpha * a * b + beta * c, where a is m by k and b is k by n. The global size is at least (n, ceil(m / 8)).
// A work-item sums eight rows of one column, so that each element of b that it loads is used eight times.
kernel void brolga_sgemm(int m, int n, int k, float alpha, global const float *restrict a,
                         global const float *restrict b, float beta, global float *restrict c) {
    long column = get_global_id(0), first_row = get_global_id(1) * ROWS;
    if (column >= n || first_row >= m) return;

    float sums[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; r++) sums[r] = 0;
    for (long i = 0; i < k; i++) {
        float factor = b[i * n + column];
#pragma unroll
        for (int r = 0; r < ROWS; r++) sums[r] += a[min(first_row + r, m - 1L) * k + i] * factor;
    }
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        if (first_row + r < m) {
            global float *out = c + (first_row + r) * n + column;
            *out = beta == 0 ? alpha * sums[r] : alpha * sums[r] + beta * *out;
        }
    }
}
#endif

#ifdef with_brolga_transpose
// out = the transpose of in, which has 32-bit elements. The global size is at least (rows, columns).
kernel void brolga_transpose(int rows, int columns, global const uint *restrict in, global uint *restrict out) {
    long row = get_global_id(0), column = get_global_id(1);
    if (row < rows && column < columns) out[column * rows + row] = in[row * columns + column];
}
#endif
