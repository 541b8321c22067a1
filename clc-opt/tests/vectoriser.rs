//! The shape of the code that common kernels become. That it is right is for the differential tests.

use clc_frontend::{Input, Options, Output};
use clc_ir::{Binary, Element, Narrow, Op, Scalar, VectorUnit};
use clc_opt::{Tasks, Variant};

const AVX512: VectorUnit = VectorUnit { lanes: 16, registers: 32, cheap_masks: true };
const AVX2: VectorUnit = VectorUnit { lanes: 8, registers: 16, cheap_masks: false };
const LINE: [u64; 3] = [1 << 20, 1, 1];
const SQUARE: [u64; 3] = [1024, 1024, 1];

fn lower(source: &str, global: [u64; 3], local: [u64; 3]) -> Tasks {
    lower_for(AVX512, source, global, local)
}

fn lower_for(unit: VectorUnit, source: &str, global: [u64; 3], local: [u64; 3]) -> Tasks {
    let input = Input { source: source.as_bytes(), headers: &[], options: &Options::default(), features: &[] };
    let compilation = clc_frontend::compile(input, Output::Executable);
    let module = compilation.module.unwrap_or_else(|| panic!("{}", compilation.log));
    let kernel = &module.kernels[0];
    let variant = Variant::for_launch(&clc_opt::usage(&module, kernel), [0; 3], global, local, true);
    let tasks = clc_opt::lower(&module, kernel, &variant, unit).unwrap();
    clc_ir::verify::tasks(&tasks.function).unwrap();
    tasks
}

/// Counts the instructions outside cold blocks that satisfy `wanted`.
fn count(tasks: &Tasks, wanted: impl Fn(&clc_ir::Inst) -> bool) -> usize {
    let function = &tasks.function;
    let order = clc_ir::cfg::Cfg::new(function).order;
    let warm = order.iter().map(|&block| &function[block]).filter(|block| !block.cold);
    warm.flat_map(|block| &block.insts).filter(|&&value| wanted(&function[value])).count()
}

fn gathers_and_scatters(tasks: &Tasks) -> usize {
    count(tasks, |inst| matches!(inst.op, Op::Load(_) | Op::Store(_)) && tasks.function.ty(inst.args[1]).is_vector())
}

#[track_caller]
fn assert_contiguous(source: &str, global: [u64; 3], local: [u64; 3]) -> Tasks {
    let tasks = lower(source, global, local);
    assert!(tasks.width >= 16, "{:?}", tasks.remarks);
    assert_eq!(gathers_and_scatters(&tasks), 0, "{}", tasks.function);
    tasks
}

#[test]
fn a_bounds_guard_costs_a_mask_and_no_gather() {
    let source =
        "kernel void k(global float *x, uint n) { uint i = get_global_id(0); if (i > 0 && i < n) x[i - 1] *= 2; }";
    assert_contiguous(source, LINE, [64, 1, 1]);
}

#[test]
fn size_t_indices_need_no_64_bit_vectors() {
    let source = "kernel void k(global float *x, int w) { size_t i = get_global_id(0); if (i < w) x[i] = i % w; }";
    let tasks = lower(source, LINE, [64, 1, 1]);
    assert_eq!(count(&tasks, |inst| inst.ty.is_vector() && inst.ty.scalar == Scalar::I64), 0, "{}", tasks.function);
}

#[test]
fn components_are_transposed_in_n_log_n_shuffles() {
    let source = "kernel void k(global float *y, global float8 *x) {
        float8 v = x[get_global_id(0)];
        y[get_global_id(0)] = v.s0 * v.s1 + v.s2 * v.s3 + v.s4 * v.s5 + v.s6 * v.s7;
    }";
    let tasks = assert_contiguous(source, LINE, [64, 1, 1]);
    assert_eq!(count(&tasks, |inst| matches!(inst.op, Op::Shuffle(_))), 8 * 3 * tasks.width as usize / 16);
}

#[test]
fn neighbours_in_a_padded_array_are_stored_together() {
    let source = "kernel void k(global float *x) {
        local float tile[544];
        uint l = get_local_id(0);
        for (uint n = 0; n < 8; n++) tile[(8 * l + n) / 16 * 17 + (8 * l + n) % 16] = x[get_global_id(0)] * n;
        barrier(CLK_LOCAL_MEM_FENCE);
        x[get_global_id(0)] = tile[l];
    }";
    let tasks = lower_for(AVX2, source, LINE, [64, 1, 1]);
    let is_partial =
        |inst: &clc_ir::Inst| matches!(inst.op, Op::Store(_)) && tasks.function.as_constant(inst.args[2]) != Some(1);
    assert_eq!((gathers_and_scatters(&tasks), count(&tasks, is_partial)), (0, 0), "{}", tasks.function);
}

#[test]
fn narrow_groups_fill_lanes_across_rows() {
    let source = "kernel void k(global float *x, int n) {
        local float tile[8][8];
        tile[get_local_id(1)][get_local_id(0)] = x[get_global_id(1) * n + get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        x[get_global_id(1) * n + get_global_id(0)] = tile[get_local_id(1)][7 - get_local_id(0)];
    }";
    assert_contiguous(source, SQUARE, [8, 8, 1]);
}

#[test]
fn a_clamped_index_gathers_only_at_the_edge() {
    let source = "kernel void k(global float *y, global float *x, int n) {
        int i = get_global_id(0);
        y[i] = x[clamp(i - 1, 0, n - 1)];
    }";
    assert_contiguous(source, LINE, [64, 1, 1]);
}

#[test]
fn one_index_into_a_private_array_is_contiguous() {
    let source = "kernel void k(global int *x, int n) {
        int own[300];
        for (int j = 0; j < n; j++) own[j] = x[get_global_id(0)] + j;
        x[get_global_id(0)] = own[n / 2];
    }";
    assert_contiguous(source, LINE, [64, 1, 1]);
}

#[test]
fn a_pointer_stepped_across_barriers_keeps_its_shape() {
    let source = "kernel void k(global float *x, local float *part, int n) {
        x += get_global_id(0);
        for (int j = 0; j < n; j++, x += n) {
            part[get_local_id(0)] = *x;
            barrier(CLK_LOCAL_MEM_FENCE);
            *x = part[0];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }";
    assert_contiguous(source, LINE, [256, 1, 1]);
}

#[test]
fn vectors_run_along_the_contiguous_dimension() {
    let source = "kernel void k(global float *x, int n) { x[get_global_id(0) * n + get_global_id(1)] += 1; }";
    assert_eq!(assert_contiguous(source, SQUARE, [1, 1, 1]).tile.unwrap()[0], 1);
    let source = "kernel void k(global float *x, int n) {
        x[(get_global_id(0) * n + get_global_id(1)) * n + get_global_id(2)] += 1;
    }";
    for global in [[100, 100, 100], [1, 1, 1 << 20]] {
        assert!(assert_contiguous(source, global, [1, 1, 1]).tile.unwrap()[2] >= 16);
    }
}

#[test]
fn a_dependent_chain_gets_several_vectors_in_flight() {
    let source = "kernel void k(global float *x, int n) {
        float v = x[get_global_id(0)];
        for (int j = 0; j < n; j++) v = fma(fma(v, v, 1), v, 2);
        x[get_global_id(0)] = v;
    }";
    assert_eq!(lower(source, LINE, [256, 1, 1]).width, 128);
}

#[test]
fn a_spin_lock_runs_one_work_item_at_a_time() {
    let source =
        "kernel void k(global int *lock) { while (atomic_cmpxchg(lock, 0, 1)); lock[1]++; atomic_xchg(lock, 0); }";
    assert_eq!(lower(source, LINE, [64, 1, 1]).width, 1);
}

#[test]
fn code_grows_linearly_with_optional_barriers() {
    let size = |barriers: usize| {
        let step =
            |n| format!("if (n & {n}) {{ part[l] = v; barrier(CLK_LOCAL_MEM_FENCE); }} v = v * 3 + part[l ^ 1];");
        let steps: String = (1..=barriers).map(step).collect();
        let source = format!(
            "kernel void k(global int *x, local int *part, int n) {{ int l = get_local_id(0), v = x[l]; {steps} x[l] = v; }}"
        );
        count(&lower(&source, LINE, [64, 1, 1]), |_| true)
    };
    assert!(size(100) < 15 * size(10));
}

#[test]
fn an_atomic_that_cannot_end_its_loop_keeps_the_vectors() {
    let source = "kernel void k(global int *x, global int *found, int n) {
        int v = x[get_global_id(0)];
        for (int j = 0; j < n; j++) {
            v = (v * 5 + 1) ^ (v >> 3) ^ (v << 7);
            if (v == n && atomic_inc(found) == 0) found[1] = j;
        }
    }";
    assert!(lower(source, LINE, [64, 1, 1]).width >= 16);
}

#[test]
fn few_work_items_get_vectors_from_their_own_code() {
    let explicit = "kernel void k(global float8 *x, int n) {
        float8 sum = 0;
        for (int j = 0; j < n; j++) sum += x[j] * x[j];
        x[n + get_global_id(0)] = sum;
    }";
    let looped = "kernel void k(global float *x, int n) {
        for (int j = get_global_id(0) * n, end = j + n; j < end; j++) x[j] = x[j] * x[j] + 1;
    }";
    for source in [explicit, looped] {
        let tasks = lower(source, [2, 1, 1], [1, 1, 1]);
        assert_eq!((tasks.width, count(&tasks, |inst| inst.op == Op::MulAdd && inst.ty.is_vector())), (1, 1));
    }
}

#[test]
fn few_work_items_collect_integers_in_vectors() {
    for update in ["total += x[j]", "total = x[j] < total ? x[j] : total", "if (x[j] == 7) total++"] {
        let source = format!(
            "kernel void k(global int *out, global int *x, int n) {{
                int total = n;
                for (int j = get_global_id(0) * n; j < (int)(get_global_id(0) + 1) * n; j++) {update};
                out[get_global_id(0)] = total;
            }}"
        );
        let tasks = lower(&source, [2, 1, 1], [1, 1, 1]);
        assert_eq!(count(&tasks, |inst| matches!(inst.op, Op::Load(_)) && inst.ty.is_vector()), 1, "{update}");
    }
}

#[test]
fn a_window_about_an_id_is_unrolled() {
    let source = "kernel void k(global float *y, global float *x) {
        int at = get_global_id(0);
        float sum = 0;
        for (int j = at - 2; j <= at + 2; j++) sum += x[j + 2];
        y[at] = sum;
    }";
    assert!(assert_contiguous(source, LINE, [64, 1, 1]).item_cost.is_some());
}

#[test]
fn a_retried_float_addition_keeps_the_vectors() {
    let source = "kernel void k(volatile global uint *total, global float *x) {
        float term = exp(x[get_global_id(0)]);
        uint old;
        do old = *total; while (atomic_cmpxchg(total, old, as_uint(as_float(old) + term)) != old);
    }";
    assert!(lower(source, LINE, [64, 1, 1]).width >= 16);
}

#[test]
fn a_total_kept_in_memory_is_stored_once() {
    let source = "kernel void k(global float *y, constant float *x, int n) {
        for (int j = 0; j < n; j++) y[get_global_id(0)] += x[j];
    }";
    let function = lower(source, LINE, [64, 1, 1]).function;
    let loops = clc_ir::cfg::Loops::new(&function, &clc_ir::cfg::Cfg::new(&function));
    let innermost = loops.iter().max_by_key(|&id| loops.depth(id)).unwrap();
    let ops: Vec<Op> = loops
        .blocks(innermost)
        .iter()
        .flat_map(|&block| &function[block].insts)
        .map(|&value| function[value].op)
        .collect();
    assert!(ops.contains(&Op::Binary(clc_ir::Binary::FAdd)) && !ops.iter().any(|op| op.has_effect()), "{function}");
}

#[test]
fn a_column_of_a_local_tile_is_transposed_and_not_gathered() {
    let source = "kernel void k(global float *x, int n) {
        local float tile[16][17];
        tile[get_local_id(1)][get_local_id(0)] = x[get_global_id(1) * n + get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        x[get_global_id(1) * n + get_global_id(0)] = tile[get_local_id(0)][get_local_id(1)];
    }";
    assert_contiguous(source, SQUARE, [16, 16, 1]);
}

#[test]
fn a_prefetch_asks_once_for_each_line_and_costs_no_gather() {
    let source = "kernel void k(global float2 *x, global int *order) {
        int i = get_global_id(0);
        prefetch(x + i + 64, 1);
        prefetch(x + order[i], 1);
        x[i] *= 2;
    }";
    let tasks = assert_contiguous(source, LINE, [64, 1, 1]);
    let (prefetches, stores) =
        (count(&tasks, |inst| inst.op == Op::Prefetch), count(&tasks, |inst| matches!(inst.op, Op::Store(_))));
    assert_eq!(prefetches, stores, "{}", tasks.function);
}

/// The vector instructions that interior tiles run. Those of a loop-free kernel's edges lie behind a cold block.
fn hot_vector_ops(tasks: &Tasks) -> Vec<Op> {
    let (function, mut hot) = (&tasks.function, vec![clc_ir::Function::ENTRY]);
    for block in clc_ir::cfg::Cfg::new(function).order {
        if hot.contains(&block) {
            hot.extend(function[block].terminator.successors().filter(|&to| !function[to].cold));
        }
    }
    hot.sort_unstable();
    hot.dedup();
    let insts = hot.iter().flat_map(|&block| &function[block].insts).map(|&value| &function[value]);
    insts.filter(|inst| inst.args.iter().any(|&arg| function.ty(arg).is_vector())).map(|inst| inst.op).collect()
}

#[test]
fn saturating_bytes_take_one_instruction_a_register() {
    for (ty, registers) in [("uchar", 1), ("uchar4", 2)] {
        let source = format!(
            "kernel void k(global {ty} *y, global {ty} *a, global {ty} *b) {{
                size_t i = get_global_id(0);
                y[i] = add_sat(a[i], b[i]);
            }}"
        );
        for unit in [AVX2, AVX512] {
            let ops = hot_vector_ops(&lower_for(unit, &source, LINE, [64, 1, 1]));
            let sums = ops.iter().filter(|&&op| op == Op::Narrow(Narrow::UAddSat, Element::Byte)).count();
            assert_eq!((sums, ops.len()), (registers, 4 * registers), "{ty}: {ops:?}");
        }
    }
}

#[test]
fn sums_of_bytes_are_done_in_shorts() {
    let source = "kernel void k(global uchar *y, global uchar *rgb) {
        int i = get_global_id(0);
        y[i] = (rgb[3 * i] + rgb[3 * i + 1] + rgb[3 * i + 2]) / 3;
    }";
    let ops = hot_vector_ops(&lower_for(AVX2, source, LINE, [64, 1, 1]));
    assert!(ops.contains(&Op::Narrow(Narrow::UMulHigh, Element::Short)), "{ops:?}");
    assert!(!ops.contains(&Op::Binary(Binary::Add)), "{ops:?}");
}

#[test]
fn components_that_are_treated_alike_are_not_transposed() {
    let source = "kernel void k(global float4 *y, global float4 *x) {
        y[get_global_id(0)] += sqrt(x[get_global_id(0)]) * 3;
    }";
    let ops = hot_vector_ops(&lower_for(AVX2, source, LINE, [64, 1, 1]));
    assert!(!ops.is_empty() && !ops.iter().any(|op| matches!(op, Op::Shuffle(_))), "{ops:?}");
}

#[test]
fn interior_tiles_compare_no_vectors_of_ids() {
    for column in ["clamp(x - 1, 0, w - 1)", "x == 0 ? w - 1 : x - 1", "abs(x - 2)", "(x + 999) % 1000", "x + 1 & 1023"]
    {
        let source = format!(
            "kernel void k(global float *out, global float *in, int w, int h) {{
                int x = get_global_id(0), y = get_global_id(1);
                if (x < w && y < h) out[y * w + x] = in[y * w + ({column})];
            }}"
        );
        let ops = hot_vector_ops(&lower_for(AVX2, &source, [1000, 1000, 1], [8, 8, 1]));
        assert!(!ops.is_empty() && ops.iter().all(|op| matches!(op, Op::Load(_) | Op::Store(_))), "{column}: {ops:?}");
    }
}

#[test]
fn a_window_of_any_radius_has_a_loop_without_masks() {
    let source = "kernel void k(global float *y, global float *x, int n, int r) {
        int i = get_global_id(0);
        float sum = 0;
        for (int j = max(i - r, 0); j <= min(i + r, n - 1); j++) sum += x[j];
        y[i] = sum;
    }";
    let tasks = lower_for(AVX2, source, LINE, [64, 1, 1]);
    let is_plain_load = |inst: &clc_ir::Inst| {
        matches!(inst.op, Op::Load(_)) && inst.ty.is_vector() && tasks.function.as_constant(inst.args[2]) == Some(1)
    };
    assert_eq!(count(&tasks, is_plain_load), tasks.width as usize / 8, "{}", tasks.function);
}
