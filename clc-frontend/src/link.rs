//! Joins modules, and checks what only a whole program shows.

use std::collections::hash_map::Entry;

use clc_ir::{Callable, FuncId, Function, Global, GlobalId, Linkage, Location, MathFlags, Module, Op, Type};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::options::LinkOptions;

/// A function or a variable, by its module's position.
type Origin<Id> = (usize, Id);

/// The definitions that other modules can see, and the new id of each thing that has been reached.
struct Table<'a, Id: EntityRef> {
    exported: FxHashMap<&'a str, (Origin<Id>, Linkage)>,
    ids: FxHashMap<Origin<Id>, Id>,
    reached: PrimaryMap<Id, Origin<Id>>,
}

impl<'a, Id: EntityRef + std::hash::Hash> Table<'a, Id> {
    fn new() -> Self {
        Self { exported: FxHashMap::default(), ids: FxHashMap::default(), reached: PrimaryMap::new() }
    }

    fn export(&mut self, name: &'a str, origin: Origin<Id>, linkage: Linkage, errors: &mut Vec<String>) {
        match (self.exported.entry(name), linkage) {
            (_, Linkage::Internal) | (Entry::Occupied(_), Linkage::Shared) => {}
            (Entry::Occupied(entry), _) if entry.get().1 == Linkage::External => {
                errors.push(format!("'{name}' is defined more than once"))
            }
            (entry, _) => _ = entry.insert_entry((origin, linkage)),
        }
    }

    fn reach(&mut self, origin: Origin<Id>) -> Id {
        *self.ids.entry(origin).or_insert_with(|| self.reached.push(origin))
    }
}

struct Linker<'a> {
    modules: &'a [&'a Module],
    functions: Table<'a, FuncId>,
    globals: Table<'a, GlobalId>,
    errors: Vec<String>,
}

/// Joins objects and libraries into a library, or into an executable that has no imports. The error is the log.
pub fn link(modules: &[&Module], options: &LinkOptions) -> Result<Module, String> {
    let mut linker = Linker { modules, functions: Table::new(), globals: Table::new(), errors: Vec::new() };
    let (mut linked, mut first_files, mut kernel_names) = (Module::default(), Vec::new(), FxHashSet::default());
    for (at, module) in modules.iter().enumerate() {
        first_files.push(linked.files.len());
        linked.files.extend_from_slice(&module.files);
        for (id, callable) in &module.functions {
            if let Callable::Defined(function, linkage) = callable {
                linker.functions.export(&function.name, (at, id), *linkage, &mut linker.errors);
            }
        }
        for (id, global) in module.globals.iter().filter(|(_, global)| !global.imported) {
            linker.globals.export(&global.name, (at, id), global.linkage, &mut linker.errors);
        }
        for kernel in &module.kernels {
            if !kernel_names.insert(&kernel.name) {
                linker.errors.push(format!("'{}' is defined more than once", kernel.name));
            }
            let math = either(kernel.math, options.math);
            linked.kernels.push(clc_ir::Kernel {
                entry: linker.functions.reach((at, kernel.entry)),
                math,
                ..kernel.clone()
            });
        }
    }
    linker.reach_exports(options.create_library);
    while let Some(&(at, id)) = linker.functions.reached.get(FuncId::new(linked.functions.len())) {
        let mut callable = modules[at].functions[id].clone();
        match &mut callable {
            Callable::Defined(function, _) => linker.renumber(function, at, first_files[at]),
            Callable::Imported { name, .. } if !options.create_library => {
                linker.errors.push(format!("function '{name}' is called but never defined"))
            }
            Callable::Imported { .. } => {}
        }
        linked.functions.push(callable);
    }
    while let Some(&(at, id)) = linker.globals.reached.get(GlobalId::new(linked.globals.len())) {
        let mut global = modules[at].globals[id].clone();
        if global.imported && !options.create_library {
            linker.errors.push(format!("variable '{}' is used but never defined", global.name));
        }
        global.relocations.iter_mut().for_each(|(_, target)| *target = linker.global(at, *target));
        linked.globals.push(global);
    }
    let mut seen = FxHashSet::default();
    let log: String =
        linker.errors.iter().filter(|&error| seen.insert(error)).map(|error| format!("error: {error}\n")).collect();
    if log.is_empty() { check_recursion(&linked).map(|()| linked) } else { Err(log) }
}

fn either(a: MathFlags, b: MathFlags) -> MathFlags {
    MathFlags {
        denormals_are_zero: a.denormals_are_zero || b.denormals_are_zero,
        no_signed_zeros: a.no_signed_zeros || b.no_signed_zeros,
        finite: a.finite || b.finite,
        reassociate: a.reassociate || b.reassociate,
    }
}

fn signature(callable: &Callable) -> (Vec<Type>, &[Type]) {
    match callable {
        Callable::Defined(function, _) => {
            (function.params().iter().map(|&param| function.ty(param)).collect(), &function.results)
        }
        Callable::Imported { params, results, .. } => (params.clone(), results),
    }
}

impl Linker<'_> {
    /// A library keeps all that it exports; an executable keeps its variables, whose size can be asked for.
    fn reach_exports(&mut self, is_library: bool) {
        for (at, module) in self.modules.iter().enumerate() {
            for (id, callable) in module.functions.iter().filter(|_| is_library) {
                if matches!(callable, Callable::Defined(_, Linkage::External | Linkage::Shared)) {
                    self.functions.reach((at, id));
                }
            }
            for (id, global) in module.globals.iter().filter(|(_, global)| global.linkage != Linkage::Internal) {
                if !global.imported && (is_library || global.space == clc_ir::Space::Global) {
                    self.globals.reach((at, id));
                }
            }
        }
    }

    fn function(&mut self, at: usize, id: FuncId) -> FuncId {
        let callable = &self.modules[at].functions[id];
        let mut origin = (at, id);
        if let Callable::Imported { name, .. } = callable
            && let Some(&(defined, _)) = self.functions.exported.get(&name[..])
        {
            origin = defined;
            if signature(callable) != signature(&self.modules[defined.0].functions[defined.1]) {
                self.errors.push(format!("function '{name}' is declared with one type and defined with another"));
            }
        }
        self.functions.reach(origin)
    }

    fn global(&mut self, at: usize, id: GlobalId) -> GlobalId {
        let Global { name, imported, space, size, .. } = &self.modules[at].globals[id];
        let mut origin = (at, id);
        if *imported && let Some(&(defined, _)) = self.globals.exported.get(&name[..]) {
            origin = defined;
            let definition = &self.modules[defined.0].globals[defined.1];
            if definition.space != *space || definition.size < *size {
                self.errors.push(format!("variable '{name}' is declared with one type and defined with another"));
            }
        }
        self.globals.reach(origin)
    }

    fn renumber(&mut self, function: &mut Function, at: usize, first_file: usize) {
        for inst in function.values.values_mut() {
            match &mut inst.op {
                Op::Call(callee) => *callee = self.function(at, *callee),
                Op::GlobalAddress(global) => *global = self.global(at, *global),
                _ => {}
            }
            inst.location = match u16::try_from(usize::from(inst.location.file) + first_file) {
                Ok(file) if inst.location.line > 0 => Location { file, ..inst.location },
                _ => Location::default(),
            };
        }
    }
}

/// The error is a line for the log.
pub fn check_recursion(module: &Module) -> Result<(), String> {
    #[derive(Clone, Copy, Default, PartialEq)]
    enum Visit {
        #[default]
        Not,
        Open,
        Done,
    }
    let calls = |id: FuncId| {
        let function = if let Callable::Defined(function, _) = &module.functions[id] { Some(function) } else { None };
        let insts = function.into_iter().flat_map(|function| function.values.values());
        insts.filter_map(|inst| if let Op::Call(callee) = inst.op { Some((callee, inst.location)) } else { None })
    };
    let (mut visits, mut path) = (SecondaryMap::<FuncId, Visit>::with_capacity(module.functions.len()), Vec::new());
    for root in module.functions.keys() {
        if visits[root] == Visit::Not {
            visits[root] = Visit::Open;
            path.push((root, calls(root)));
        }
        while let Some((caller, rest)) = path.last_mut() {
            let Some((callee, at)) = rest.next() else {
                visits[*caller] = Visit::Done;
                path.pop();
                continue;
            };
            match (visits[callee], &module.functions[callee]) {
                (Visit::Not, _) => {
                    visits[callee] = Visit::Open;
                    path.push((callee, calls(callee)));
                }
                (Visit::Open, Callable::Defined(function, _)) => {
                    let file = module.files.get(usize::from(at.file)).filter(|_| at.line > 0);
                    let place = file.map_or(String::new(), |file| {
                        format!("{}:{}:{}: ", file.name.escape_debug(), at.line, at.column)
                    });
                    return Err(format!(
                        "{place}error: '{}' is called recursively, and OpenCL C has no recursion\n",
                        function.name
                    ));
                }
                _ => {}
            }
        }
    }
    Ok(())
}
