//! What names mean, scope by scope.

use super::native::{Flag, Native};
use super::words::{self, Keyword};
use super::{Parsed, Parser};
use crate::ast::{FuncId, VarId};
use crate::library::{self, Companion, Entry};
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind};
use crate::types::Type;

#[derive(Clone, Copy)]
pub enum Binding {
    Var(VarId),
    /// The latest of its overloads.
    Function(FuncId),
    Type(Type),
    Constant(Type, u64),
    Native(Native),
    Builtins(&'static [Entry]),
    Typeof,
    // Only the builtin library has these.
    VectorOf,
    Companion(Companion),
    Repeat,
    Flag(Flag),
}

/// What a spelling is before any declaration. It is worked out when first asked for.
#[derive(Clone, Copy)]
pub enum Word {
    Unread,
    Keyword(Keyword),
    /// No keyword, and not yet looked for in the library.
    Name,
    Meaning {
        binding: Option<Binding>,
        is_public: bool,
    },
}

#[derive(Clone, Copy)]
struct Declared {
    key: usize,
    binding: Binding,
    /// The value that `latest[key]` had before.
    hidden: u32,
}

#[derive(Default)]
pub struct Scopes {
    declared: Vec<Declared>,
    /// For each name and each tag, one more than the index of its latest declaration.
    latest: Vec<u32>,
    /// Where the innermost scope starts.
    start: usize,
    /// Declarations before this are the program's, and hidden while a builtin is read.
    floor: usize,
}

/// Ordinary names and tags are kept apart.
#[derive(Clone, Copy)]
pub enum Key {
    Name(Symbol),
    Tag(Symbol),
}

impl Key {
    fn index(self) -> usize {
        match self {
            Self::Name(name) => name.index() * 2,
            Self::Tag(tag) => tag.index() * 2 + 1,
        }
    }
}

impl Scopes {
    pub fn declare(&mut self, key: Key, binding: Binding) {
        let key = key.index();
        if key >= self.latest.len() {
            self.latest.resize(key + 256, 0);
        }
        self.declared.push(Declared { key, binding, hidden: self.latest[key] });
        self.latest[key] = self.declared.len() as u32;
    }

    fn find_from(&self, key: Key, start: usize) -> Option<Binding> {
        let end = *self.latest.get(key.index())? as usize;
        (end > start).then(|| self.declared[end - 1].binding)
    }

    pub fn find(&self, key: Key) -> Option<Binding> {
        self.find_from(key, self.floor)
    }

    pub fn find_innermost(&self, key: Key) -> Option<Binding> {
        self.find_from(key, self.start)
    }
}

impl Parser<'_> {
    pub fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scopes.start, self.scopes.declared.len());
        let result = work(self);
        let Scopes { declared, latest, start, .. } = &mut self.scopes;
        declared.drain(std::mem::replace(start, outer)..).rev().for_each(|gone| latest[gone.key] = gone.hidden);
        result
    }

    /// A scope that sees none of the program's declarations.
    pub fn isolated<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let floor = std::mem::replace(&mut self.scopes.floor, self.scopes.declared.len());
        let result = self.scoped(work);
        self.scopes.floor = floor;
        result
    }

    #[inline]
    pub fn keyword_of(&mut self, token: Token) -> Option<Keyword> {
        if token.kind != TokenKind::Identifier {
            return None;
        }
        match self.words.get(token.symbol.index()) {
            Some(&Word::Keyword(keyword)) => Some(keyword),
            Some(Word::Unread) | None => self.read_word(token.symbol),
            Some(_) => None,
        }
    }

    #[cold]
    fn read_word(&mut self, symbol: Symbol) -> Option<Keyword> {
        let keyword = words::keyword(self.sources.symbols.bytes(symbol), self.dialect.version);
        self.set_word(symbol, keyword.map_or(Word::Name, Word::Keyword));
        keyword
    }

    fn set_word(&mut self, symbol: Symbol, word: Word) {
        if symbol.index() >= self.words.len() {
            self.words.resize(self.sources.symbols.count() + 64, Word::Unread);
        }
        self.words[symbol.index()] = word;
    }

    /// The meaning of a name that is no keyword.
    #[inline]
    pub fn lookup(&mut self, name: Symbol) -> Option<Binding> {
        self.scopes.find(Key::Name(name)).or_else(|| self.predeclared(name))
    }

    pub fn predeclared(&mut self, name: Symbol) -> Option<Binding> {
        if !matches!(self.words.get(name.index()), Some(Word::Meaning { .. })) {
            self.find_meaning(name);
        }
        match self.words[name.index()] {
            Word::Meaning { binding, is_public } if is_public || self.in_builtin() => binding,
            _ => None,
        }
    }

    #[cold]
    fn find_meaning(&mut self, name: Symbol) {
        let spelling = self.sources.symbols.bytes(name);
        let (binding, is_public) = if let Some(binding) = words::predeclared(spelling, &mut self.unit.types) {
            (Some(binding), true)
        } else if let Some(binding) = words::intrinsic(spelling) {
            (Some(binding), false)
        } else {
            match library::find(spelling) {
                [] => (None, true),
                [entry] if !entry.is_function() => {
                    self.set_word(name, Word::Name);
                    if entry.is_public() || self.in_builtin() {
                        self.set_word(name, Word::Meaning { binding: None, is_public: true });
                        _ = self.declare_from_library(entry);
                    }
                    return;
                }
                entries => (Some(Binding::Builtins(entries)), entries.iter().any(Entry::is_public)),
            }
        };
        self.set_word(name, Word::Meaning { binding, is_public });
    }

    /// Reads a table, typedef or enum of the library, and keeps what it declares.
    fn declare_from_library(&mut self, entry: &'static Entry) -> Parsed<()> {
        self.in_library(entry, false, |parser| {
            parser.external_declaration()?;
            for at in parser.scopes.start..parser.scopes.declared.len() {
                let Declared { key, binding, .. } = parser.scopes.declared[at];
                if key % 2 == 0 {
                    parser.words[key / 2] = Word::Meaning { binding: Some(binding), is_public: entry.is_public() };
                }
            }
            Ok(())
        })
    }
}
