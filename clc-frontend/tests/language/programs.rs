//! Each program defines `test`, whose `CHECK`s must hold. `zero` is a 0 that the compiler cannot see.

use clc_jit::Arg;

use crate::{module, run};

const HARNESS: &str = r#"
#define CHECK(...) ((__VA_ARGS__) ? (void)0 : (void)printf("line %d: %s\n", __LINE__, #__VA_ARGS__))
#define SAME(a, ...) CHECK(all((a) == (__VA_ARGS__)))
void test(int zero);
kernel void start(int zero) { test(zero); printf("done"); }
#line 1
"#;

macro_rules! programs {
    ($($name:ident $options:literal,)*) => {
        $(#[test]
        fn $name() {
            let source = with_harness(include_str!(concat!("programs/", stringify!($name), ".cl")));
            let output = run(module(&source, $options), &[Arg::Bytes(&[0; 4])]);
            assert!(output == "done", "{output}");
        })*

        pub const SOURCES: &[(&str, &str)] = &[$((include_str!(concat!("programs/", stringify!($name), ".cl")), $options),)*];
    };
}

programs! {
    aggregates "-Werror",
    control "-Werror",
    extensions "-Werror",
    numbers "-Werror",
    overloads "-Werror",
    spaces "-Werror -cl-std=CL3.0",
    vectors "-Werror",
}

pub fn with_harness(source: &str) -> String {
    [HARNESS, source].concat()
}
