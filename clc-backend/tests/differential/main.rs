//! Holds every target that this CPU can run to the interpreter, on generated functions in task form.

mod control;
mod expressions;
mod inputs;

use clc_backend::{Code, Options, Target, compile};
use clc_ir::{Function, Op, Scalar, Type, Unary, interpret, verify};
use expressions::{Generator, SCALARS, signatures};
use inputs::Inputs;

/// Set `BROLGA_TEST_SEEDS` to run more.
fn seeds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("BROLGA_TEST_SEEDS").map_or(default, |count| count.parse().unwrap())
}

fn build(function: &Function, target: Target) -> Code {
    verify::tasks(function).unwrap_or_else(|fault| panic!("{fault}\n{function}"));
    compile(function, target, Options::default()).unwrap_or_else(|error| panic!("{target}: {error}\n{function}"))
}

/// The scratch that the interpreter leaves, and the scratch that the code does.
fn outcomes(function: &Function, code: &Code, inputs: &Inputs, bytes: usize) -> [Vec<u32>; 2] {
    let [mut expected, mut actual] = [(); 2].map(|()| inputs.scratch(bytes));
    // SAFETY: generated functions read only `inputs`, and write only the first `bytes` of scratch.
    unsafe {
        interpret::tasks(function, inputs.frame(), expected.as_mut_ptr().cast(), 3..5);
        code.entry()(inputs.frame(), actual.as_mut_ptr().cast(), 3, 5);
    }
    [expected, actual].map(|longs| longs.iter().flat_map(|&long| [long as u32, (long >> 32) as u32]).collect())
}

fn check(generator: Generator, target: Target, inputs: &[Inputs], case: &str) -> Code {
    let (function, bytes) = generator.finish();
    let code = build(&function, target);
    for (round, inputs) in inputs.iter().enumerate() {
        let [expected, actual] = outcomes(&function, &code, inputs, bytes);
        if let Some(word) = (0..expected.len()).find(|&word| expected[word] != actual[word]) {
            let code = compile(&function, target, Options { disassemble: true, ..Options::default() }).unwrap();
            let (listing, expected, actual) = (code.disassembly().unwrap(), expected[word], actual[word]);
            panic!(
                "{function}\n{listing}\n{target}, {case}, inputs {round}: {actual:#x}, not {expected:#x}, at {}",
                4 * word
            );
        }
    }
    code
}

#[test]
fn each_operation_agrees_with_the_interpreter() {
    let inputs: Vec<Inputs> = (0..6).map(Inputs::new).collect();
    for target in Target::available() {
        for (index, signature) in (0..).zip(signatures()) {
            for vector in [false, true] {
                for seed in seeds(if target == Target::Cranelift { 3 } else { 10 }) {
                    let mut generator = Generator::new(target, seed << 16 | index);
                    let value = generator.apply(&signature, vector, 0);
                    generator.output(value);
                    check(generator, target, &inputs, &format!("{signature:?}, seed {seed}"));
                }
            }
        }
    }
}

#[test]
fn narrow_operations_agree_with_the_interpreter() {
    let inputs: Vec<Inputs> = (0..4).map(Inputs::new).collect();
    for target in Target::available() {
        for seed in seeds(400) {
            let mut generator = Generator::new(target, seed);
            let value = generator.narrow(0);
            generator.output(value);
            check(generator, target, &inputs, &format!("seed {seed}"));
        }
    }
}

#[test]
fn small_expressions_agree_with_the_interpreter() {
    let inputs = [Inputs::new(1), Inputs::new(2)];
    for target in Target::available() {
        for seed in seeds(if target == Target::Cranelift { 400 } else { 2500 }) {
            let mut generator = Generator::new(target, seed);
            if seed % 4 == 0 {
                generator.effect(1);
            } else {
                let ty = generator.any_type();
                let value = generator.expression(ty, 1 + (seed % 3) as u32);
                generator.output(value);
            }
            check(generator, target, &inputs, &format!("seed {seed}"));
        }
    }
}

#[test]
fn programs_with_more_values_than_registers_agree_with_the_interpreter() {
    let inputs = [Inputs::new(3), Inputs::new(4)];
    for target in Target::available() {
        let mut spills = 0;
        for seed in seeds(if target == Target::Cranelift { 10 } else { 80 }) {
            let mut generator = Generator::new(target, seed);
            generator.program([2, 6, 20, 70][seed as usize % 4]);
            spills += check(generator, target, &inputs, &format!("seed {seed}")).statistics().spills;
        }
        assert!(spills > 0 || target == Target::Cranelift);
    }
}

#[test]
fn values_too_many_to_track_agree_with_the_interpreter() {
    let inputs = [Inputs::new(6)];
    for target in Target::available().filter(|&target| target != Target::Cranelift) {
        for seed in seeds(6) {
            let mut generator = Generator::new(target, seed);
            generator.crowded_program();
            check(generator, target, &inputs, &format!("seed {seed}"));
        }
    }
}

/// Long blocks are the ones that get reordered.
#[test]
fn long_blocks_agree_with_the_interpreter() {
    let inputs = [Inputs::new(5)];
    for target in Target::available().filter(|&target| target != Target::Cranelift) {
        for seed in seeds(24) {
            let mut generator = Generator::new(target, seed);
            generator.long_block(40 + 30 * (seed as usize % 8));
            check(generator, target, &inputs, &format!("seed {seed}"));
        }
    }
}

#[test]
fn reciprocal_roots_are_within_two_ulp() {
    for target in Target::available() {
        for (scalar, vector) in
            SCALARS.into_iter().filter(|scalar| scalar.is_float()).flat_map(|s| [(s, false), (s, true)])
        {
            let mut generator = Generator::new(target, 0);
            let ty = Type::new(scalar, if vector { target.vector_unit().lanes } else { 1 });
            for _ in 0..16 {
                let operand = generator.input(ty);
                let root = generator.out.inst(Op::Unary(Unary::Rsqrt), ty, &[operand]);
                generator.output(root);
            }
            let (function, bytes) = generator.finish();
            let code = build(&function, target);
            for seed in 0..20 {
                let [expected, actual] = outcomes(&function, &code, &Inputs::new(seed), bytes);
                let size = if scalar == Scalar::F32 { 1 } else { 2 };
                for (expected, actual) in expected.chunks(size).zip(actual.chunks(size)) {
                    let is_special = expected[size - 1] << 1 == 0 || !expected[size - 1] & 0x7f80_0000 == 0;
                    let bits =
                        |words: &[u32]| words.iter().rev().fold(0u64, |bits, &word| bits << 32 | u64::from(word));
                    let is_near = bits(expected).abs_diff(bits(actual)) <= 2;
                    assert!(
                        if is_special { expected == actual } else { is_near },
                        "{target}: {actual:x?}, not {expected:x?}"
                    );
                }
            }
        }
    }
}
