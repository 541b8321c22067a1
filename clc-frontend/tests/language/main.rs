//! The language from source to result: what programs compute, what is refused, and the limits.

mod diagnostics;
mod fuzz;
mod kernels;
mod limits;
mod link;
mod programs;

use clc_frontend::{Compilation, Input, Options, Output};
use clc_ir::Module;
use clc_jit::{Arg, Compiled, Engine, Program, Range};

const FEATURES: &[&str] =
    &["cl_khr_fp16", "cl_khr_fp64", "__opencl_c_generic_address_space", "__opencl_c_program_scope_global_variables"];

fn compile_for(output: Output, source: &str, options: &str) -> Compilation {
    let options = Options::parse(options).unwrap();
    let input = Input { source: source.as_bytes(), headers: &[], options: &options, features: FEATURES };
    let compilation = clc_jit::on_large_stack(|| clc_frontend::compile(input, output));
    let compilation = compilation.unwrap_or_else(|error| panic!("{error}\n{source}"));
    match &compilation.module {
        Some(module) => clc_ir::verify::module(module).unwrap_or_else(|fault| panic!("{fault}\n{source}")),
        None => assert!(compilation.log.contains("error: "), "a failure gave no reason:\n{source}"),
    }
    compilation
}

fn compile(source: &str, options: &str) -> Compilation {
    compile_for(Output::Executable, source, options)
}

fn module(source: &str, options: &str) -> Module {
    let Compilation { module, log, .. } = compile(source, options);
    module.unwrap_or_else(|| panic!("{log}"))
}

/// Interprets one work-item of the first kernel, and gives what it prints.
fn run(module: Module, args: &[Arg<'_>]) -> String {
    let program = Program::new(Compiled::for_engine(module, Engine::Interpreter).unwrap()).unwrap();
    let range = Range { work_dim: 1, offset: [0; 3], global: [1; 3], local: [1; 3] };
    let job = program.kernel(0).prepare(&range, args).unwrap();
    // SAFETY: no test passes an address.
    unsafe { job.run(0..job.tasks()) }.unwrap();
    String::from_utf8(job.take_output()).unwrap()
}
