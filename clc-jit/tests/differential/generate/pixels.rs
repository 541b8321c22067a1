//! Short kernels that do the same to each channel of each pixel, on ranges wide enough for tiles inside the edges.
//!
//! They reach what the general generator seldom does: arithmetic in narrow elements, and tests of ids in interior tiles.

use clc_jit::Range;
use fastrand::Rng;

use super::types::{INT, Type};
use super::{Argument, Case, style};
use crate::shrink::mark;

const INTEGERS: [&str; 9] = ["uchar", "uchar", "uchar", "uchar", "char", "ushort", "short", "short", "int"];

/// How far a neighbour may be.
const HALO: i32 = 2;

#[derive(Clone, Copy)]
struct Plane {
    ty: Type,
    channels: usize,
}

struct Generator {
    rng: Rng,
    inputs: [Plane; 2],
    /// The guard keeps work-items this far from the sides.
    margin: i32,
    variables: usize,
}

pub fn case(mut rng: Rng) -> Case {
    let [w, h] =
        rng.choice([[128, 16], [256, 8], [384, 6], [515, 4], [700, 3], [2100, 1], [2176, 1], [40, 6]]).unwrap();
    let channels = rng.choice([1, 1, 1, 1, 2, 3, 3, 4, 4, 8]).unwrap();
    let mut plane = || {
        let name = if rng.u8(..8) == 0 { rng.choice(["float", "double"]) } else { rng.choice(INTEGERS) };
        Plane { ty: Type::scalar(name.unwrap()), channels: if rng.u8(..4) == 0 { rng.usize(1..5) } else { channels } }
    };
    let (inputs, outputs) = ([plane(), plane()], [plane(), plane()]);
    let mut g = Generator { rng, inputs, margin: 0, variables: 0 };
    let padding = g.pick(&[0, 0, 3, 32]);
    let guard = g.guard(padding > 0);
    let mut body = g.statements();
    for (number, output) in outputs.iter().enumerate().take(g.pick(&[1, 1, 1, 2])) {
        body += &g.stores(&format!("out{number}"), *output);
    }

    let (mut parameters, mut args) = (Vec::new(), Vec::new());
    for (name, Plane { ty, channels }) in
        ["in0", "in1", "out0", "out1"].into_iter().zip(inputs.into_iter().chain(outputs))
    {
        // Any bits, and not only the interesting ones, so that saturation and carries are common.
        let mut element = || if ty.is_float() || g.one_in(3) { ty.random_bits(&mut g.rng) } else { g.rng.u64(..) };
        let elements = (0..(w * h) as usize * channels).map(|_| element());
        let bytes = elements.flat_map(|bits| bits.to_le_bytes().into_iter().take(ty.bytes())).collect();
        parameters.push(format!("global {ty} *{name}"));
        args.push(Argument::Buffer { name: name.into(), ty, bytes, image: None });
    }
    let limit = g.pick(&[0, 31, 32, 33, 64, 100, i32::MIN, i32::MAX, -1]) as u64;
    let values = [(INT, "w", w), (INT, "h", h), (INT, "limit", limit), (INT, "trips", g.rng.u64(..4))];
    let narrow = [("uchar", "level"), ("short", "bias")].map(|(ty, name)| (Type::scalar(ty), name, g.rng.u64(..)));
    for (ty, name, bits) in values.into_iter().chain(narrow) {
        parameters.push(format!("{ty} {name}"));
        args.push(Argument::Value(bits.to_le_bytes()[..ty.bytes()].to_vec()));
    }

    let global = [w + padding, h, 1];
    let local = [g.pick(&(1..=128).filter(|side| global[0].is_multiple_of(*side)).collect::<Vec<_>>()), 1, 1];
    let (parameters, barrier) = (parameters.join(", "), g.pick(&["", "", "", "barrier(CLK_LOCAL_MEM_FENCE);\n"]));
    let marked = format!(
        "kernel void test({parameters}) {{\nint x = get_global_id(0), y = get_global_id(1);\n{barrier}{guard}{body}}}\n"
    );
    Case {
        marked,
        options: "-w",
        range: Range { work_dim: 2, offset: [0; 3], global, local },
        local_sizes: vec![Some(local)],
        sizes_known: !g.one_in(8),
        tuning: g.one_in(3).then(|| (g.rng.bool(), style(&mut g.rng))),
        args,
    }
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn guard(&mut self, is_needed: bool) -> String {
        let guards =
            [("x >= w", 0), ("(uint)x > w - 1 || y >= h", 0), ("x < 2 || x >= w - 2", HALO), ("0", 0), ("0", 0)];
        let (outside, margin) = self.pick(&guards[..if is_needed { 3 } else { 5 }]);
        self.margin = margin;
        format!("if ({outside}) return;\n")
    }

    /// Variables that all channels share.
    fn statements(&mut self) -> String {
        let mut text = String::new();
        for _ in 0..self.pick(&[0, 0, 1, 2]) {
            let (name, ty, first) = (format!("v{}", self.variables), self.pick(&INTEGERS), self.expression(1));
            self.variables += 1;
            let (next, test) = (self.expression(2), self.test(0));
            let (head, next) = match self.rng.u8(..6) {
                0 => (String::new(), next),
                1 => ("for (int t = 0; t < trips; t++)".into(), next),
                2 => (format!("if ({test})"), next),
                _ => self.window(&format!("{name} + {next}")),
            };
            text += &format!("{ty} {name} = {first};\n{}", mark("", "", &format!("{head} {name} = {next};\n")));
        }
        text.replace("CHANNEL", "0")
    }

    /// The head of a loop over neighbours, and a sum with one of them in it.
    fn window(&mut self, sum: &str) -> (String, String) {
        let (head, column) = self.pick(&[
            ("int t = -trips; t <= trips; t++", "x + t"),
            ("int t = 5 * trips; t > -9; t -= 3", "x - t"),
            ("int t = 0; t < trips; t++", "x + t * (limit % 50)"),
            ("int t = 0; t < trips; t++", "x + t * limit"),
            ("uint t = 0; t <= trips; t++", "(int)(x - (t << 4))"),
            ("int t = x - trips; t <= x + trips; t++", "t"),
            ("int t = x + 20; t >= x - trips; t -= 7", "t"),
            ("int t = max(x - trips, 0); t < min(x + trips, w); t++", "t"),
            ("int t = 0; t < trips + x % 3; t++", "x + 9 * t"),
            ("int t = x / 64 * 64; t < min(x + 1, w); t += 21", "t"),
        ]);
        let at = |column: &str| format!("convert_int_sat(in0[(y * w + {column}) * {}])", self.inputs[0].channels);
        let terms = [
            at(&format!("clamp({column}, 0, w - 1)")),
            at(&format!("min(abs({column}), w - 1u)")),
            at(&format!(
                "clamp({column} < 0 ? -({column}) : {column} >= w ? 2 * w - 2 - ({column}) : {column}, 0, w - 1)"
            )),
            at(&format!("min({column} != limit ? {column} : 5u, w - 1u)")),
            format!("({column} >= 0 && {column} < w ? {} : 3)", at(column)),
            format!("((uint)({column}) < w ? {} : {column} != limit)", at(column)),
            format!("max({column}, limit) + min({column}, 9 * t + w - 30)"),
        ];
        (format!("for ({head})"), format!("{sum} + {}", self.pick(&terms)))
    }

    fn stores(&mut self, name: &str, Plane { ty, channels }: Plane) -> String {
        let value = |g: &mut Self| match (ty.is_float(), g.rng.u32(..4)) {
            (true, _) => format!("{} * 0.5f + CHANNEL", g.real()),
            (false, 0) => format!("convert_{ty}_sat({})", g.expression(2)),
            (false, depth) => g.expression(depth),
        };
        let (usual, odd, operator) = (value(self), self.rng.usize(..4 * channels), self.pick(&["=", "=", "=", "+="]));
        let store = |channel: usize| {
            let value =
                if channel == odd { value(self) } else { usual.clone() }.replace("CHANNEL", &channel.to_string());
            mark("", "", &format!("{name}[(y * w + x) * {channels} + {channel}] {operator} {value};\n"))
        };
        (0..channels).map(store).collect()
    }

    fn element(&mut self, number: usize) -> String {
        let (channels, step) = (self.inputs[number].channels, self.rng.i32(-HALO..=HALO));
        let channel = self.pick(&["CHANNEL", "CHANNEL", "CHANNEL", "CHANNEL", "CHANNEL + 1", "2"]);
        let at = |column: &str| format!("in{number}[(y * w + {column}) * {channels} + ({channel}) % {channels}]");
        match self.rng.u8(..12) {
            0..4 if self.margin > 0 => at(&format!("x + {step}")),
            0 | 1 => at(&format!("clamp(x + {step}, 0, w - 1)")),
            2 => format!("((uint)(x + {step}) < w ? {} : 7)", at(&format!("x + {step}"))),
            3 => at(self.pick(&[
                "(x == 0 ? x : x - 1)",
                "min(x + 1u, w - 1u)",
                "w - 1 - x",
                "x / 2",
                "(x < w - 1 ? x + 1 : 0)",
                "(x + w - 1) % w",
                "(y * w + x) % 300 % w",
                "abs((500 - x) % 512) % w",
                "((x - 70) & 511) % w",
                "(x + limit) / 600u % w",
                "min(2 * x, w - 1)",
            ])),
            _ => at("x"),
        }
    }

    fn real(&mut self) -> String {
        let number = self.rng.usize(..2);
        format!("(float){}", self.element(number))
    }

    fn constant(&mut self) -> i32 {
        self.pick(&[0, 1, 2, 3, 9, 77, 127, 128, 255, 255, 256, 1000, 32767, 65535, -1, -5, -128, -32768])
    }

    fn test(&mut self, depth: u32) -> String {
        let comparison = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
        let cast = self.pick(&["", "", "(uint)"]);
        if self.one_in(3) {
            let id = self.pick(&["x", "x - 33", "-x", "x + y", "x + limit", "3 * x", "x * 0x1000000", "(long)x - 70"]);
            return format!("{cast}({id}) {comparison} {}", self.pick(&["limit", "64", "w - 1", "y", "0", "w - x"]));
        }
        format!("{cast}{} {comparison} {}", self.expression(depth), self.expression(0))
    }

    /// An `int`, which may wrap.
    fn expression(&mut self, depth: u32) -> String {
        let number = self.rng.usize(..2);
        let text = match self.rng.u8(..10) {
            _ if depth > 0 => self.operation(depth - 1),
            0 => self.constant().to_string(),
            1 => self.pick(&["level", "level", "bias", "20 * CHANNEL + 3", "x", "limit"]).into(),
            2 | 3 if self.variables > 0 => format!("v{}", self.rng.usize(..self.variables)),
            _ if self.inputs[number].ty.is_float() => format!("convert_char_sat(9 * {})", self.element(number)),
            _ => self.element(number),
        };
        mark("int", "1", &format!("(int)({text})"))
    }

    fn operation(&mut self, depth: u32) -> String {
        let lesser = self.rng.u32(..=depth);
        let (a, b, ty) = (self.expression(depth), self.expression(lesser), self.pick(&INTEGERS));
        match self.rng.u8(..16) {
            0..4 => format!("{a} {} {b}", self.pick(&["+", "+", "-", "-", "*", "&", "|", "^"])),
            4 => format!("{a} {} {}", self.pick(&["+", "*", "&", "^", "|"]), self.constant()),
            5 | 6 => format!("{a} {} {}", self.pick(&[">>", ">>", "<<"]), self.pick(&[1, 2, 4, 7, 8, 9, 15, 16, 24])),
            7 => format!("{a} {} {}", self.pick(&["/", "%"]), self.pick(&[2, 3, 7, 9, 16, 255, 1000])),
            8 => format!("{}({a})", self.pick(&["abs", "-", "~", "!"])),
            9 => format!("{}({a}, {b})", self.pick(&["min", "max"])),
            10 => {
                let mut limits = [self.constant(), self.constant()];
                limits.sort_unstable();
                format!("clamp({a}, {}, {})", limits[0], limits[1])
            }
            11 => format!("{}({a})", self.pick(&[format!("({ty})"), format!("convert_{ty}_sat")])),
            12 => {
                let name = self.pick(&["add_sat", "sub_sat", "abs_diff", "hadd", "rhadd", "mul_hi", "rotate", "min"]);
                format!("{name}(({ty}){a}, ({ty}){b})")
            }
            13 => format!("convert_{ty}_sat({} * 1.5f + {a})", self.real()),
            _ => format!("{} ? {a} : {b}", self.test(lesser)),
        }
    }
}
