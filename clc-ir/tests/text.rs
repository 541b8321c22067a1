//! The text form and the verifier.

use clc_ir::{Function, Module, verify};

const MODULE: &str = r#"
file "a \"b\"\xc3\xa9.cl"
global0 = external constant "table" size 16 align 8 bytes "\x01\x00\\" at 8 global0
global1 = internal local "tile" size 64 align 4
fn0 = function "twice" -> (f32) {
block0(x: f32):
    y: f32 = fmul x, 2.0:f32 @0:3:7 ; a comment
    return y
}
fn1 = imported "other" (i32, f64) -> ()
fn2 = external function "main" {
    slot0 = "array" size 40 align 4
start:
    out: i64 = arg 0
    id: i64 = global_id 0
    array: i64 = address slot0
    jump head(0:i32)
head(n: i32) nounroll:
    byte: i32 = load private s8 offset -4 volatile array, 0:i64, true
    next: i32 = add n, byte
    more: bool = slt next, 0x7fffffff:i32
    branch more, head(next), done
done cold:
    barrier
    c = call fn0 1e-30:f32
    r: f32 = result 0 c
    old: i32 = atomic compare_exchange global out, n, -1:i32
    store global scale 4 align 4 out, id, true, r
    return
}
kernel "main" fn2 local_size [4, 1, 1] uniform_groups finite {
    "out" "float*" buffer global restrict
    "picture" "image2d_t" image2d read_only
}
"#;

const TASKS: &str = r#"
function "tasks" {
block0(frame: i64, scratch: i64, first: i64, end: i64):
    a: f32x4 = load global scale 4 frame, [0, 2, 4, -6]:i32x4, [true, false, true, true]:boolx4
    b: f32x4 = shuffle [0, 5, 2, 7] a, 0x7fc00000:f32x4
    m: boolx4 = flt a, b
    store local scratch, first, m, b
    return
}
"#;

#[test]
fn printed_text_parses_back_to_itself() {
    let module: Module = MODULE.parse().unwrap();
    verify::module(&module).unwrap();
    let printed = module.to_string();
    assert!(printed.contains("load private s8 offset -4 volatile v2, 0:i64, true"), "{printed}");
    assert_eq!(module.files[0].name, "a \"b\"é.cl");
    assert_eq!(module.globals.values().next().unwrap().bytes, b"\x01\0\\");
    assert_eq!(printed.parse::<Module>().unwrap().to_string(), printed);

    let function: Function = TASKS.parse().unwrap();
    verify::tasks(&function).unwrap();
    assert_eq!(function.to_string().parse::<Function>().unwrap().to_string(), function.to_string());
}

#[test]
fn the_verifier_names_each_broken_rule() {
    for (from, to, reason) in [
        ("add n, byte", "add n, id", "wrong number or types"),
        ("add n, byte", "add n, old", "does not dominate"),
        ("add n, byte", "add n, next", "does not dominate"),
        ("head(next)", "head", "do not match"),
        ("head(next)", "start", "goes to the entry"),
        ("return y", "return", "does not return"),
        ("arg 0", "arg 2", "argument that it does not have"),
        ("address slot0", "address slot1", "no such slot"),
        ("global_id 0", "global_id 3", "no such dimension"),
        ("call fn0 1e-30:f32", "call fn0 1e-30:f64", "wrong number or types"),
        ("    barrier", "    call fn2", "is recursive"),
        ("    barrier", "    v: i32x4 = splat n", "no vectors"),
        ("at 8 global0", "at 9 global0", "outside the variable"),
        ("0:i64, true", "0:i64, false", "must be true"),
        ("@0:3:7", "@1:3:7", "in no file"),
    ] {
        let fault = verify::module(&MODULE.replace(from, to).parse().unwrap()).unwrap_err().to_string();
        assert!(fault.contains(reason), "{to}: {fault}");
    }
    for (from, to, reason) in [("2, 7]", "2, 8]", "no such lane"), ("    return", "barrier\nreturn", "of task form")] {
        let fault = verify::tasks(&TASKS.replace(from, to).parse().unwrap()).unwrap_err().to_string();
        assert!(fault.contains(reason), "{to}: {fault}");
    }
}

#[test]
fn damaged_text_is_refused_or_stays_printable() {
    let words: Vec<&str> = MODULE.split_inclusive([' ', '\n', ':', '(', '"']).collect();
    let mut refused = 0;
    for seed in 0..2000 {
        let (mut rng, mut damaged) = (fastrand::Rng::with_seed(seed), words.clone());
        for _ in 0..rng.usize(1..3) {
            damaged[rng.usize(..words.len())] = if rng.bool() { words[rng.usize(..words.len())] } else { "" };
        }
        match damaged.concat().parse::<Module>() {
            Ok(module) if verify::module(&module).is_ok() => {
                verify::module(&module.to_string().parse().unwrap()).unwrap();
            }
            _ => refused += 1,
        }
    }
    assert!((1..2000).contains(&refused));
}
