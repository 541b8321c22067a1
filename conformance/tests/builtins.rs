//! Runs the self-checking kernels in `checks/`, from source and from the SPIR-V that clang makes of them.

use std::path::Path;
use std::process::Command;
use std::ptr::null_mut;

use cl_api::client::{Buffer, Program, Queue, Result, create, raw};
use cl_api::*;

const HEADER: &str = include_str!("checks/check.h");
const SOURCES: [(&str, &str); 3] = [
    ("numbers.cl", include_str!("checks/numbers.cl")),
    ("groups.cl", include_str!("checks/groups.cl")),
    ("language.cl", include_str!("checks/language.cl")),
];
const GROUP: usize = 40;

fn queue() -> Queue {
    brolga_conformance::use_brolga();
    Queue::on_first_device().unwrap()
}

fn with_header(source: &str) -> String {
    format!("{HEADER}\n#line 1\n{source}")
}

/// The line of a failed check in each kernel that has one.
fn failures(queue: &Queue, program: &Program, options: &str) -> Result<Vec<(String, i32)>> {
    let context = queue.context()?;
    program.build(queue.device()?, options)?;
    let mut failures = Vec::new();
    for name in program.info(CL_PROGRAM_KERNEL_NAMES)?.text().split(';') {
        let mut kernel = program.kernel(name)?;
        let group =
            kernel.group_info(queue.device()?, CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?.values::<usize>()[0].max(GROUP);
        let (failed, zeros) = (Buffer::from_slice(&context, &[0])?, Buffer::from_slice(&context, &vec![0; 2 * group])?);
        kernel.set_buffer(0, &failed)?;
        kernel.set_buffer(1, &zeros)?;
        // SAFETY: the kernels stay within one word of `failed`, and one of `zeros` for each work-item.
        unsafe { queue.launch(&kernel, &[2 * group], &[group], &[]) }?;
        failures.extend(
            queue.read_all::<i32>(&failed)?.into_iter().filter(|&line| line != 0).map(|line| (name.into(), line)),
        );
    }
    Ok(failures)
}

fn run_tool(folder: &Path, command: &str) {
    let mut words = command.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).current_dir(folder).output();
    let output = output.unwrap_or_else(|error| panic!("{command}: {error}; `make test` installs it"));
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
}

fn to_spirv(source: &str, level: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.cl"), with_header(source)).unwrap();
    run_tool(folder.path(), &format!("clang-15 -c -target spir64 -emit-llvm -cl-std=CL2.0 -w {level} k.cl"));
    run_tool(folder.path(), "llvm-spirv-15 k.bc");
    std::fs::read(folder.path().join("k.spv")).unwrap()
}

fn from_spirv(queue: &Queue, module: &[u8]) -> Result<Program> {
    let context = queue.context()?;
    // SAFETY: the context is live and the length is the slice's; the new program's one reference is ours.
    unsafe {
        let make = |status| raw::clCreateProgramWithIL(context.raw(), module.as_ptr().cast(), module.len(), status);
        Ok(Program::from_raw(create("clCreateProgramWithIL", make)?))
    }
}

#[test]
fn checks_hold_from_source() -> Result<()> {
    let queue = queue();
    for (file, source) in SOURCES {
        let program = Program::from_source(&queue.context()?, with_header(source))?;
        assert_eq!(failures(&queue, &program, "-cl-std=CL3.0")?, [], "{file}");
    }
    Ok(())
}

#[test]
fn checks_hold_from_spirv() -> Result<()> {
    let queue = queue();
    for (file, source) in SOURCES {
        for level in ["-O0", "-O2"] {
            assert_eq!(failures(&queue, &from_spirv(&queue, &to_spirv(source, level))?, "")?, [], "{file} {level}");
        }
    }
    Ok(())
}

#[test]
fn a_specialisation_constant_replaces_its_default() -> Result<()> {
    let queue = queue();
    let source = "int __attribute__((overloadable)) __spirv_SpecConstant(int, int);
        TEST(set) { CHECK(__spirv_SpecConstant(7, 1) == -5); }";
    let program = from_spirv(&queue, &to_spirv(source, "-O0"))?;
    assert_eq!(failures(&queue, &program, "")?, [("set".into(), 2)]);
    // SAFETY: the program is live, and no size is more than the value's.
    let set = |id, size| unsafe {
        raw::clSetProgramSpecializationConstant(program.raw(), id, size, (&-5i32 as *const i32).cast())
    };
    assert_eq!([set(8, 4), set(7, 2), set(7, 4)], [CL_INVALID_SPEC_ID, CL_INVALID_VALUE, CL_SUCCESS]);
    assert_eq!(failures(&queue, &program, "")?, []);
    Ok(())
}

#[test]
fn damaged_spirv_is_refused_or_built() -> Result<()> {
    let queue = queue();
    let module = to_spirv(SOURCES[2].1, "-O2");
    let mut refused = 0;
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut damaged = module.clone();
        let at = random.usize(..damaged.len() / 4) * 4;
        damaged[at] = if random.bool() { random.u8(..) } else { damaged[at].wrapping_sub(1) };
        match from_spirv(&queue, &damaged).and_then(|program| program.build(queue.device()?, "")) {
            Ok(()) => {}
            Err(error) => {
                assert!(matches!(error.code, CL_INVALID_VALUE | CL_BUILD_PROGRAM_FAILURE), "seed {seed}: {error}");
                assert!(!error.to_string().contains("internal"), "seed {seed}: {error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 50);
    Ok(())
}

#[test]
fn a_pipe_keeps_order_and_refuses_what_does_not_fit() -> Result<()> {
    let queue = queue();
    let context = queue.context()?;
    let source = "kernel void put(write_only pipe int p, global int *out) {
            for (int i = 0; i < 4; i++) out[i] = write_pipe(p, &i);
        }
        kernel void take(read_only pipe int p, global int *out) {
            for (int i = 0; i < 4; i++) read_pipe(p, &out[i]);
        }";
    let program = Program::from_source(&context, source)?;
    program.build(queue.device()?, "-cl-std=CL3.0")?;
    // SAFETY: the context is live; the new pipe's one reference is ours.
    let pipe = unsafe {
        Buffer::from_raw(create("clCreatePipe", |status| {
            raw::clCreatePipe(context.raw(), 0, 4, 3, null_mut(), status)
        })?)
    };
    let out = Buffer::from_slice(&context, &[9; 4])?;
    for (name, expected) in [("put", [0, 0, 0, -1]), ("take", [0, 1, 2, -1])].repeat(2) {
        let mut kernel = program.kernel(name)?;
        kernel.set_buffer(0, &pipe)?;
        kernel.set_buffer(1, &out)?;
        // SAFETY: the kernels write four words.
        unsafe { queue.launch(&kernel, &[1], &[1], &[]) }?;
        assert_eq!(queue.read_all::<i32>(&out)?, expected);
    }
    Ok(())
}
