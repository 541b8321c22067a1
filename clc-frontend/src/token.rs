//! Tokens, as the preprocessor hands them to the parser.

use crate::source::Span;
use crate::symbol::{Symbol, Symbols};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: TokenKind,
    /// For the preprocessor's own use.
    pub flags: u8,
    /// The spelling of an identifier, a literal (with its quotes) or a stray character.
    pub symbol: Symbol,
    pub span: Span,
}

impl Token {
    pub fn is_identifier(self, symbol: Symbol) -> bool {
        self.kind == TokenKind::Identifier && self.symbol == symbol
    }

    pub fn spelling(self, symbols: &Symbols) -> &[u8] {
        self.kind.punctuation().map_or_else(|| symbols.bytes(self.symbol), str::as_bytes)
    }
}

/// The pragmas that the parser acts on. Like any pragma, one can stand between any two tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pragma {
    /// `OPENCL FP_CONTRACT`, `STDC FP_CONTRACT` or `clang fp contract`; `DEFAULT` is on.
    Contract(bool),
    /// `unroll`, `nounroll` or `clang loop unroll`. 1 forbids unrolling; 0 means as far as possible.
    Unroll(u8),
    /// `OPENCL EXTENSION name : enable` or `disable`. The token's symbol is the name.
    Extension(bool),
}

macro_rules! token_kinds {
    ($($name:ident = $text:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum TokenKind {
            /// Keywords too.
            Identifier,
            /// A preprocessing number, not yet checked.
            Number,
            Character,
            /// Adjacent strings are not joined.
            String,
            Pragma(Pragma),
            /// A stray character or an unclosed quote. The preprocessor reports and drops these.
            Other,
            /// Ends every token list.
            End,
            $($name,)*
        }

        impl TokenKind {
            pub const fn punctuation(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => Some($text),)*
                    _ => None,
                }
            }
        }
    };
}

token_kinds! {
    LeftParen = "(", RightParen = ")", LeftBracket = "[", RightBracket = "]", LeftBrace = "{", RightBrace = "}",
    Dot = ".", Arrow = "->", Comma = ",", Semicolon = ";", Colon = ":", Question = "?", Ellipsis = "...",
    Plus = "+", Minus = "-", Star = "*", Slash = "/", Percent = "%", PlusPlus = "++", MinusMinus = "--",
    Amp = "&", Pipe = "|", Caret = "^", Tilde = "~", Bang = "!", AmpAmp = "&&", PipePipe = "||",
    Shl = "<<", Shr = ">>", Less = "<", Greater = ">", LessEqual = "<=", GreaterEqual = ">=",
    EqualEqual = "==", BangEqual = "!=", Equal = "=",
    PlusEqual = "+=", MinusEqual = "-=", StarEqual = "*=", SlashEqual = "/=", PercentEqual = "%=",
    AmpEqual = "&=", PipeEqual = "|=", CaretEqual = "^=", ShlEqual = "<<=", ShrEqual = ">>=",
    Hash = "#", HashHash = "##",
}

impl TokenKind {
    /// How tightly a binary operator binds: 1 for `||` up to 10 for `*`.
    pub const fn precedence(self) -> Option<u8> {
        Some(match self {
            Self::PipePipe => 1,
            Self::AmpAmp => 2,
            Self::Pipe => 3,
            Self::Caret => 4,
            Self::Amp => 5,
            Self::EqualEqual | Self::BangEqual => 6,
            Self::Less | Self::Greater | Self::LessEqual | Self::GreaterEqual => 7,
            Self::Shl | Self::Shr => 8,
            Self::Plus | Self::Minus => 9,
            Self::Star | Self::Slash | Self::Percent => 10,
            _ => return None,
        })
    }
}
