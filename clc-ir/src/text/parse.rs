//! Parses the text form. Values and blocks may have any names; the result still needs verifying.

use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::reader::{Parsed, Reader};
use crate::verify::Fault;
use crate::{Access, BlockId, Callable, Edge, Function, Global, Inst, Kernel, KernelParam, Linkage, Location};
use crate::{MathFlags, Module, Op, ParamKind, Scalar, Slot, SourceFile, Terminator, Type, Value, Values, Width};

const ROUND: [&str; 2] = ["(", ")"];
const SQUARE: [&str; 2] = ["[", "]"];

impl FromStr for Function {
    type Err = Fault;

    fn from_str(text: &str) -> Parsed<Self> {
        let mut reader = Reader::new(text);
        let function = function(&mut reader)?;
        reader.expect("").map(|()| function)
    }
}

impl FromStr for Module {
    type Err = Fault;

    fn from_str(text: &str) -> Parsed<Self> {
        let (r, mut module) = (&mut Reader::new(text), Module::default());
        while !r.eat("") {
            if r.eat("file") {
                module.files.push(SourceFile { name: r.string()?, text: None });
                r.end_line()?;
            } else if r.eat("kernel") {
                module.kernels.push(kernel(r)?);
            } else if r.eat(&module.globals.next_key().to_string()) {
                module.globals.push(global(r)?);
            } else if r.eat(&module.functions.next_key().to_string()) {
                module.functions.push(callable(r)?);
            } else {
                return r.fail("a file, a kernel, or the next variable or function");
            }
        }
        Ok(module)
    }
}

/// `"=" linkage space string "size" n "align" n "imported"? ("bytes" string)? ("at" n global)*`
fn global(r: &mut Reader<'_>) -> Parsed<Global> {
    r.expect("=")?;
    let mut global = Global {
        linkage: r.word().unwrap_or(Linkage::Internal),
        space: r.named()?,
        name: r.string()?,
        size: r.setting("size", 0)?,
        align: r.setting("align", 1)?,
        imported: r.eat("imported"),
        bytes: if r.eat("bytes") { r.bytes()? } else { Vec::new() },
        relocations: Vec::new(),
    };
    while r.eat("at") {
        global.relocations.push((r.number()?, r.entity("global").map_or_else(|| r.fail("a variable"), Ok)?));
    }
    r.end_line().map(|()| global)
}

/// `"=" ("imported" string types "->" types | linkage? function)`
fn callable(r: &mut Reader<'_>) -> Parsed<Callable> {
    r.expect("=")?;
    if !r.eat("imported") {
        let linkage = r.word().unwrap_or(Linkage::Internal);
        return Ok(Callable::Defined(Box::new(function(r)?), linkage));
    }
    let (name, params) = (r.string()?, r.list(ROUND, Reader::ty)?);
    r.expect("->")?;
    let results = r.list(ROUND, Reader::ty)?;
    r.end_line().map(|()| Callable::Imported { name, params, results })
}

/// `string fn ("local_size" list)? ("attributes" string)? flag* "{" parameter* "}"`
fn kernel(r: &mut Reader<'_>) -> Parsed<Kernel> {
    let size = |r: &mut Reader<'_>| r.list(SQUARE, Reader::number)?.try_into().or_else(|_| r.fail("three sizes"));
    let mut kernel = Kernel {
        name: r.string()?,
        entry: r.entity("fn").map_or_else(|| r.fail("a function"), Ok)?,
        required_local_size: if r.eat("local_size") { Some(size(r)?) } else { None },
        attributes: if r.eat("attributes") { r.string()? } else { String::new() },
        uniform_groups: r.eat("uniform_groups"),
        math: MathFlags {
            denormals_are_zero: r.eat("denormals_are_zero"),
            no_signed_zeros: r.eat("no_signed_zeros"),
            finite: r.eat("finite"),
            reassociate: r.eat("reassociate"),
        },
        params: Vec::new(),
    };
    r.expect("{")?;
    r.end_line()?;
    while !r.eat("}") {
        kernel.params.push(KernelParam {
            name: r.string()?,
            type_name: r.string()?,
            kind: param_kind(r)?,
            is_const: r.eat("const"),
            is_volatile: r.eat("volatile"),
            is_restrict: r.eat("restrict"),
        });
        r.end_line()?;
    }
    r.end_line().map(|()| kernel)
}

fn param_kind(r: &mut Reader<'_>) -> Parsed<ParamKind> {
    if let Some(kind) = r.word() {
        return Ok(ParamKind::Image(kind, r.named()?));
    }
    let start = *r;
    Ok(match r.take() {
        "scalar" => ParamKind::Scalar { size: r.number()? },
        "bytes" => ParamKind::Bytes { size: r.number()? },
        "buffer" => ParamKind::Buffer(r.named()?),
        "local" => ParamKind::Local,
        "sampler" => ParamKind::Sampler,
        "pipe" => ParamKind::Pipe(r.named()?),
        _ => return start.fail("a kind of parameter"),
    })
}

/// `"function" string ("->" types)? "{" slot* block+ "}"`
fn function(r: &mut Reader<'_>) -> Parsed<Function> {
    r.expect("function")?;
    let name = r.string()?;
    let results = if r.eat("->") { r.list(ROUND, Reader::ty)? } else { Vec::new() };
    r.expect("{")?;
    r.end_line()?;
    let mut function = Function::new(name, &[], &results);
    while r.eat(&function.slots.next_key().to_string()) {
        r.expect("=")?;
        function.slots.push(Slot { name: r.string()?, size: r.setting("size", 0)?, align: r.setting("align", 1)? });
        r.end_line()?;
    }
    let mut body = Body { function, values: FxHashMap::default(), blocks: FxHashMap::default() };
    while r.peek() != "}" {
        body.block(r)?;
    }
    let values = body.values.iter().map(|(name, entry)| (name, entry.1));
    if let Some((name, _)) =
        values.chain(body.blocks.iter().map(|(name, entry)| (name, entry.1))).find(|entry| !entry.1)
    {
        return r.fail(&format!("a definition of {name}"));
    }
    r.take();
    r.end_line().map(|()| body.function)
}

/// Names may be used before they are defined; each records whether it has been.
struct Body<'a> {
    function: Function,
    values: FxHashMap<&'a str, (Value, bool)>,
    blocks: FxHashMap<&'a str, (BlockId, bool)>,
}

impl<'a> Body<'a> {
    /// `name ("(" typed-names ")")? "cold"? unroll? ":" instruction* terminator`
    fn block(&mut self, r: &mut Reader<'a>) -> Parsed<()> {
        let id = self.block_name(r, true)?;
        if r.peek() == "(" {
            self.function.blocks[id].params = r.list(ROUND, |r| self.definition(r))?;
        }
        self.function.blocks[id].cold = r.eat("cold");
        self.function.blocks[id].unroll = r.word().unwrap_or_default();
        r.expect(":")?;
        loop {
            r.end_line()?;
            if let Some(terminator) = self.terminator(r)? {
                self.function.blocks[id].terminator = terminator;
                return r.end_line();
            }
            let value = self.instruction(r)?;
            self.function.blocks[id].insts.push(value);
        }
    }

    fn block_name(&mut self, r: &mut Reader<'a>, defines: bool) -> Parsed<BlockId> {
        let first = self.blocks.is_empty();
        let make = || (if first { Function::ENTRY } else { self.function.add_block() }, false);
        let (id, defined) = self.blocks.entry(r.name()?).or_insert_with(make);
        if defines && std::mem::replace(defined, true) { r.fail("one definition of each block") } else { Ok(*id) }
    }

    fn value_name(&mut self, r: &mut Reader<'a>, defines: bool) -> Parsed<Value> {
        let make = || (self.function.add_value(Op::Param, Type::VOID, &[], Location::default()), false);
        let (value, defined) = self.values.entry(r.name()?).or_insert_with(make);
        if defines && std::mem::replace(defined, true) { r.fail("one definition of each value") } else { Ok(*value) }
    }

    /// `name (":" type)?`
    fn definition(&mut self, r: &mut Reader<'a>) -> Parsed<Value> {
        let value = self.value_name(r, true)?;
        if r.eat(":") {
            self.function.values[value].ty = r.ty()?;
        }
        Ok(value)
    }

    /// `(definition "=")? operation operands ("@" n ":" n ":" n)?`
    fn instruction(&mut self, r: &mut Reader<'a>) -> Parsed<Value> {
        let value = if matches!(r.peek_second(), ":" | "=") {
            let value = self.definition(r)?;
            r.expect("=").map(|()| value)?
        } else {
            self.function.add_value(Op::Param, Type::VOID, &[], Location::default())
        };
        let (op, args) = (self.operation(r)?, self.operands(r)?);
        let location = match r.eat("@") {
            true => Location { file: r.number()?, line: r.setting(":", 0)?, column: r.setting(":", 0)? },
            false => Location::default(),
        };
        self.function.values[value] = Inst { op, ty: self.function.ty(value), args, location };
        Ok(value)
    }

    fn operation(&mut self, r: &mut Reader<'a>) -> Parsed<Op> {
        let plain = r.word().or_else(|| r.word().map(Op::Unary)).or_else(|| r.word().map(Op::Binary));
        if let Some(op) = plain.or_else(|| r.word().map(Op::Compare)).or_else(|| r.word().map(Op::Convert)) {
            return Ok(op);
        }
        if let Some(query) = r.word() {
            return Ok(Op::WorkItem(query, r.number()?));
        }
        let start = *r;
        let op = match r.take() {
            "load" => Some(Op::Load(access(r)?)),
            "store" => Some(Op::Store(access(r)?)),
            "atomic" => Some(Op::Atomic(r.named()?, r.named()?)),
            "sub_group_combine" => Some(Op::SubGroupCombine(r.named()?, r.named()?)),
            "narrow" => Some(Op::Narrow(r.named()?, r.named()?)),
            "call" => r.entity("fn").map(Op::Call),
            "result" => Some(Op::CallResult(r.number()?)),
            "address" => r.entity("slot").map(Op::SlotAddress).or_else(|| r.entity("global").map(Op::GlobalAddress)),
            "arg" => Some(Op::Arg(r.number()?)),
            "service" => Some(Op::Service(r.named()?)),
            "is_in" => Some(Op::IsInSpace(r.named()?)),
            "extract" => Some(Op::Extract(r.number()?)),
            "shuffle" => Some(Op::Shuffle(self.function.add_table(&r.list(SQUARE, Reader::number)?))),
            _ => None,
        };
        op.map_or_else(|| start.fail("an operation"), Ok)
    }

    fn terminator(&mut self, r: &mut Reader<'a>) -> Parsed<Option<Terminator>> {
        Ok(if r.eat("jump") {
            Some(Terminator::Jump(self.edge(r)?))
        } else if r.eat("branch") {
            let condition = self.operand(r)?;
            let mut edge = || r.expect(",").and_then(|()| self.edge(r));
            Some(Terminator::Branch(condition, [edge()?, edge()?]))
        } else if r.eat("return") {
            Some(Terminator::Return(self.operands(r)?))
        } else {
            None
        })
    }

    fn edge(&mut self, r: &mut Reader<'a>) -> Parsed<Edge> {
        let to = self.block_name(r, false)?;
        let args = if r.peek() == "(" { r.list(ROUND, |r| self.operand(r))?.into() } else { Values::new() };
        Ok(Edge { to, args })
    }

    fn operands(&mut self, r: &mut Reader<'a>) -> Parsed<Values> {
        let mut values = Values::new();
        while if values.is_empty() { !r.at_line_end() && r.peek() != "@" } else { r.eat(",") } {
            values.push(self.operand(r)?);
        }
        Ok(values)
    }

    /// `name | "true" | "false" | (number | "[" numbers "]") ":" type`
    fn operand(&mut self, r: &mut Reader<'a>) -> Parsed<Value> {
        let lanes = if r.peek() == "[" {
            r.list(SQUARE, |r| Ok(r.take()))?
        } else if r.peek_second() == ":" {
            vec![r.take()]
        } else if let Some(truth) = r.accept(|token| token.parse::<bool>().ok()) {
            return Ok(self.function.constant(Type::BOOL, truth.into()));
        } else {
            return self.value_name(r, false);
        };
        r.expect(":")?;
        let ty = r.ty()?;
        match lanes.iter().map(|lane| bits(ty.scalar, lane)).collect::<Option<Vec<_>>>() {
            Some(lanes) if !lanes.is_empty() => Ok(self.function.constant_lanes(ty, &lanes)),
            _ => r.fail(&format!("a constant of type {ty} before this")),
        }
    }
}

fn access(r: &mut Reader<'_>) -> Parsed<Access> {
    Ok(Access {
        space: r.named()?,
        width: r.word().unwrap_or(Width::Full),
        scale: r.setting("scale", 1)?,
        offset: r.setting("offset", 0)?,
        align: r.setting("align", 1)?,
        volatile: r.eat("volatile"),
    })
}

fn bits(scalar: Scalar, text: &str) -> Option<u64> {
    if let Some(digits) = text.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok();
    }
    match scalar {
        Scalar::Bool => text.parse::<bool>().ok().map(u64::from),
        Scalar::F32 => text.parse::<f32>().ok().map(|value| value.to_bits().into()),
        Scalar::F64 => text.parse::<f64>().ok().map(f64::to_bits),
        _ => text.parse::<i64>().ok().map(|value| value as u64),
    }
}
