//! Separate compilation.

use clc_frontend::{LinkOptions, Output};
use clc_ir::Module;

use crate::{compile_for, run};

fn object(source: &str) -> Module {
    let compilation = compile_for(Output::Object, source, "");
    compilation.module.unwrap_or_else(|| panic!("{}", compilation.log))
}

fn link(modules: &[&Module], options: &str) -> Result<Module, String> {
    let linked =
        clc_jit::on_large_stack(|| clc_frontend::link(modules, &LinkOptions::parse(options).unwrap())).unwrap()?;
    clc_ir::verify::module(&linked).unwrap();
    Ok(linked)
}

#[test]
fn objects_and_libraries_find_each_other() {
    let shared =
        "inline int twice(int x) { return 2 * x; } extern constant int table[]; int look_up(int), offset(void);";
    let main = object(&format!(
        "{shared} static int own(void) {{ return 1; }} int offset(void) {{ return own(); }}
         kernel void k() {{ printf(\"%d %d\", look_up(0), twice(table[0])); }}"
    ));
    let code = object(&format!(
        "{shared} static int own(void) {{ return 100; }} int look_up(int i) {{ return twice(table[i + offset()]) + own(); }}"
    ));
    let data = object("constant int table[] = { 3, 4 };");
    let library = link(&[&code, &data], "-create-library").unwrap();
    assert_eq!(run(link(&[&main, &library], "").unwrap(), &[]), "108 6");
}

#[test]
fn link_options_reach_the_kernels() {
    let linked = link(&[&object("kernel void k() {}")], "-cl-finite-math-only").unwrap();
    assert!(linked.kernels[0].math.finite);
}

#[test]
fn faults_between_modules_are_named() {
    let caller = object("int f(int); int g(int x) { return f(x); } kernel void k() { g(1); }");
    for (other, wanted) in [
        ("", "'f' is called but never defined"),
        ("int f(float x) { return 1; }", "'f' is declared with one type and defined with another"),
        ("int f(int x) { return 1; } int g(int x) { return 1; }", "'g' is defined more than once"),
        ("int f(int x) { return 1; } kernel void k() {}", "'k' is defined more than once"),
        ("int g(int); int f(int x) { return g(x); }", "recursively"),
    ] {
        let log = link(&[&caller, &object(other)], "").unwrap_err();
        assert!(log.contains(wanted) && log.lines().count() == 1, "{log}");
    }
}
