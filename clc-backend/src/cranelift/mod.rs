//! The portable code generator: legal form at 128 bits, translated for Cranelift.
//!
//! Cranelift's own optimiser is off. The function has been optimised already, and that pass would
//! merge volatile loads.

mod memory;
mod narrow;
mod scalars;
mod translate;
mod vectors;

use std::sync::LazyLock;

use clc_ir::{Binary, Convert, Function, Legal, Op, Scalar, Unary, Value};
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::{self, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};

use crate::debugger::{Description, Frame};
use crate::layout::Layout;
use crate::legalise::{Form, Isa, legalise};
use crate::schedule::schedule;
use crate::{Assembled, Error, Options, Result, Statistics, Target};

const LANES: u8 = 4;
const X86: bool = cfg!(target_arch = "x86_64");

pub(crate) fn compile(function: &Function, options: Options) -> Result<Assembled> {
    static HOST: LazyLock<std::result::Result<OwnedTargetIsa, String>> =
        LazyLock::new(|| configure(cranelift_native::builder()?));
    compile_for(function, options, HOST.as_deref().map_err(|reason| Error::Unsupported(reason.clone()))?)
}

fn configure(cpu: isa::Builder) -> std::result::Result<OwnedTargetIsa, String> {
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "none"),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("preserve_frame_pointers", "true"),
        ("unwind_info", "false"),
    ] {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    cpu.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
}

fn compile_for(function: &Function, options: Options, cpu: &dyn TargetIsa) -> Result<Assembled> {
    let unit = Target::Cranelift.vector_unit();
    let mut legal = legalise(function, Isa { unit, table_registers: 1, has_slow_masked_stores: false, has }, 0);
    let layout = Layout::new(&legal);
    schedule(&mut legal, &layout, unit);
    let mut context = Context::for_function(translate::function(&legal, cpu, options.debug));
    context.set_disasm(options.disassemble);
    let code = context.compile(cpu, &mut ControlPlane::default());
    let code = code.map_err(|error| Error::Unsupported(format!("{:?}", error.inner)))?;
    if !code.buffer.relocs().is_empty() {
        return Err(Error::Unsupported("this CPU has no SSSE3".into()));
    }
    let stack_bytes = code.buffer.frame_layout().map_or(0, |frame| frame.frame_to_fp_offset as usize);
    let description = options.debug.then(|| {
        let ranges = code.buffer.get_srclocs_sorted().iter().map(|range| (range.start as usize, range.loc.as_abs()));
        let ranges = ranges.filter(|(_, value)| !value.is_default());
        let lines = ranges.map(|(start, value)| (start, legal[Value::from_u32(value.bits())].location));
        Description { lines: lines.filter(|(_, at)| at.line != 0).collect(), frame: Frame::Linked }
    });
    Ok(Assembled {
        bytes: code.code_buffer().to_vec(),
        statistics: Statistics { stack_bytes, ..Statistics::default() },
        disassembly: code.vcode.clone(),
        description,
    })
}

fn has(form: Form) -> bool {
    use {Binary::*, Convert::*, Scalar::*};
    match form.op {
        Op::Atomic(clc_ir::Atomic::FAdd, _) => false,
        Op::Unary(Unary::Rsqrt | Unary::Exponent | Unary::Significand) | Op::Binary(FScale) => false,
        Op::Convert(HalfToFloat | FloatToHalf) | Op::Legal(Legal::Binade | Legal::PermutePair) => false,
        _ if !form.ty.is_vector() => true,
        Op::Load(_) | Op::Store(_) => !form.masked && !form.operand.is_vector(),
        Op::Unary(Unary::Clz | Unary::Ctz | Unary::Popcount) => false,
        Op::Binary(Shl | LShr | AShr) => form.by_splat,
        Op::Binary(SMin | SMax | UMin | UMax) => form.ty.scalar == I32,
        Op::Binary(RotateLeft) => form.by_constant,
        Op::Binary(SMulHigh | UMulHigh | SDiv | UDiv | SRem | URem) => false,
        Op::Convert(op) => match (op, form.operand.scalar, form.ty.scalar) {
            (ZExt, Bool, _) | (SToFloat | UToFloat, I64, F32) | (FloatToS | FloatToU, F32, I64) => false,
            (FloatToU, F64, I32) => false,
            (FloatToU, ..) | (FloatToS, F64, I64) => !X86,
            _ => true,
        },
        _ => true,
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_without_fma_or_rounding_gets_exact_results() {
        let function = "function \"f\" {
            entry(frame: i64, out: i64, first: i64, end: i64):
                a: f32x4 = load global frame, 0:i64, true:boolx4
                fused: f32x4 = fma a, a, -1.0:f32x4
                store global out, 0:i64, true:boolx4, fused
                rounded: f32x4 = rint a
                store global offset 16 out, 0:i64, true:boolx4, rounded
                return
            }";
        let mut cpu = cranelift_native::builder_with_options(false).unwrap();
        cpu.enable("has_ssse3").unwrap();
        let assembled = compile_for(&function.parse().unwrap(), Options::default(), &*configure(cpu).unwrap());
        let code = crate::Code::new(assembled.unwrap()).unwrap();
        let (input, mut output) = ([1.0 + f32::EPSILON * 2048.0, 2.5, -3.5, 0.0], [0f32; 8]);
        // SAFETY: the function reads four floats and writes eight.
        unsafe { code.entry()(input.as_ptr().cast(), output.as_mut_ptr().cast(), 0, 1) };
        assert_eq!(output, [2f32.powi(-11) + 2f32.powi(-24), 5.25, 11.25, -1.0, 1.0, 2.0, -4.0, 0.0]);
    }
}
