//! Within a limit a program compiles; past it the log names the limit. Neither overflows the stack.

use clc_frontend::{Input, Options, Output, SHALLOW_STACK, compile_shallow};

use crate::compile;

fn in_kernel(body: String) -> String {
    format!("int f(int x) {{ return x; }} kernel void k(global int *p, int x) {{ {body} }}")
}

fn check(within: usize, past: usize, make: impl Fn(usize) -> String) {
    let accepted = compile(&in_kernel(make(within)), "");
    assert!(accepted.module.is_some(), "{}: {}", make(2), accepted.log);
    let log = compile(&in_kernel(make(past)), "").log;
    assert!(log.contains("which is the limit") && log.matches("error: ").count() == 1, "{}: {log}", make(2));
}

#[test]
fn nesting() {
    for (open, close) in [
        ("(", ")"),
        ("- ", ""),
        ("(int)", ""),
        ("f(", ")"),
        ("p[", "]"),
        ("x = ", ""),
        ("x ? ", " : 0"),
        ("sizeof ", ""),
        ("x || x && x | x ^ x & x == x < x << x + x * (", ")"),
    ] {
        check(1000, 5000, |depth| format!("*p = {}x{};", open.repeat(depth), close.repeat(depth)));
    }
    for (open, close) in [("{", "}"), ("if (x) ", ""), ("for (;x;) ", ""), ("switch (x) case 1: ", ""), ("({", "});")] {
        check(500, 5000, |depth| format!("{}x++;{}", open.repeat(depth), close.repeat(depth)));
    }
    check(1000, 5000, |depth| format!("int {}y{};", "(".repeat(depth), ")".repeat(depth)));
    check(1000, 5000, |depth| format!("int y = {}1{};", "{".repeat(depth), "}".repeat(depth)));
}

#[test]
fn long_chains_of_operators() {
    for link in [" + x", ", x", " && *p", " ? 1 : *p"] {
        check(if link.len() > 4 { 5000 } else { 19_000 }, 30_000, |length| format!("*p = (x{});", link.repeat(length)));
    }
}

#[test]
fn a_shallow_compilation_gives_up_before_it_needs_a_quarter_of_its_stack() {
    for (open, close, lengths) in [("p[", "]", [60, 2000]), ("", " + *p", [600, 19_000]), ("", " ? 1 : *p", [60, 5000])]
    {
        let outcomes = lengths.map(|length| {
            let source = in_kernel(format!("*p = {}x{};", open.repeat(length), close.repeat(length)));
            let input = Input { source: source.as_bytes(), headers: &[], options: &Options::default(), features: &[] };
            clc_jit::on_stack(SHALLOW_STACK / 4, || compile_shallow(input, Output::Executable))
                .unwrap()
                .map(|done| done.log)
        });
        assert_eq!(outcomes, [Some(String::new()), None], "{open}{close}");
    }
}

#[test]
fn long_chains_of_statements_have_no_limit() {
    let arms: String = (0..5000).map(|at| format!("if (x == {at}) *p = {at}; else ")).collect();
    let cases: String = (0..5000).map(|at| format!("case {at}: ")).collect();
    assert!(compile(&in_kernel(format!("{arms}; switch (x) {cases} *p = 0;")), "").module.is_some());
}

#[test]
fn errors_that_repeat_without_end_stop_the_build() {
    let log = compile(&in_kernel("if (missing; ".repeat(20_000)), "").log;
    assert!(log.contains("stopped after"), "{log}");
}

#[test]
fn types() {
    check(256, 257, |depth| format!("int y{};", "[1]".repeat(depth)));
    check(200, 300, |depth| format!("{} int x; {}", "struct { ".repeat(depth), "} y; ".repeat(depth)));
    check(1 << 38, (1 << 38) + 1, |length| format!("int y[{length}];"));
    check(1 << 10, 1 << 30, |index| format!("constant char y[] = {{ [{index}] = 1 }};"));
    check(1 << 10, 1 << 30, |index| format!("int y[] = {{ [0 ... {index}] = 1 }};"));
}
