// Vector loads and stores, which need only the alignment of one component.

#pragma builtin T in numbers; N in 2 3 4 8 16; named vload{N}
vec(T, N) vload(size_t offset, const T *p) {
    vec(T, N) v = (T)0;
    p += offset * N;
    __repeat (i, N) v[i] = p[i];
    return v;
}

#pragma builtin T in numbers; N in 2 3 4 8 16; named vstore{N}
void vstore(vec(T, N) v, size_t offset, T *p) {
    p += offset * N;
    __repeat (i, N) p[i] = v[i];
}

#for FORM STRIDE in _half N, a_half COMPONENTS_IN_MEMORY
#pragma builtin N in 1 2 3 4 8 16; named vload$FORM{N}
vec(float, N) load$FORM(size_t offset, const half *p) {
    vec(float, N) v = 0.0f;
    p += offset * $STRIDE;
    if (N == 1) v = *p;
    else __repeat (i, N) v[i] = p[i];
    return v;
}

#for SUFFIX MODE in "" rte, _rte rte, _rtz rtz, _rtp rtp, _rtn rtn
#pragma builtin T in float double; N in 1 2 3 4 8 16; named vstore$FORM{N}$SUFFIX
void store$FORM$SUFFIX(vec(T, N) v, size_t offset, half *p) {
    p += offset * $STRIDE;
    if (N == 1) *p = converted_$MODE(v, (half)0);
    else __repeat (i, N) p[i] = converted_$MODE(v[i], (half)0);
}
#end
#end
