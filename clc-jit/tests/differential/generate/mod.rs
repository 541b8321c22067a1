//! Makes a kernel and a launch from a seed. The kernel has no race and no unspecified result.
//!
//! Inputs are only read. A work-item touches only its own slots of an output. What it may do with an
//! array that its group shares depends on the [`Phase`], which changes only at barriers. Each seed
//! enables its own few features, so that simple kernels are as common as tangled ones.

mod expressions;
mod idioms;
mod images;
mod patterns;
mod pixels;
mod sharing;
mod statements;
mod types;

use clc_ir::abi::ImageDescriptor;
use clc_jit::{Lanes, Range, Style};
use fastrand::Rng;

use crate::shrink::mark;
pub use types::Type;
use types::{FLOAT, INT, UINT};

pub struct Case {
    /// The source, marked for shrinking.
    pub marked: String,
    pub options: &'static str,
    pub range: Range,
    /// It is launched with each in turn. `None` leaves the choice to the compiler.
    pub local_sizes: Vec<Option<[u64; 3]>>,
    /// Whether the compiler is told the sizes of the buffers.
    pub sizes_known: bool,
    /// Whether its numbers are constants, and in which style, if it runs as one of the tuner's rivals.
    pub tuning: Option<(bool, Style)>,
    pub args: Vec<Argument>,
}

pub enum Argument {
    Value(Vec<u8>),
    Buffer {
        name: String,
        ty: Type,
        bytes: Vec<u8>,
        /// If these are its pixels.
        image: Option<ImageDescriptor>,
    },
    Sampler(u32),
    Local(u64),
    /// The buffer before it, again.
    Alias,
}

/// The most work-items in a group.
const GROUP_LIMIT: usize = 256;
/// From this many work-items on, the widest tiles are used.
const LARGE_RANGE: u64 = 2048;
/// Of the private array, and of the array in the struct.
const ARRAY_LENGTH: usize = 5;
/// Each has its own few of `counters`, so that their order does not matter.
const ATOMICS: [&str; 6] = ["add", "min", "max", "or", "and", "xor"];
const COUNTERS_EACH: usize = 4;

#[derive(Clone, Copy)]
struct Features {
    branches: bool,
    loops: bool,
    jumps: bool,
    gotos: bool,
    returns: bool,
    group_ids: bool,
    barriers: bool,
    collectives: bool,
    generic_pointers: bool,
    aggregates: bool,
    atomics: bool,
    builtins: bool,
    gathers: bool,
    patterns: bool,
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Type,
    /// It has one value in the whole group.
    uniform: bool,
    assignable: bool,
    /// The highest value of a counter that starts from 0, where that is known.
    most: Option<u64>,
}

/// An array, and how a work-item's index and one of its `slots` become an element's: `@` and `#` stand for them.
#[derive(Clone)]
struct Array {
    name: String,
    ty: Type,
    layout: &'static str,
    slots: usize,
}

impl Array {
    fn element(&self, item: &str, slot: &str) -> String {
        format!("{}[{}]", self.name, self.layout.replace('@', item).replace('#', slot))
    }
}

/// What work-items may do with a shared array between two barriers.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    /// Read and write their own element.
    Own,
    /// Read any.
    Read,
    /// Apply this atomic operation to any.
    Update(&'static str),
}

/// Where a statement stands.
#[derive(Clone)]
struct Scope {
    variables: Vec<Variable>,
    /// Every work-item of the group that has not returned comes here together.
    uniform: bool,
    /// For each shared array; empty in a function that may not touch them.
    phases: Vec<Phase>,
    /// Statements that leave, each with whether only the whole group may take it.
    jumps: Vec<(String, bool)>,
    depth: u32,
    /// How often it may run.
    repeats: u32,
}

struct Helper {
    name: String,
    ty: Type,
    has_barriers: bool,
}

struct Generator {
    rng: Rng,
    features: Features,
    range: Range,
    /// The value of the argument `small`.
    small: u64,
    grid_type: Type,
    grid_length: u64,
    palette: Vec<Type>,
    inputs: Vec<Array>,
    outputs: Vec<Array>,
    shared: Vec<Array>,
    helpers: Vec<Helper>,
    images: Option<images::Images>,
    /// The type of the elements of the private array.
    array_type: Type,
    /// What every function is passed, as declarations.
    parameters: Vec<String>,
    args: Vec<Argument>,
    statements_left: u32,
    next_name: u32,
}

pub fn case(seed: u64) -> Case {
    let rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    if seed % 3 == 2 { pixels::case(rng) } else { general_case(rng) }
}

fn general_case(rng: Rng) -> Case {
    let mut g = Generator::new(rng);
    let range = g.range;
    let is_uniform = (0..3).all(|d| range.global[d].is_multiple_of(range.local[d]));
    let is_old = is_uniform && !g.features.collectives && !g.features.generic_pointers && g.rng.bool();
    let options = if is_old { "-w -cl-std=CL1.2" } else { "-w -cl-std=CL3.0" };
    let (locals, start) = g.memory(&range, is_uniform);
    let ids = g.ids(&range);

    let table: Vec<_> = (0..8).map(|_| INT.literal(&mut g.rng)).collect();
    let mut marked = mark("", "", &format!("constant int table[8] = {{ {} }};\n", table.join(", ")));
    let record = format!("typedef struct {{ char c; {} a[{ARRAY_LENGTH}]; float f; }} Record;\n", g.array_type);
    marked += &mark("", "", &record);
    for _ in 0..g.pick(&[0, 0, 1, 2]) {
        marked += &g.helper(&ids);
    }
    let mut local_sizes = vec![Some(range.local)];
    if is_uniform && g.one_in(12) {
        let [x, y, z] = range.local;
        marked += &mark("", "", &format!("__attribute__((reqd_work_group_size({x}, {y}, {z})))\n"));
    } else if g.one_in(2) {
        local_sizes.push(g.other_local_size());
        if g.one_in(3) {
            local_sizes.remove(0);
        }
    }
    let parameters = g.parameters[..g.args.len()].join(", ");
    marked += &format!("kernel void test({parameters}) {{\n{ids}{locals}{start}{}}}\n", g.kernel_body());
    g.args[0] = g.contents(g.grid_type, "grid", g.grid_length as usize);
    let style = style(&mut g.rng);
    let tuning = g.rng.bool().then_some((!g.one_in(4), style));
    Case { marked, options, range, local_sizes, tuning, sizes_known: !g.one_in(6), args: g.args }
}

fn style(rng: &mut Rng) -> Style {
    let lanes = [Lanes::AsEstimated, Lanes::One, Lanes::Many, Lanes::Many][rng.usize(..4)];
    let [restacked, turned, unrolled] = [(); 3].map(|()| rng.bool());
    Style { lanes, interleave: rng.i8(-2..=2), restacked, turned, unrolled, all_edges: rng.u8(..4) == 0 }
}

fn range(rng: &mut Rng) -> Range {
    let (work_dim, large) = ([1, 1, 1, 2, 2, 3][rng.usize(..6)], rng.u8(..5) == 0);
    let items = if large { LARGE_RANGE..=LARGE_RANGE * 3 / 2 } else { 1..=300 };
    let (ragged, shifted) = (rng.u8(..6) == 0, rng.u8(..4) == 0);
    loop {
        let mut range = Range { work_dim, offset: [0; 3], global: [1; 3], local: [1; 3] };
        for d in 0..work_dim as usize {
            let widths = [1, 2, 3, 4, 5, 8, 8, 12, 16, 16, 17, 32, 32, 48, 64, 64, 70, 128, 256];
            let local = *rng.choice(if d == 0 { &widths[..] } else { &[1, 1, 2, 2, 3, 4, 4, 8, 16, 64] }).unwrap();
            let groups = if large {
                rng.choice([1, 2, 4, 5, 8, 16, 17, 32, 40, 128])
            } else {
                rng.choice([1, 1, 2, 2, 3, 4, 9])
            };
            (range.local[d], range.global[d]) =
                (local, local * groups.unwrap() + if ragged { rng.u64(..local) } else { 0 });
            if shifted {
                range.offset[d] = rng.choice([0, 1, 1, 7, 64, 1000, (1 << 31) - 5, (1 << 32) - 3]).unwrap();
            }
        }
        if items.contains(&range.global.iter().product()) && range.local.iter().product::<u64>() <= GROUP_LIMIT as u64 {
            return range;
        }
    }
}

impl Generator {
    fn new(mut rng: Rng) -> Self {
        let mut percent = |chance| rng.u8(..100) < chance;
        let barriers = percent(45);
        let collectives = percent(15);
        let features = Features {
            branches: percent(85),
            loops: percent(70),
            jumps: percent(60),
            gotos: percent(20),
            returns: percent(35) && !collectives,
            group_ids: barriers || percent(30),
            barriers,
            collectives,
            generic_pointers: percent(15),
            aggregates: percent(35),
            atomics: percent(25),
            builtins: percent(50),
            gathers: percent(70),
            patterns: percent(55),
        };
        let mut palette = vec![INT, UINT];
        for (chance, names) in [
            (60, &["float"][..]),
            (25, &["double"]),
            (12, &["half"]),
            (30, &["long", "ulong"]),
            (25, &["char", "uchar"]),
            (20, &["short", "ushort"]),
        ] {
            palette.extend(percent(chance).then_some(names).into_iter().flatten().map(|&name| Type::scalar(name)));
        }
        let array_type = palette[rng.usize(..palette.len())];
        for _ in 0..[0, 0, 0, 1, 2][rng.usize(..5)] {
            palette.push(palette[rng.usize(..palette.len())].with_width([2, 2, 3, 4, 4, 4, 8, 16][rng.usize(..8)]));
        }
        let (range, small, grid_type) = (range(&mut rng), rng.u64(..6), palette[rng.usize(..palette.len())]);
        let (inputs, outputs, shared, helpers, parameters, args) = Default::default();
        Self {
            rng,
            features,
            range,
            small,
            grid_type,
            grid_length: 1,
            palette,
            inputs,
            outputs,
            shared,
            helpers,
            images: None,
            array_type,
            parameters,
            args,
            statements_left: 0,
            next_name: 0,
        }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn any_type(&mut self) -> Type {
        self.palette[self.rng.usize(..self.palette.len())]
    }

    fn name(&mut self, prefix: &str) -> String {
        self.next_name += 1;
        format!("{prefix}{}", self.next_name)
    }

    /// One that divides the global size.
    fn other_local_size(&mut self) -> Option<[u64; 3]> {
        let mut room = GROUP_LIMIT as u64;
        let local = self.range.global.map(|global| {
            let side = self.pick(&(1..=room).filter(|side| global % side == 0).collect::<Vec<_>>());
            room /= side;
            side
        });
        (local != self.range.local && !self.one_in(3)).then_some(local)
    }

    fn is_large(&self) -> bool {
        self.range.global.iter().product::<u64>() >= LARGE_RANGE
    }

    fn value(&mut self, ty: Type, name: &str, bits: u64) {
        self.parameters.push(format!("{ty} {name}"));
        self.args.push(Argument::Value(bits.to_le_bytes()[..ty.bytes()].to_vec()));
    }

    fn buffer(&mut self, qualifiers: &str, ty: Type, name: &str, length: usize) {
        let restrict = if self.one_in(4) { "restrict " } else { "" };
        self.parameters.push(format!("{qualifiers} {ty} *{restrict}{name}"));
        let contents = self.contents(ty, name, length);
        self.args.push(contents);
    }

    fn contents(&mut self, ty: Type, name: &str, length: usize) -> Argument {
        Argument::Buffer { name: name.into(), ty, bytes: self.random_bytes(ty, length), image: None }
    }

    fn random_bytes(&mut self, ty: Type, length: usize) -> Vec<u8> {
        let elements = (0..length * ty.bytes() / ty.element_bytes()).map(|_| ty.random_bits(&mut self.rng));
        elements.flat_map(|bits| bits.to_le_bytes().into_iter().take(ty.element_bytes())).collect()
    }

    /// Makes the arguments. Gives the kernel's declarations of shared arrays, and the code that fills them.
    fn memory(&mut self, range: &Range, is_uniform: bool) -> (String, String) {
        let items = range.global.iter().product::<u64>() as usize;
        self.buffer("const global", self.grid_type, "grid", 0);
        self.buffer("global", INT, "flags", 8);
        let [limit, small, ratio] = [self.rng.u64(..=items as u64), self.small, FLOAT.random_bits(&mut self.rng)];
        for (ty, name, bits) in
            [(INT, "n", items as u64), (INT, "limit", limit), (UINT, "small", small), (FLOAT, "ratio", ratio)]
        {
            self.value(ty, name, bits);
        }
        for _ in 0..self.rng.u32(1..4) {
            let input =
                Array { name: self.name("in"), ty: self.any_type(), layout: "@", slots: self.pick(&[1, 1, 2, 3, 4]) };
            let qualifiers = self.pick(&["const global", "global", "constant"]);
            self.buffer(qualifiers, input.ty, &input.name, items * input.slots);
            self.inputs.push(input);
        }
        for _ in 0..self.rng.u32(1..5) {
            let layouts = [
                ("@", 1),
                ("n - 1 - @", 1),
                ("# * n + @", 3),
                ("# * n + @", 2),
                ("@ * 2 + #", 2),
                ("@ * 3 + #", 3),
                ("4 * @ + #", 4),
                ("@ * 8 + #", 8),
            ];
            let (layout, slots) = self.pick(&layouts);
            let output = Array { name: self.name("out"), ty: self.any_type(), layout, slots };
            self.buffer("global", output.ty, &output.name, items * slots);
            if self.one_in(6) && !self.parameters.last().unwrap().contains("restrict") {
                let alias = Array { name: self.name("alias"), ..output.clone() };
                self.parameters.push(format!("global {} *{}", alias.ty, alias.name));
                self.args.push(Argument::Alias);
                self.outputs.push(alias);
            }
            self.outputs.push(output);
        }
        if self.features.atomics {
            let ty = self.pick(&[INT, UINT]);
            self.buffer("volatile global", ty, "counters", ATOMICS.len() * COUNTERS_EACH);
            self.buffer("global", UINT, "tickets", items);
            self.buffer("global", Type::scalar("ulong"), "totals", COUNTERS_EACH);
        }
        self.images = self.one_in(7).then(|| self.image_arguments());
        let (mut locals, mut declared, mut start) = (String::new(), Vec::new(), String::new());
        for _ in 0..if self.features.barriers { self.rng.u32(..3) + 1 } else { 0 } {
            let (layout, spread) = self.pick(&[("@", 1), ("@", 1), ("ln - 1 - @", 1), ("2 * @", 2), ("@ + @ / 4", 2)]);
            let array = Array { name: self.name("shared"), ty: self.any_type(), layout, slots: 1 };
            let Array { name, ty, .. } = &array;
            match self.rng.u8(..4) {
                0 => {
                    let groups: u64 = (0..3).map(|d| range.global[d].div_ceil(range.local[d])).product();
                    let size: u64 = range.local.iter().product();
                    self.buffer("global", *ty, name, spread * (groups * size) as usize);
                    let enqueued =
                        "get_enqueued_local_size(0) * get_enqueued_local_size(1) * get_enqueued_local_size(2)";
                    let size = if is_uniform { "ln" } else { enqueued };
                    locals += &format!("{name} += group * {size} * {spread};\n");
                }
                1 => {
                    self.parameters.push(format!("local {ty} *{name}"));
                    self.args.push(Argument::Local((ty.bytes() * spread * GROUP_LIMIT) as u64));
                }
                _ => {
                    locals += &mark("", "", &format!("local {ty} {name}[{}];\n", spread * GROUP_LIMIT));
                    declared.push(format!("local {ty} *{name}"));
                }
            }
            start += &format!("{} = ({ty})(id);\n", array.element("lid", ""));
            self.shared.push(array);
        }
        self.parameters.extend(declared);
        (locals, start)
    }

    /// The declarations that every function starts with.
    fn ids(&mut self, range: &Range) -> String {
        let ty = self.pick(&["int", "int", "int", "uint", "size_t", "long"]);
        let mut lines = Vec::new();
        for (d, axis) in ["x", "y", "z"].into_iter().enumerate() {
            let value = match range.offset[d] {
                _ if self.features.group_ids && self.one_in(3) && range.global[d].is_multiple_of(range.local[d]) => {
                    format!("get_group_id({d}) * get_local_size({d}) + get_local_id({d})")
                }
                0 if d >= range.work_dim as usize => "0".into(),
                0 => format!("get_global_id({d})"),
                offset if self.rng.bool() => format!("({ty})get_global_id({d}) - ({ty}){offset}ul"),
                _ => format!("get_global_id({d}) - get_global_offset({d})"),
            };
            lines.push(format!("{axis} = {value}"));
        }
        let [w, h] =
            [0, 1].map(|d| if self.one_in(3) { range.global[d].to_string() } else { format!("get_global_size({d})") });
        lines.push(format!("w = {w}, h = {h}"));
        lines.push(format!(
            "id = {}",
            self.pick(&["(z * h + y) * w + x", "x + y * w + z * w * h", "x + w * (y + h * z)", "(z * w + x) * h + y"])
        ));
        if self.features.group_ids {
            let linear = |id: &str, size: &str| match range.work_dim {
                1 => format!("{id}(0)"),
                _ => format!("{id}(0) + {size}(0) * ({id}(1) + {size}(1) * {id}(2))"),
            };
            lines.push(format!("lid = {}", linear("get_local_id", "get_local_size")));
            lines.push(format!("group = {}", linear("get_group_id", "get_num_groups")));
            lines.push("ln = get_local_size(0) * get_local_size(1) * get_local_size(2)".into());
        }
        lines.iter().map(|line| mark("", "", &format!("{ty} {line};\n"))).collect()
    }

    fn declare(&mut self, scope: &mut Scope, ty: Type, uniform: bool) -> String {
        let (name, value) = (self.name(if uniform { "u" } else { "v" }), self.expression(scope, ty, uniform, 1));
        let text = mark("", "", &format!("{ty} {name} = {value};\n"));
        scope.variables.push(Variable { name, ty, uniform, assignable: true, most: None });
        text
    }

    /// A function's variables: first one for each output, then others.
    fn variables(&mut self, uniform: bool) -> (Scope, String) {
        let phases = vec![Phase::Own; if uniform { self.shared.len() } else { 0 }];
        let repeats = if self.is_large() { 4 } else { 1 };
        let mut scope = Scope { variables: Vec::new(), uniform, phases, jumps: Vec::new(), depth: 0, repeats };
        let mut text = String::new();
        if self.features.aggregates {
            let ty = self.array_type;
            text += &mark("", "", &format!("{ty} array[{ARRAY_LENGTH}] = {{ id, 1, small }};\n"));
            text += &mark("", "", "Record record = { id, { 3, n, x }, ratio }, spare = { 1 };\n");
        }
        let mut types: Vec<_> = self.outputs.iter().map(|output| output.ty).collect();
        types.extend([self.array_type, self.any_type()]);
        for ty in types {
            text += &self.declare(&mut scope, ty, false);
        }
        for ty in [INT, self.any_type()] {
            text += &self.declare(&mut scope, ty, true);
        }
        (scope, text)
    }

    fn helper(&mut self, ids: &str) -> String {
        let helper = Helper {
            name: self.name("helper"),
            ty: self.any_type(),
            has_barriers: self.features.barriers && self.rng.bool(),
        };
        let (mut scope, variables) = self.variables(helper.has_barriers);
        for (name, ty) in [("given", helper.ty), ("(*place)", self.array_type)] {
            scope.variables.push(Variable { name: name.into(), ty, uniform: false, assignable: true, most: None });
        }
        scope.jumps.push(("return given;".into(), helper.has_barriers));
        self.statements_left = self.rng.u32(1..6);
        let (body, result) = (self.rest_of_function(&scope), self.expression(&scope, helper.ty, false, 2));
        let (Helper { name, ty, .. }, parameters, pointee) = (&helper, self.parameters.join(", "), self.array_type);
        let text = format!(
            "{ty} {name}({parameters}, {ty} given, {pointee} *place) {{\n{ids}{variables}{body}return {result};\n}}\n"
        );
        self.helpers.push(helper);
        mark("function", "", &text)
    }

    fn kernel_body(&mut self) -> String {
        let (mut scope, mut text) = self.variables(true);
        if self.features.returns {
            scope.jumps.push(("return;".into(), false));
            text += &mark(
                "",
                "",
                self.pick(&["", "if (id >= limit) return;\n", "if (x >= w - 1 || y >= limit) return;\n"]),
            );
        }
        self.statements_left = self.pick(if self.is_large() { &[1, 2, 3, 5] } else { &[1, 2, 4, 8, 8, 16, 24] });
        text += &self.rest_of_function(&scope);
        let mut results: Vec<_> = scope.variables.into_iter().map(|variable| (variable.name, variable.ty)).collect();
        results.extend(self.shared.iter().map(|array| (array.element("lid", ""), array.ty)));
        if self.features.aggregates {
            results.extend(["array[1]", "array[id % 5]", "record.a[2]"].map(|place| (place.into(), self.array_type)));
        }
        for (number, (result, ty)) in results.into_iter().enumerate() {
            let (round, output) = (number / self.outputs.len(), self.outputs[number % self.outputs.len()].clone());
            let operator = if round == 0 && self.one_in(4) { "=" } else { "+=" };
            let (place, value) =
                (output.element("id", &(round % output.slots).to_string()), self.converted(result, ty, output.ty));
            if round == 0 || !self.one_in(3) {
                text += &mark("", "", &format!("{place} {operator} {value};\n"));
            }
        }
        text
    }
}
