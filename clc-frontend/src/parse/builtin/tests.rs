//! The library is read lazily, so only this shows a slip in a builtin that no other test calls.

use std::collections::BTreeSet;

use super::*;
use crate::diagnostic::Diagnostics;
use crate::options::Options;
use crate::parse::Dialect;
use crate::source::Sources;
use crate::{Output, library, lower};

/// Every choice of values for the variables that the entry's name leaves open.
fn choices(entry: &Entry) -> Vec<Choice> {
    let mut choices = vec![entry.choice];
    for (at, values) in entry.template().values.iter().enumerate().filter(|(at, _)| entry.choice[*at] == FREE) {
        let with = |mut choice: Choice, position| {
            choice[at] = position as u8;
            choice
        };
        choices = choices.iter().flat_map(|&choice| (0..values.len()).map(move |value| with(choice, value))).collect();
    }
    choices
}

impl Parser<'_> {
    /// The type of some argument that suits a pattern.
    fn sample(&mut self, instance: Instance, pattern: &Pattern, space: Space) -> Type {
        let access = pattern.access.unwrap_or(AccessMode::ReadOnly);
        let base = self.base_type(instance.entry.template(), instance.choice, &pattern.base).unwrap_or(Type::VOID);
        match self.unit.types.kind(base) {
            _ if pattern.is_pipe => self.unit.types.intern(Kind::Pipe(Type::INT, access)),
            Kind::Image(kind, _) => self.unit.types.intern(Kind::Image(kind, access)),
            _ => self.unit.types.pointer_to(base.in_space(space)),
        }
    }
}

fn faults(entries: &'static [Entry], options: &Options, space: Space, seen: &mut BTreeSet<(u16, Choice)>) -> String {
    let (mut sources, mut diagnostics) = (Sources::default(), Diagnostics::default());
    let tokens = preprocess_fragment("", b"", &mut sources, &mut diagnostics);
    let dialect = Dialect { version: 300, has_generic_space: true, has_global_variables: true, shallowness: 1 };
    let mut parser = Parser::new(tokens, options, dialect, &mut sources, &mut diagnostics);
    for entry in entries.iter().filter(|entry| entry.is_function() && entry.is_public()) {
        for choice in choices(entry).into_iter().filter(|&choice| seen.insert((entry.item, choice))) {
            let instance = Parser::working_instance(Instance { entry, choice, lanes: 1 });
            let given: Vec<_> =
                entry.template().params.iter().map(|(pattern, _)| parser.sample(instance, pattern, space)).collect();
            let id =
                parser.instantiate(instance, &given, Span::default()).unwrap_or_else(|| panic!("{}", entry.origin()));
            parser.complete_builtin(id);
            parser.unit.funcs[id].linkage = Linkage::External;
        }
    }
    let module = lower::module::lower(&mut parser, options, Output::Object);
    match clc_ir::verify::module(&module) {
        Err(fault) if !diagnostics.has_errors() => format!("{fault}\n"),
        _ => diagnostics.render(&sources),
    }
}

fn check_library(options: &str, space: Space) {
    let (options, mut seen) = (Options::parse(options).unwrap(), BTreeSet::new());
    let log: String =
        library::entries().chunks(16).map(|entries| faults(entries, &options, space, &mut seen)).collect();
    assert!(log.is_empty(), "{log}");
}

#[test]
fn every_instance_of_every_builtin_compiles() {
    check_library("", Space::Global);
}

#[test]
fn and_so_it_does_with_relaxed_maths_and_generic_pointers() {
    check_library("-cl-fast-relaxed-math", Space::Generic);
}
