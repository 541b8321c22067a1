use super::*;

const FEATURES: &[&str] = &["cl_khr_fp64", "__opencl_c_images"];

struct Outcome {
    /// The tokens, with a space between each two.
    text: String,
    log: String,
    dependencies: Vec<Dependency>,
}

fn run_with(source: &[u8], options: &str, headers: &[(&str, &[u8])]) -> Outcome {
    let options = Options::parse(options).unwrap();
    let (mut sources, mut diagnostics) = (Sources::default(), Diagnostics::new(options.warnings));
    let input = Input { source, headers, options: &options, features: FEATURES };
    let Preprocessed { mut tokens, dependencies } = preprocess(input, &mut sources, &mut diagnostics);
    assert_eq!(tokens.pop().map(|token| token.kind), Some(TokenKind::End));
    let spell = |token: &Token| match token.kind {
        TokenKind::Pragma(pragma) => format!("{pragma:?}"),
        _ => String::from_utf8_lossy(token.spelling(&sources.symbols)).into_owned(),
    };
    let text = tokens.iter().map(spell).collect::<Vec<_>>().join(" ");
    Outcome { text, log: diagnostics.render(&sources), dependencies }
}

fn run(source: &str) -> Outcome {
    run_with(source.as_bytes(), "", &[])
}

#[track_caller]
fn gives(source: &str, expected: &str) {
    for ending in ["\n", "\r\n", "\r"] {
        let outcome = run(&source.replace('\n', ending));
        assert_eq!((&*outcome.text, &*outcome.log), (expected, ""), "{source:?} with {ending:?}");
    }
}

#[track_caller]
fn fails(source: &str, message: &str) {
    let log = run(source).log;
    assert!(log.contains("error: ") && log.contains(message), "{log}");
}

#[test]
fn tokens_are_the_longest_possible() {
    gives("a+++b>>=1.e+5f-.5 0x1p-2...x..y<:%>", "a ++ + b >>= 1.e+5f - .5 0x1p-2...x..y [ }");
    gives(r#"'\'' "a\"//b\\" /* c */ d // e"#, r#"'\'' "a\"//b\\" d"#);
}

#[test]
fn splices_vanish_wherever_they_fall() {
    gives("ab\\\ncd +\\\n\\  \n= \"x\\\ny\" /\\\n* *\\\n/ z // \\\n hidden\nw", "abcd += \"xy\" z w");
    gives("#def\\\nine F\\\n(x) x \\\n x\nF(1)", "1 1");
}

#[test]
fn files_as_people_save_them() {
    let outcome = run_with(b"\xef\xbb\xbf#define A 1 /* caf\xe9 */\r\nA\0\x0c A\x1a", "", &[]);
    assert_eq!((&*outcome.text, &*outcome.log), ("1 1", ""));
}

#[test]
fn a_macro_is_not_replaced_inside_itself() {
    gives("#define a b a\n#define b a b\na", "a b a");
    gives("#define f(x) x*g\n#define g(x) f(x)\nf(2)(9)", "2 * 9 * g");
    gives("#define id(x) x\n#define z z[0]\nid(id(z))", "z [ 0 ]");
    gives("#define f(x) x\n#define open f(open\nopen)", "open");
    gives("#define f(x) [x]\nf f(f)(1) f\n(2)", "f [ f ] ( 1 ) [ 2 ]");
}

#[test]
fn quoting_and_pasting() {
    gives("#define s(x) #x\n#define x(y) s(y)\n#define N 4\ns( a  +\"b\\n\"N ) x(N) s()", r#""a +\"b\\n\"N" "4" """#);
    gives(
        "#define c(a,b,c) a##b##c\n#define N 4\nc(1,2,3) c(,N,) c(x,,N) c(,,) c(<,<,=) c(a b,c d,e)",
        "123 4 xN <<= a bc de",
    );
    gives("#define h # ## #\n#define s(x) #x\n#define x(y) s(y)\nx(a h b)", "\"a ## b\"");
}

#[test]
fn variadic_macros() {
    gives("#define f(a, ...) a(__VA_ARGS__)\nf(x) f(x,1,(2,3))", "x ( ) x ( 1 , ( 2 , 3 ) )");
    gives("#define f(a, rest...) g(a, ##rest)\nf(1) f(1,2)", "g ( 1 ) g ( 1 , 2 )");
    gives("#define E\n#define f(a, ...) a __VA_OPT__((,) __VA_ARGS__);\nf(1,E) f(1,2)", "1 ; 1 ( , ) 2 ;");
}

#[test]
fn conditions() {
    let true_ones = [
        "-1 < 0 && !(-1 < 0u) && 0xffffffffffffffff > 0",
        "1 + 2 * 3 == 7 && -7 / 2 == -3 && -8 >> 1 == -4 && 1 << 62 > 0",
        "(1 || 1 / 0) && (0 ? 1 % 0 : 1)",
        "defined cl_khr_fp64 && !defined(cl_khr_fp16) && !unknown && true",
        "'a' == 97 && '\\377' < 0 && 010 == 8 && 0b11 == 3",
        "__OPENCL_C_VERSION__ == CL_VERSION_1_2 && __IMAGE_SUPPORT__ && !defined __opencl_c_images",
        "CLK_sRGBA == 0x10c1 && CLK_FLOAT == 0x10de && INT_MIN < 0",
        "!__has_include(<absent.h>) && __has_attribute(packed) && !__has_builtin(x)",
    ];
    for condition in true_ones {
        gives(&format!("#if {condition}\nyes\n#else\nno\n#endif"), "yes");
    }
    gives("#if 0\n#if 1\n#else\n#endif\n#elif 0\n#elif 1\na\n#elif 1/0\n#else\nb\n#endif", "a");
    gives("#if 0\ndon't\n\"/*\"\n/*\n#else\n*/ x # else\n#include <absent>\n /**/ # else\nb\n#endif", "b");
    gives("#define f(x) x\nf(\n#ifdef f\n1\n#else\n2\n#endif\n)", "1");
}

#[test]
fn predefined_macros_can_be_replaced() {
    gives("M_PI_F M_1_PI\n#define M_PI 3\nM_PI\n#undef NULL\nNULL", "3.141592653589793f 0.3183098861837907 3 NULL");
    gives("#line 40 \"a\\\\b\"\n#define L __LINE__\nL __FILE__ __COUNTER__ __COUNTER__", "41 \"a\\\\b\" 0 1");
}

#[test]
fn pragmas() {
    gives(
        "#define N 2\n#pragma unroll (N*2)\n#pragma nounroll\n#pragma unroll\n#pragma x",
        "Unroll(4) Unroll(1) Unroll(0)",
    );
    gives("#define P(x) _Pragma(#x)\nP(clang fp contract(off)) a", "Contract(false) a");
    gives(
        "#pragma OPENCL EXTENSION cl_khr_fp64:enable\n#pragma OPENCL FP_CONTRACT ON",
        "Extension(true) Contract(true)",
    );
    gives("#define A 1\n#pragma push_macro(\"A\")\n#undef A\nA\n#pragma pop_macro(\"A\")\nA", "A 1");
}

#[test]
fn options_define_macros() {
    let outcome = run_with(b"A B S(C) D E", r#" -DA -D B="1 + 2" -D S(x)=#x -DD=\"d\" -DE=1 -U E"#, &[]);
    assert_eq!(outcome.text, r#"1 1 + 2 "C" "d" E"#);
    for bad in ["-D", "-cl-std=CL9", "-bogus", "-I \"open"] {
        assert!(Options::parse(bad).is_err(), "{bad}");
    }
}

#[test]
fn headers_in_memory_and_on_disk() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("with space");
    std::fs::create_dir_all(folder.join("sub")).unwrap();
    std::fs::write(folder.join("sub/a.h"), "#pragma once\n#include \"b.h\"\n#include \"b.h\"\n#include \"b.h\"\na")
        .unwrap();
    std::fs::write(folder.join("sub/b.h"), "#ifndef B\n#define B\nb\n#endif").unwrap();
    let source = b"#define S(x) #x\n#include S(sub/a.h)\n#include <sub/../sub/a.h>\n#include \"m/x.h\"";
    let headers: [(&str, &[u8]); 2] = [("m/x.h", b"#include \"../y.h\"\nx"), ("y.h", b"y")];
    let outcome = run_with(source, &format!("-I absent -I \"{}\"", folder.display()), &headers);
    assert_eq!((&*outcome.text, &*outcome.log), ("b a y x", ""));
    assert_eq!(outcome.dependencies[0], Dependency { path: "absent/sub/a.h".into(), content: None });
    assert!(outcome.dependencies.iter().any(|tried| tried.path == folder.join("sub/b.h") && tried.content.is_some()));
}

#[test]
fn the_log_shows_the_use_and_the_definition() {
    let expected = "<source>:2:3: error: stray '@' in program\n  BAD;\n  ^\n\
        <source>:1:15: note: expanded from macro 'BAD'\n#define BAD 1 @\n              ^\n";
    assert_eq!(run("#define BAD 1 @\n  BAD;").log, expected);
}

#[test]
fn warnings_follow_the_options() {
    let log = |options| run_with(b"#define A 1\n#define A 1\n#define A 2", options, &[]).log;
    assert!(log("").starts_with("<source>:3:9: warning: 'A' macro redefined"));
    assert!(log("-Werror").starts_with("<source>:3:9: error: "));
    assert_eq!(log("-w -Werror"), "");
}

#[test]
fn mistakes_are_named() {
    fails("#if 1", "no #endif");
    fails("#else", "#else without #if");
    fails("#if 1 +\n#endif", "expected a value");
    fails("#if 1/0\n#endif", "division by zero");
    fails("#define f(a,a)", "duplicate");
    fails("#define f(a) #b", "'#' is not followed");
    fails("#define f(a) a\nf(1,2)", "takes 1 arguments, but was given 2");
    fails("#define f(a) a\nf(1", "missing ')'");
    fails("#define f(a) a##+\nf(x)", "'x+'");
    fails("#include \"absent.h\"", "'absent.h' file not found");
    fails("#include \".\"", "file not found");
    fails("#error can't go on", "can't go on");
    fails("a /* b", "unterminated");
    fails("\"a\nb", "missing terminating");
    fails(&"@\n".repeat(1000), "stopped after 20 errors");
}

#[test]
fn limits_are_named() {
    let deep = 2 * MAX_NESTING;
    fails(&format!("#define f(x) x\n{}1{}", "f(".repeat(deep), ")".repeat(deep)), "limit of 512 levels");
    fails(&format!("#if {}1\n#endif", "(-".repeat(deep)), "limit of 512 levels");
    let many = "x ".repeat(10_000);
    fails(&format!("#define f(x) {many}\nf(f(1))"), "tokens");
    let log = run_with(b"#include <a>", "", &[("a", b"#include <a>")]).log;
    assert!(log.contains("limit of 200 levels"), "{log}");
}

#[test]
fn random_text_never_panics() {
    let pieces: Vec<_> = "\n#define |\n#define f(a,...) |\n#define g(a) |\n#define a |\n#if |\n#elif |\n#else\
        |\n#endif|\n#undef |\n#include |\n#line |\n#pragma |unroll \
        |_Pragma(|\"unroll a\"|\"h\"|<h>|__has_include(|defined |__VA_ARGS__ \
        |__VA_OPT__(|__LINE__ |__FILE__ |f(|g(|f |g |a |a |(|)|)|)|,|#|##|##|\\|\\\n\
        |\n|\r| |/*|*/|//|\"|'|0|1e|+|<<|/|?|:|...|é|\0"
        .split('|')
        .collect();
    for seed in 0..20_000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text =
            |most| (0..random.usize(..most)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
        let (source, header) = (text(60), text(10));
        let outcome = std::panic::catch_unwind(|| run_with(source.as_bytes(), "", &[("h", header.as_bytes())]));
        assert!(outcome.is_ok_and(|outcome| !outcome.log.contains('\0')), "seed {seed}: {source:?} {header:?}");
    }
}
