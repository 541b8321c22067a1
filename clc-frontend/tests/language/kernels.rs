//! What the runtime and the optimiser are told about a kernel.

use clc_ir::{AccessMode, Callable, ImageKind, Module, Op, ParamKind, Space, Unroll};
use clc_jit::Arg;

use crate::{module, run};

fn ops(module: &Module) -> Vec<Op> {
    let Callable::Defined(entry, _) = &module.functions[module.kernels[0].entry] else { panic!("no entry") };
    entry.values.values().map(|inst| inst.op).collect()
}

#[test]
fn parameters_are_described_as_they_were_written() {
    let source = "typedef float real; struct pair { int a, b; };
        __attribute__((vec_type_hint(uint4))) kernel void k();
        kernel __attribute__((reqd_work_group_size(2 * 4, 1, 1))) void k(const global real *restrict a,
            volatile local unsigned b[], constant void *c, struct pair d, float3 e, const unsigned char f,
            write_only image3d_t g, sampler_t h, pipe real i) {}";
    let kernel = &module(source, "-cl-std=CL3.0").kernels[0];
    let described =
        kernel.params.iter().map(|p| (&p.type_name[..], p.kind, [p.is_const, p.is_volatile, p.is_restrict]));
    let plain = [false; 3];
    let expected = [
        ("real*", ParamKind::Buffer(Space::Global), [true, false, true]),
        ("uint*", ParamKind::Local, [false, true, false]),
        ("void*", ParamKind::Buffer(Space::Constant), [true, false, false]),
        ("struct pair", ParamKind::Bytes { size: 8 }, plain),
        ("float3", ParamKind::Bytes { size: 16 }, plain),
        ("uchar", ParamKind::Scalar { size: 1 }, plain),
        ("image3d_t", ParamKind::Image(ImageKind::Image3d, AccessMode::WriteOnly), plain),
        ("sampler_t", ParamKind::Sampler, plain),
        ("real", ParamKind::Pipe(AccessMode::ReadOnly), plain),
    ];
    assert_eq!(described.collect::<Vec<_>>(), expected);
    assert_eq!(kernel.attributes, "vec_type_hint(uint4) reqd_work_group_size(8,1,1)");
    assert_eq!(kernel.required_local_size, Some([8, 1, 1]));
}

#[test]
fn arguments_arrive_by_value_and_a_kernel_can_be_called() {
    let source = "typedef struct { short a[2]; } box; kernel void show(char c, short2 v, box b);
        kernel void k(char c, short2 v, box read, box written) { written.a[1]++; show(c, v, read); show(c, v, written); }
        kernel void show(char c, short2 v, box b) { printf(\"%d %v2hd %d;\", c, v, b.a[1]); }";
    let pair = Arg::Bytes(&[1, 0, 0xfe, 0xff]);
    assert_eq!(run(module(source, ""), &[Arg::Bytes(&[0xff]), pair, pair, pair]), "-1 1,-2 -2;-1 1,-2 -1;");
}

#[test]
fn only_what_kernels_reach_is_lowered() {
    let source = "constant int used[] = { 1 }, unused[] = { 2 };
        float spare(float x) { return sin(x) + unused[0]; }
        kernel void k(global int *out) { *out = used[*out]; if (sizeof(int) == 8) spare(0); }";
    let module = module(source, "");
    assert_eq!((module.functions.len(), module.globals.len()), (1, 1));
}

#[test]
fn contraction_stays_within_an_expression_and_obeys_the_pragma() {
    let fused = |body: &str| {
        let source = format!("kernel void k(global float *p, float a, float b) {{ {body} }}");
        ops(&module(&source, "")).iter().filter(|&&op| op == Op::MulAdd).count()
    };
    assert_eq!(fused("*p += a * b; p[1] = a - a * b;"), 2);
    assert_eq!(fused("float t = a * b; *p += t;"), 0);
    assert_eq!(fused("{\n#pragma OPENCL FP_CONTRACT OFF\n*p += a * b; } *p += a * b;"), 1);
}

#[test]
fn a_constant_private_array_is_one_shared_table() {
    let source = |change| format!("kernel void k(global int *p) {{ int t[] = {{ 3, 1, 2 }}; {change} *p = t[*p]; }}");
    assert_eq!(module(&source(""), "").globals.len(), 1);
    assert_eq!(module(&source("t[p[1]] = 0;"), "").globals.len(), 0);
}

#[test]
fn unroll_requests_mark_the_loop() {
    for (request, wanted) in
        [("#pragma unroll", Unroll::Wanted), ("__attribute__((opencl_unroll_hint(1)))", Unroll::Never)]
    {
        let module = module(&format!("kernel void k(int n) {{ if (n)\n{request}\nwhile (n) n--; for (;;); }}"), "");
        let Callable::Defined(entry, _) = &module.functions[module.kernels[0].entry] else { panic!("no entry") };
        let marks = entry.blocks.values().map(|block| block.unroll).filter(|&mark| mark != Unroll::Unspecified);
        assert_eq!(marks.collect::<Vec<_>>(), [wanted]);
    }
}
