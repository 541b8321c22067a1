//! Calls to the caller's own loads and stores.
//!
//! Their source comes last in the program and is reached through a wrapper, so that its macros and names cannot
//! disturb the kernels.

use super::code::{Code, Real, Value, emit};
use crate::schedule::{End, Format};
use crate::transform::{Callback, Side};

fn stem(end: End) -> &'static str {
    if end == End::From { "pre" } else { "post" }
}

/// Declares a callback's wrapper, and gives its definition.
pub fn wrapper(code: &mut Code, end: End, side: &Side<'_>, callback: &Callback) -> String {
    let real = code.real;
    let value = if side.real { real.to_owned() } else { format!("{real}2") };
    let (result, extra) =
        if end == End::From { (&*value, String::new()) } else { ("void", format!(", {value} brolga_value")) };
    let head = format!(
        "{result} brolga_{}(__global void *brolga_re, __global void *brolga_im, uint brolga_offset, \
         __global void *brolga_data, __local void *brolga_local{extra})",
        stem(end)
    );
    code.declarations += &format!("{head};\n");

    let (stores, planar) = (end == End::To, side.layout.planar);
    let arguments = [
        ("brolga_re", true),
        ("brolga_im", planar),
        ("brolga_offset, brolga_data", true),
        ("brolga_value", stores && !planar),
        ("brolga_value.x, brolga_value.y", stores && planar),
        ("brolga_local", callback.local_bytes > 0),
    ];
    let arguments: Vec<_> = arguments.into_iter().filter_map(|(text, wanted)| wanted.then_some(text)).collect();
    format!("{head} {{ {}{}({}); }}\n", if stores { "" } else { "return " }, callback.name, arguments.join(", "))
}

/// Declares, at the top of a kernel, the local memory of a callback that it calls.
pub fn local_memory(code: &mut Code, end: End, callback: &Callback) {
    emit!(code, "__local uint4 {}_local[{}];", stem(end), callback.local_bytes.div_ceil(16).max(1));
}

fn call(end: End, offset: &str, value: Option<String>) -> String {
    let (stem, buffer) = (stem(end), if end == End::From { "input" } else { "output" });
    let value = value.map_or(String::new(), |value| format!(", {value}"));
    format!("brolga_{stem}({buffer}, {buffer}_im, {offset}, {stem}_data, {stem}_local{value})")
}

/// The offset that a complex callback takes, from one in reals.
fn elements(format: Format, offset: &str) -> String {
    if format == Format::Planar { offset.to_owned() } else { format!("({offset}) >> 1") }
}

pub fn load(code: &mut Code, format: Format, real: bool, offset: &str) -> Value {
    if !real {
        let pair = code.declare(format!("{}2", code.real), call(End::From, &elements(format, offset), None));
        return code.define_value(format_args!("{pair}.x"), format_args!("{pair}.y"));
    }
    let re = code.define(call(End::From, offset, None));
    let Format::Pair { gap } = format else { return Value { re, im: Real::ZERO } };
    Value { re, im: code.define(call(End::From, &format!("{offset} + {gap}"), None)) }
}

pub fn store(code: &mut Code, format: Format, real: bool, offset: &str, value: Value) {
    let (re, im) = (code.text_of(value.re), code.text_of(value.im));
    if !real {
        return emit!(
            code,
            "{};",
            call(End::To, &elements(format, offset), Some(format!("({}2)({re}, {im})", code.real)))
        );
    }
    emit!(code, "{};", call(End::To, offset, Some(re)));
    if let Format::Pair { gap } = format {
        emit!(code, "{};", call(End::To, &format!("{offset} + {gap}"), Some(im)));
    }
}
