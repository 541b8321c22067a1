//! Plants each kind of fault, beside right code that resembles it, and compares the reports.
//!
//! A line of a kernel that ends in `// rule` must be reported for that rule, and no other line may be.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use clc_frontend::{Input, Options, Output};
use clc_jit::check::{Fault, Permission, Watch, poison};
use clc_jit::{Arg, Compiled, Engine, Program, Range, Target};

const ITEMS: usize = 64;
const GROUP: u64 = 32;

/// `in` holds `0..64` and is read-only. `out` holds zeros, and `fresh` has never been written. `n` is 64.
const START: &str = "kernel void k(global int *out, global int *in, global int *fresh, local int *shared, int n) { \
                     int i = get_global_id(0), l = get_local_id(0);";

/// Gives `out` with a guard after it. Any functions go before a blank line.
fn launch(body: &str, engine: Engine, watch: &Watch) -> Vec<u32> {
    let (functions, body) =
        body.split_once("\n\n").map_or((String::new(), body), |(first, rest)| (format!("{first}\n\n"), rest));
    let source = format!("{functions}{START}{body}\n}}");
    let options = Options::parse("-g -cl-std=CL2.0").unwrap();
    let input = Input { source: source.as_bytes(), headers: &[], options: &options, features: &[] };
    let compilation = clc_jit::on_large_stack(|| clc_frontend::compile(input, Output::Executable)).unwrap();
    let module = compilation.module.unwrap_or_else(|| panic!("{}", compilation.log));
    let kernel = Program::new(Compiled::watched(module, engine, watch).unwrap()).unwrap().kernel(0);

    let (mut out, mut given, mut fresh) = (vec![0; 2 * ITEMS], Vec::from_iter(0..ITEMS as u32), vec![0; 4 * ITEMS]);
    poison(&mut fresh);
    let buffer = |address: *mut u8| Arg::Memory { address: address as u64, size: Some(4 * ITEMS as u64) };
    let (shared, count) = (Arg::Local(4 * GROUP), (ITEMS as u32).to_le_bytes());
    let args = [
        buffer(out.as_mut_ptr().cast()),
        buffer(given.as_mut_ptr().cast()),
        buffer(fresh.as_mut_ptr()),
        shared,
        Arg::Bytes(&count),
    ];
    let range = Range { work_dim: 1, offset: [0; 3], global: [ITEMS as u64, 1, 1], local: [GROUP, 1, 1] };
    let mut job = kernel.prepare(&range, &args).unwrap();
    job.set_permission(1, Permission::ReadOnly);
    // SAFETY: the buffers outlive the job, and faulty accesses are not performed under checks.
    unsafe { job.run(0..job.tasks()) }.unwrap();
    assert!(given.into_iter().eq(0..ITEMS as u32) && out[ITEMS..] == [0; ITEMS], "memory was damaged by {body}");
    out
}

fn faults(body: &str, engine: Engine) -> (Vec<Fault>, Vec<u32>) {
    let found = Arc::new(Mutex::new(Vec::new()));
    let sink = found.clone();
    let watch = Watch { faults: Some(Arc::new(move |fault| sink.lock().unwrap().push(fault.clone()))), coverage: None };
    let out = launch(body, engine, &watch);
    (std::mem::take(&mut found.lock().unwrap()), out)
}

fn check(bodies: &[&str]) {
    for body in bodies {
        let marked = body.lines().zip(1..).filter_map(|(line, number)| Some((number, line.split_once("// ")?.1)));
        let expected: BTreeSet<(u32, &str)> = marked.collect();
        for engine in [Engine::Interpreter, Engine::Native(Target::best())] {
            let (faults, out) = faults(body, engine);
            let found: BTreeSet<_> = faults.iter().map(|fault| (fault.error.line, fault.rule.name())).collect();
            assert_eq!(found, expected, "{engine:?}:\n{body}\n{faults:#?}");
            if expected.is_empty() {
                assert_eq!(out, launch(body, engine, &Watch::default()), "{body}");
            }
        }
    }
}

#[test]
fn bounds() {
    check(&[
        "if (i + 1 < n) out[i + 1] = in[i + 1];",
        "out[i + 1] = 7; // out-of-bounds",
        "out[i] = in[i - 1]; // out-of-bounds",
        "out[i + (1L << 30)] = 7; // out-of-bounds",
        "out[i] = vload4(0, in + i).x; // out-of-bounds",
        "shared[i] = 1; // out-of-bounds",
        "local int a[32], b[32];\n b[l] = 0;\n a[l + 1] = 1; // out-of-bounds",
        "int a[4] = {1, 2, 3, 4};\n out[i] = a[i & 3];",
        "int a[4] = {1, 2, 3, 4};\n a[i % 5] = 0; // out-of-bounds\n out[i] = a[0];",
        "constant int table[3] = {1, 2, 3};\n\n out[i] = table[i & 3]; // out-of-bounds",
        "void clear(global int *p) { *p = 0; } // out-of-bounds\n\n clear(out + i + 1);",
        "int sum = 0;\n for (global int *p = in; p <= in + n; p++)\n sum += *p; // out-of-bounds\n out[i] = sum;",
        "global int *p = i & 1 ? out : fresh;\n p[i] = 1;",
        "global int *p = i & 1 ? out : fresh;\n p[i + (1L << 40)] = 1; // out-of-bounds",
        "global int *p = i ? out : 0;\n p[i] = 1; // out-of-bounds",
        "atomic_inc(out + n); // out-of-bounds",
    ]);
}

#[test]
fn alignment_permission_and_division() {
    check(&[
        "out[i] = vload2(0, in + i % 7).y;",
        "out[i] = ((global int2 *)(in + i % 7))->y + (*(global int2 *)(in + 1)).x; // misaligned",
        "out[i] = *(global int *)((global char *)in + i); // misaligned",
        "in[i] = 99; // read-only",
        "out[i] = in[i] ? n / in[i] : 0;",
        "out[i] = n % in[i]; // division-by-zero",
    ]);
}

#[test]
fn races() {
    check(&[
        "shared[l] = i;\n barrier(CLK_LOCAL_MEM_FENCE);\n out[i] = shared[31 - l];",
        "shared[l] = 0;\n barrier(CLK_LOCAL_MEM_FENCE);\n if (l == 0) shared[20] = 1;\n if (l == 20) out[i] = shared[l]; // data-race",
        "shared[l] = i;\n barrier(CLK_LOCAL_MEM_FENCE);\n int x = shared[0];\n if (l == 31) shared[0] = x + 1; // data-race",
        "out[0] = i; // data-race",
        "out[0] = 1;",
        "for (int t = 0; t < n; t += 32) {\n if (l == 0) shared[0] = t; barrier(CLK_LOCAL_MEM_FENCE); out[i] += shared[0]; // data-race\n }",
        "out[i] += 1; out[i] *= 2;",
        "((global char *)out)[i] = i;",
        "if (l == 0) out[0] += 1; // data-race",
        "out[i] = 1;\n barrier(CLK_GLOBAL_MEM_FENCE);\n fresh[i] = out[i ^ 1];",
        "if (i < 32) out[i] = 1;\n barrier(CLK_GLOBAL_MEM_FENCE);\n if (i >= 32) fresh[i] = out[l]; // data-race",
        "atomic_add(out, i);",
        "if (i < 32) atomic_add(out, i);\n else if (i == 40) out[0] = 0; // data-race",
        "int old;\n do old = *(volatile global int *)out; while (atomic_cmpxchg(out, old, old + i) != old);",
        "local int a[32];\n local int *from = a, *to = shared;\n a[l] = l;\n for (int step = 1; step < n / 2; step *= 2) {
             barrier(CLK_LOCAL_MEM_FENCE);\n to[l] = from[l] + (l >= step ? from[l - step] : 0);
             local int *swap = from; from = to; to = swap;\n }\n out[i] = from[l];",
    ]);
}

#[test]
fn barriers() {
    check(&[
        "if (get_group_id(0)) barrier(CLK_LOCAL_MEM_FENCE);",
        "if (l < 5) barrier(CLK_LOCAL_MEM_FENCE); // divergent-barrier",
        "if (i > 60) return;\n barrier(CLK_LOCAL_MEM_FENCE); // divergent-barrier",
        "for (int j = 0; j <= l % 3; j++)\n barrier(CLK_LOCAL_MEM_FENCE); // divergent-barrier",
        "if (l) barrier(CLK_LOCAL_MEM_FENCE); else barrier(CLK_GLOBAL_MEM_FENCE); // divergent-barrier",
    ]);
}

#[test]
fn uninitialised_values() {
    check(&[
        "out[i] = shared[l]; // uninitialised",
        "if (l < 31) shared[l] = 1;\n barrier(CLK_LOCAL_MEM_FENCE);\n int x = shared[l];\n out[i] = l < 31 ? x : 0;",
        "if (get_group_id(0) == 0) shared[l] = 1;\n if (shared[l] > 0) // uninitialised\n out[i] = 1;",
        "int a[4];\n a[0] = a[1] = a[2] = 1;\n out[i] = a[i % 3];",
        "int a[4];\n a[0] = a[1] = a[2] = 1;\n int x = a[i & 3] + 1;\n out[i] = x; // uninitialised",
        "int a[4], b[4];\n a[i & 1] = 0;\n b[i & 3] = a[2];\n out[i] = in[b[i & 3] & 7]; // uninitialised",
        "out[i] = fresh[i] + 1; // uninitialised",
        "fresh[i] = 3;\n out[i] = fresh[i] + 1;",
        "out[i] = fresh[i];",
        "if (l < 31) shared[l] = 1;\n barrier(CLK_LOCAL_MEM_FENCE);\n out[i] = shared[l]; // uninitialised",
        "shared[l] = 0xd3d3d3d3;\n barrier(CLK_LOCAL_MEM_FENCE);\n out[i] = shared[l];",
        "out[i] = ((local char *)shared)[l]; // uninitialised",
        "int a[2];\n shared[l] = a[i & 1];\n barrier(CLK_LOCAL_MEM_FENCE);\n out[i] = shared[0]; // uninitialised",
        "typedef struct { char c; int x; } S;\n\n S s;\n s.c = 1;\n s.x = i;\n if (i < 32) ((global S *)out)[i] = s;",
    ]);
}

#[test]
fn a_report_names_everything_needed_to_find_the_fault() {
    let (faults, _) = faults("\n if (i == 3) out[9] = 1;\n if (i == 40) out[9] = 2;\n in[n] = 0;", Engine::Interpreter);
    let text: Vec<String> = faults.iter().map(Fault::to_string).collect();
    let [overrun, race] = text.as_slice() else { panic!("{text:#?}") };
    assert!(
        overrun.contains("error: write of 4 bytes at index 64 of global 'in' is out of bounds: it holds 64"),
        "{overrun}"
    );
    for part in [":3:", "| if (i == 40) out[9] = 2;", "kernel 'k', work-item (40)", ":2:", "work-item (3), in another"]
    {
        assert!(race.contains(part), "{part} in {race}");
    }
}

#[test]
fn coverage_lists_the_lines_that_ran_and_saves_their_source() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("kernels.info");
    let body = "\n int x = i;\n if (i > n)\n x *= 3;\n if (i == 5)\n x += 4;\n out[i] = x;";
    let out = launch(body, Engine::Native(Target::best()), &Watch { faults: None, coverage: Some(file.clone()) });
    assert_eq!(out[4..7], [4, 9, 6]);
    let text = std::fs::read_to_string(file).unwrap();
    assert!(text.contains("DA:4,0\n") && !text.contains("DA:4,1\n") && text.contains("DA:6,1\n"), "{text}");
    let source = std::fs::read_to_string(text.lines().next().unwrap().strip_prefix("SF:").unwrap()).unwrap();
    assert_eq!(source.lines().nth(3), Some(" x *= 3;"));
}
