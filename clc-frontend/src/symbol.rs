//! Interned spellings. Comparing two symbols compares their text.

use std::borrow::Cow;
use std::hash::Hasher;

use once_cell::sync::Lazy;
use rustc_hash::FxHasher;

/// A spelling in one build's [`Symbols`]. Indices are dense, so a `Vec` serves as a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(u32);

impl Symbol {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

macro_rules! known_symbols {
    ($($name:ident = $text:literal,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "numbers the constants of the same names")]
        enum Known { $($name,)* }

        const KNOWN: &[&str] = &[$($text,)*];

        /// Symbols that are the same in every build, and so can be matched on.
        pub mod sym {
            $(pub const $name: super::Symbol = super::Symbol(super::Known::$name as u32);)*
        }
    };
}

known_symbols! {
    EMPTY = "",
    // The preprocessor.
    DEFINE = "define", DEFINED = "defined", ELIF = "elif", ELIFDEF = "elifdef", ELIFNDEF = "elifndef",
    ENDIF = "endif", ERROR = "error", IFDEF = "ifdef", IFNDEF = "ifndef", INCLUDE = "include",
    LINE = "line", PRAGMA = "pragma", UNDEF = "undef", WARNING = "warning",
    VA_ARGS = "__VA_ARGS__", VA_OPT = "__VA_OPT__",
    // C.
    AUTO = "auto", BREAK = "break", CASE = "case", CHAR = "char", CONST = "const", CONTINUE = "continue",
    DEFAULT = "default", DO = "do", DOUBLE = "double", ELSE = "else", ENUM = "enum", EXTERN = "extern",
    FLOAT = "float", FOR = "for", GOTO = "goto", IF = "if", INLINE = "inline", INT = "int", LONG = "long",
    REGISTER = "register", RESTRICT = "restrict", RETURN = "return", SHORT = "short", SIGNED = "signed",
    SIZEOF = "sizeof", STATIC = "static", STRUCT = "struct", SWITCH = "switch", TYPEDEF = "typedef",
    UNION = "union", UNSIGNED = "unsigned", VOID = "void", VOLATILE = "volatile", WHILE = "while",
    // OpenCL C.
    BOOL = "bool", FALSE = "false", HALF = "half", TRUE = "true",
}

static INITIAL: Lazy<Symbols> = Lazy::new(|| {
    let mut symbols = Symbols { text: Vec::new(), starts: vec![0], slots: vec![Slot::FREE; 1024] };
    for (index, text) in KNOWN.iter().enumerate() {
        assert_eq!(symbols.intern(text).index(), index, "{text} is listed twice");
    }
    symbols
});

#[derive(Clone, Copy)]
struct Slot {
    hash: u32,
    symbol: Symbol,
}

impl Slot {
    const FREE: Self = Self { hash: 0, symbol: Symbol(u32::MAX) };

    fn is_free(self) -> bool {
        self.symbol == Self::FREE.symbol
    }
}

/// The interner. It is three flat arrays, so that each build starts from a cheap copy of a prepared one.
#[derive(Clone)]
pub struct Symbols {
    text: Vec<u8>,
    /// Symbol `n` is `text[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    /// Open addressing, at most half full.
    slots: Vec<Slot>,
}

impl Default for Symbols {
    fn default() -> Self {
        INITIAL.clone()
    }
}

impl Symbols {
    pub fn intern(&mut self, text: impl AsRef<[u8]>) -> Symbol {
        let text = text.as_ref();
        let hash = hash(text);
        // Spellings are short, and a call to `memcmp` costs more than comparing them.
        let index = self.probe(hash, |symbol| self.bytes(symbol).iter().eq(text));
        if !self.slots[index].is_free() {
            return self.slots[index].symbol;
        }
        let symbol = Symbol(self.count() as u32);
        self.text.extend_from_slice(text);
        self.starts.push(self.text.len() as u32);
        self.slots[index] = Slot { hash, symbol };
        if self.count() * 2 > self.slots.len() {
            self.grow();
        }
        symbol
    }

    /// The symbol for `text`, if the build has met it.
    pub fn find(&self, text: impl AsRef<[u8]>) -> Option<Symbol> {
        let text = text.as_ref();
        let slot = self.slots[self.probe(hash(text), |symbol| self.bytes(symbol) == text)];
        (!slot.is_free()).then_some(slot.symbol)
    }

    pub fn bytes(&self, symbol: Symbol) -> &[u8] {
        &self.text[self.starts[symbol.index()] as usize..self.starts[symbol.index() + 1] as usize]
    }

    pub fn text(&self, symbol: Symbol) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(symbol))
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The slot that holds the wanted symbol, or the free one where it belongs.
    fn probe(&self, hash: u32, is_wanted: impl Fn(Symbol) -> bool) -> usize {
        let mask = self.slots.len() - 1;
        let mut index = hash as usize & mask;
        loop {
            let slot = self.slots[index];
            if slot.is_free() || (slot.hash == hash && is_wanted(slot.symbol)) {
                return index;
            }
            index = (index + 1) & mask;
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Slot::FREE; self.slots.len() * 4];
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| !slot.is_free()) {
            let index = self.probe(slot.hash, |_| false);
            self.slots[index] = slot;
        }
    }
}

fn hash(text: &[u8]) -> u32 {
    let mut hasher = FxHasher::default();
    hasher.write(text);
    hasher.finish() as u32
}
