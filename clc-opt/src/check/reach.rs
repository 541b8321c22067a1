//! Finds the object that each pointer comes from, and what the kernel does with each object.

use clc_ir::cfg::Cfg;
use clc_ir::{Binary, Function, Kernel, Module, Op, ParamKind, Space, Value};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::{MAX_ACCESS, Object, ObjectKind, Reach};

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Null,
    /// Memory that only builtins and instrumentation touch.
    Trusted,
    Checked(Reach),
}

pub struct Pointers {
    pub objects: Vec<Object>,
    /// The instruction that gives each object's address.
    pub roots: Vec<Op>,
    /// Whether each may also be accessed through a pointer that is not known to reach it.
    pub escapes: Vec<bool>,
    sources: Vec<Source>,
}

impl Pointers {
    pub fn trace(function: &Function, module: &Module, kernel: &Kernel) -> Self {
        let start =
            |inst: &clc_ir::Inst| if matches!(inst.op, Op::Const(1..)) { Source::Trusted } else { Source::Null };
        let sources = function.values.values().map(start).collect();
        let mut pointers = Self { objects: Vec::new(), roots: Vec::new(), escapes: Vec::new(), sources };
        let order = Cfg::new(function).order;
        let mut numbers = FxHashMap::default();
        let mut again = true;
        while std::mem::take(&mut again) {
            for &block in &order {
                for &value in &function[block].insts {
                    let inst = &function[value];
                    let of = |index: usize| pointers.sources[inst.args[index].index()];
                    pointers.sources[value.index()] = match inst.op {
                        Op::Binary(Binary::PtrAdd) => of(0),
                        Op::Select => pointers.join(of(1), of(2)),
                        Op::Load(_) if of(0) == Source::Trusted => Source::Trusted,
                        Op::Arg(index)
                            if matches!(
                                kernel.params[index as usize].kind,
                                ParamKind::Image(..) | ParamKind::Pipe(_)
                            ) =>
                        {
                            Source::Trusted
                        }
                        Op::Arg(_) | Op::SlotAddress(_) | Op::GlobalAddress(_) => {
                            let add = || pointers.add(inst.op, describe(inst.op, function, module, kernel));
                            Source::Checked(*numbers.entry(inst.op).or_insert_with(add))
                        }
                        _ => Source::Checked(Reach::Anything),
                    };
                }
                for edge in function[block].terminator.edges() {
                    for (param, arg) in function[edge.to].params.iter().zip(&edge.args) {
                        let joined = pointers.join(pointers.sources[param.index()], pointers.sources[arg.index()]);
                        again |= std::mem::replace(&mut pointers.sources[param.index()], joined) != joined;
                    }
                }
            }
        }
        for block in order {
            for &value in &function[block].insts {
                let inst = &function[value];
                let harmless = match inst.op {
                    Op::Load(_) | Op::Store(_) | Op::Atomic(..) => 1,
                    Op::Compare(_) | Op::IsInSpace(_) => 2,
                    _ => 0,
                };
                inst.args.iter().skip(harmless).for_each(|&arg| pointers.note_flow(arg, value));
            }
            for edge in function[block].terminator.edges() {
                edge.args
                    .iter()
                    .zip(&function[edge.to].params)
                    .for_each(|(&arg, &param)| pointers.note_flow(arg, param));
            }
        }
        pointers
    }

    /// `None` if accesses through it need no check.
    pub fn reach(&self, pointer: Value) -> Option<Reach> {
        match self.sources[pointer.index()] {
            Source::Null => Some(Reach::Listed),
            Source::Trusted => None,
            Source::Checked(reach) => Some(reach),
        }
    }

    fn add(&mut self, root: Op, object: Option<Object>) -> Reach {
        let Some(object) = object else { return Reach::Anything };
        self.objects.push(object);
        self.roots.push(root);
        self.escapes.push(false);
        Reach::One(self.objects.len() - 1)
    }

    fn join(&self, a: Source, b: Source) -> Source {
        let is_listed = |source| match source {
            Source::Checked(Reach::One(object)) => self.objects[object].kind != ObjectKind::Slot,
            source => source == Source::Checked(Reach::Listed),
        };
        match (a, b) {
            (Source::Null, other) | (other, Source::Null) => other,
            _ if a == b => a,
            _ => Source::Checked(if is_listed(a) && is_listed(b) { Reach::Listed } else { Reach::Anything }),
        }
    }

    fn note_flow(&mut self, from: Value, to: Value) {
        if let source @ Source::Checked(Reach::One(object)) = self.sources[from.index()] {
            self.escapes[object] |= self.sources[to.index()] != source;
        }
    }
}

fn describe(root: Op, function: &Function, module: &Module, kernel: &Kernel) -> Option<Object> {
    let (name, space, kind, size) = match root {
        Op::SlotAddress(id) => {
            (&function.slots[id].name, Space::Private, ObjectKind::Slot, Some(function.slots[id].size))
        }
        Op::GlobalAddress(id) => {
            let global = &module.globals[id];
            (&global.name, global.space, ObjectKind::Variable(id), Some(global.size))
        }
        Op::Arg(index) => {
            let param = &kernel.params[index as usize];
            let (space, size) = match param.kind {
                ParamKind::Buffer(space) => (space, None),
                ParamKind::Local => (Space::Local, None),
                ParamKind::Bytes { size } => (Space::Constant, Some(size.into())),
                _ => return None,
            };
            (&param.name, space, ObjectKind::Arg(index), size)
        }
        _ => return None,
    };
    Some(Object { name: name.clone(), space, kind, size, is_written: false, cell_bytes: MAX_ACCESS })
}
