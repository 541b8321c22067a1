//! Building, linking and binaries.

use crate::support::*;

const ANSWER: &str = "kernel void k(global int *out) { *out = VALUE; }";

pub fn binary(program: &Program) -> Vec<u8> {
    let mut bytes = vec![0u8; program.info(CL_PROGRAM_BINARY_SIZES).unwrap().value().unwrap()];
    ok!(clGetProgramInfo(program.raw(), CL_PROGRAM_BINARIES, 8, host(&[bytes.as_mut_ptr()]), null_mut()));
    bytes
}

pub fn from_binary(gear: &Gear, bytes: &[u8]) -> Result<Program, cl_int> {
    let (device, mut status) = (gear.device.raw(), 1);
    let program = create!(Program: clCreateProgramWithBinary(gear.context.raw(), 1, &device, &bytes.len(), &mut bytes.as_ptr(), &mut status));
    assert_eq!(status, program.as_ref().err().copied().unwrap_or(CL_SUCCESS));
    program
}

fn object(gear: &Gear, source: &str) -> Program {
    let program = Program::from_source(&gear.context, source).unwrap();
    let (header, mut name) =
        (Program::from_source(&gear.context, "int twice(int x);").unwrap(), c"dir/twice.h".as_ptr());
    ok!(clCompileProgram(program.raw(), 0, null(), null(), 1, &header.raw(), &mut name, None, null_mut()));
    program
}

fn link(gear: &Gear, options: &std::ffi::CStr, inputs: &[Program]) -> (Option<Program>, cl_int) {
    let (count, inputs, mut code) = (inputs.len() as u32, inputs.as_ptr().cast(), 1);
    let program = call!(clLinkProgram(
        gear.context.raw(),
        0,
        null(),
        options.as_ptr(),
        count,
        inputs,
        None,
        null_mut(),
        &mut code
    ));
    // SAFETY: a new object comes with a reference.
    ((!program.is_null()).then(|| unsafe { Program::from_raw(program) }), code)
}

#[test]
fn a_failed_build_has_a_log_and_can_be_tried_again() {
    let (gear, listener) = (Gear::new(), Listener::new());
    let program = Program::from_source(&gear.context, ANSWER).unwrap();
    let status = || program.build_info(gear.device, CL_PROGRAM_BUILD_STATUS).unwrap().value::<i32>().unwrap();
    assert_eq!(status(), CL_BUILD_NONE);
    gives!(
        CL_BUILD_PROGRAM_FAILURE,
        clBuildProgram(program.raw(), 0, null(), null(), Listener::CALLBACK, listener.saying("built"))
    );
    assert_eq!((status(), listener.next()), (CL_BUILD_ERROR, ["built"]));
    assert!(program.log(gear.device).unwrap().contains("VALUE"));
    assert_eq!(program.kernel("k").err().unwrap().code, CL_INVALID_PROGRAM_EXECUTABLE);
    assert_eq!(program.build(gear.device, "-frobnicate").unwrap_err().code, CL_INVALID_BUILD_OPTIONS);
    assert!(program.log(gear.device).unwrap().contains("-frobnicate"));
    for value in [1, 2, 1] {
        program.build(gear.device, &format!("-DVALUE={value}")).unwrap();
        assert_eq!(gear.apply(&program, &[0], &[1], &[]), [value]);
    }
    assert_eq!(program.kernel("other").err().unwrap().code, CL_INVALID_KERNEL_NAME);
    let _kernel = program.kernel("k").unwrap();
    assert_eq!(program.build(gear.device, "-DVALUE=3").unwrap_err().code, CL_INVALID_OPERATION);
    assert_eq!(status(), CL_BUILD_SUCCESS);
}

#[test]
fn creation_checks_its_lists() {
    let gear = Gear::new();
    let (context, device) = (gear.context.raw(), gear.device.raw());
    assert_eq!(create!(clCreateProgramWithSource(context, 0, null_mut(), null())), Err(CL_INVALID_VALUE));
    assert_eq!(create!(clCreateProgramWithSource(context, 1, &mut null(), null())), Err(CL_INVALID_VALUE));
    assert_eq!(
        create!(clCreateProgramWithBinary(context, 1, &device, null(), null_mut(), null_mut())),
        Err(CL_INVALID_VALUE)
    );
    assert_eq!(
        create!(clCreateProgramWithBuiltInKernels(context, 1, &device, c"nothing".as_ptr())),
        Err(CL_INVALID_VALUE)
    );
    assert_eq!(create!(clCreateProgramWithBuiltInKernels(context, 1, &context, c"x".as_ptr())), Err(CL_INVALID_DEVICE));
}

#[test]
fn a_binary_round_trips_and_a_damaged_one_is_refused() {
    let gear = Gear::new();
    let bytes = binary(&gear.program(format!("{ANSWER} kernel void spare() {{}}"), "-DVALUE=7"));
    let program = from_binary(&gear, &bytes).unwrap();
    program.build(gear.device, "").unwrap();
    assert_eq!(program.info(CL_PROGRAM_KERNEL_NAMES).unwrap().text(), "k;spare");
    assert_eq!((gear.apply(&program, &[0], &[1], &[]), binary(&program)), (vec![7], bytes.clone()));
    for at in 1..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1;
        assert_eq!([&bytes[..at], &flipped].map(|bad| from_binary(&gear, bad).err()), [Some(CL_INVALID_BINARY); 2]);
    }
}

#[test]
fn objects_and_libraries_link() {
    let gear = Gear::new();
    let main = object(&gear, "#include \"dir/twice.h\"\nkernel void k(global int *x) { *x = twice(*x); }");
    let library = link(&gear, c"-create-library", &[object(&gear, "int twice(int x) { return 2 * x; }")]).0.unwrap();
    let kind = library.build_info(gear.device, CL_PROGRAM_BINARY_TYPE).unwrap().value::<u32>().unwrap();
    assert_eq!(kind, CL_PROGRAM_BINARY_TYPE_LIBRARY);
    let parts = [&main, &library].map(|part| from_binary(&gear, &binary(part)).unwrap());
    let linked = link(&gear, c"", &parts).0.unwrap();
    assert_eq!(gear.apply(&linked, &[21], &[1], &[]), [42]);
}

#[test]
fn a_bad_link_is_refused() {
    let gear = Gear::new();
    let parts = [object(&gear, "int twice(int x); kernel void k(global int *x) { *x = twice(*x); }")];
    let (failed, code) = link(&gear, c"", &parts);
    assert!(code == CL_LINK_PROGRAM_FAILURE && failed.unwrap().log(gear.device).unwrap().contains("twice"));
    assert_eq!(link(&gear, c"-DX", &parts).1, CL_INVALID_LINKER_OPTIONS);
    assert_eq!(link(&gear, c"", &[parts[0].clone(), gear.program(ANSWER, "-DVALUE=1")]).1, CL_INVALID_OPERATION);
    let loaded = from_binary(&gear, &binary(&parts[0])).unwrap();
    gives!(
        CL_INVALID_OPERATION,
        clCompileProgram(loaded.raw(), 0, null(), null(), 0, null(), null_mut(), None, null_mut())
    );
}

#[test]
fn the_built_in_kernels_multiply_and_transpose() {
    let (gear, mut random) = (Gear::new(), fastrand::Rng::with_seed(4));
    let names = c"brolga_sgemm; brolga_transpose".as_ptr();
    let program =
        create!(Program: clCreateProgramWithBuiltInKernels(gear.context.raw(), 1, &gear.device.raw(), names)).unwrap();
    let (m, n, k) = (13, 37, 5);
    let [a, b, c] = [m * k, k * n, m * n].map(|count| (0..count).map(|_| f32::from(random.i8(..))).collect::<Vec<_>>());
    let [in_a, in_b, out, turned] = [&a, &b, &c, &c].map(|matrix| gear.buffer(matrix));
    let mut multiply = program.kernel("brolga_sgemm").unwrap();
    [m, n, k].into_iter().zip(0..).for_each(|(size, index)| multiply.set_value(index, size as i32).unwrap());
    [(3, 2f32), (6, -1.0)].into_iter().for_each(|(index, factor)| multiply.set_value(index, factor).unwrap());
    [(4, &in_a), (5, &in_b), (7, &out)]
        .into_iter()
        .for_each(|(index, buffer)| multiply.set_buffer(index, buffer).unwrap());
    gear.run(&multiply, &[n + 3, m.div_ceil(8)], &[]);
    let mut transpose = program.kernel("brolga_transpose").unwrap();
    [m, n].into_iter().zip(0..).for_each(|(size, index)| transpose.set_value(index, size as i32).unwrap());
    [(2, &out), (3, &turned)].into_iter().for_each(|(index, buffer)| transpose.set_buffer(index, buffer).unwrap());
    gear.run(&transpose, &[m, n], &[]);
    let element = |row: usize, column: usize| {
        2.0 * (0..k).map(|i| a[row * k + i] * b[i * n + column]).sum::<f32>() - c[row * n + column]
    };
    assert_eq!(gear.read::<f32>(&turned), (0..m * n).map(|at| element(at % m, at / m)).collect::<Vec<_>>());
}

#[test]
fn a_binary_of_each_released_format_still_runs() {
    let gear = Gear::new();
    let stored = from_binary(&gear, include_bytes!("../stored/format-1.bin")).unwrap();
    stored.build(gear.device, "").unwrap();
    let fresh = gear.program(include_str!("../stored/format-1.cl"), "");
    let input = [5, 70, 900, 11, 1300, 15, 17_000, 19, 0];
    let [old, new] = [stored, fresh].map(|program| gear.apply(&program, &input, &[8], &[8]));
    assert_eq!(old, new);
    assert_ne!(old, input);
}
