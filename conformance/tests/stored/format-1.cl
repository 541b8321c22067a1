// The source of format-1.bin, which must never be regenerated: it stands for what users have stored.
constant short table[4] = {3, -1, 4, -1};

int twist(int v, int n) {
    int own[8];
    for (int i = 0; i < 8; i++) own[i] = rotate(v, i) / (i + 1) ^ clz(v);
    return n & 1 ? own[n & 7] : min(own[n >> 1 & 7], popcount(v));
}

kernel void k(global int *x) {
    local int shared[8];
    int l = get_local_id(0);
    shared[l] = twist(x[l], l) + table[l & 3];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[l] = shared[7 - l] + convert_int_sat(floor(sqrt(x[l] * 2.5f) + fma(l, 0.5, 1.0)));
    atomic_max(x + 8, x[l]);
}
