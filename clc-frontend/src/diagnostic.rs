//! Errors and warnings, and the build log made from them.

use std::fmt::Write;

use crate::options::Warnings;
use crate::source::{Location, Sources, Span};

/// Errors past this many are dropped, and the build should stop.
pub const MAX_ERRORS: usize = 20;
const MAX_WARNINGS: usize = 100;
const MAX_MESSAGE_CHARS: usize = 1000;
const MAX_MACRO_NOTES: usize = 6;
/// How many bytes of a long line are quoted on each side of the caret.
const QUOTE_REACH: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Severity {
    Error,
    Warning,
    Note,
}

#[derive(Debug, Default)]
pub struct Diagnostics {
    policy: Warnings,
    entries: Vec<(Severity, Span, String)>,
    errors: usize,
    warnings: usize,
    last_was_kept: bool,
}

impl Diagnostics {
    pub fn new(policy: Warnings) -> Self {
        Self { policy, ..Self::default() }
    }

    pub fn error(&mut self, span: Span, message: impl Into<String>) {
        self.errors += 1;
        self.add(self.errors <= MAX_ERRORS, Severity::Error, span, message);
    }

    pub fn warning(&mut self, span: Span, message: impl Into<String>) {
        match self.policy {
            Warnings::Hide => self.last_was_kept = false,
            Warnings::AreErrors => self.error(span, message),
            Warnings::Show => {
                self.warnings += 1;
                self.add(self.warnings <= MAX_WARNINGS, Severity::Warning, span, message);
            }
        }
    }

    /// Adds to the last error or warning, and is dropped if that was.
    pub fn note(&mut self, span: Span, message: impl Into<String>) {
        self.add(self.last_was_kept, Severity::Note, span, message);
    }

    fn add(&mut self, keep: bool, severity: Severity, span: Span, message: impl Into<String>) {
        self.last_was_kept = keep;
        if keep {
            self.entries.push((severity, span, message.into()));
        }
    }

    pub fn error_count(&self) -> usize {
        self.errors
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Whether further errors would be dropped.
    pub fn is_full(&self) -> bool {
        self.errors >= MAX_ERRORS
    }

    /// The build log; empty if nothing was reported.
    pub fn render(&self, sources: &Sources) -> String {
        let mut log = String::new();
        for (severity, span, message) in &self.entries {
            write_entry(&mut log, sources.map.locate(*span), *severity, message);
            let mut inner = *span;
            let mut notes = Vec::new();
            for (name, used_at) in sources.map.expansions(*span) {
                notes.extend(sources.map.locate_spelling(inner).map(|location| (name, location)));
                inner = used_at;
            }
            for &(name, location) in notes.iter().take(MAX_MACRO_NOTES).rev() {
                let message = format!("expanded from macro '{}'", sources.symbols.text(name));
                write_entry(&mut log, Some(location), Severity::Note, &message);
            }
        }
        if self.warnings > MAX_WARNINGS {
            let _ = writeln!(log, "note: {} more warnings are not shown", self.warnings - MAX_WARNINGS);
        }
        if self.is_full() {
            let _ = writeln!(log, "note: stopped after {MAX_ERRORS} errors");
        }
        log
    }
}

fn write_entry(log: &mut String, location: Option<Location<'_>>, severity: Severity, message: &str) {
    let label = match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "note",
    };
    if let Some(Location { name, line, column, .. }) = location {
        let _ = write!(log, "{}:{line}:{column}: ", printable(name));
    }
    let _ = writeln!(log, "{label}: {}", printable(message));
    if let Some(Location { text, column, .. }) = location {
        let (before, after) = text.split_at(text.len().min(column as usize - 1));
        let shown = |bytes| printable(&String::from_utf8_lossy(bytes));
        let cut = |part: &[u8]| if part.len() > QUOTE_REACH { "..." } else { "" };
        let lead = format!("{}{}", cut(before), shown(&before[before.len().saturating_sub(QUOTE_REACH)..]));
        let _ = writeln!(log, "{lead}{}{}", shown(&after[..after.len().min(QUOTE_REACH)]), cut(after));
        let _ = writeln!(log, "{:1$}^", "", lead.chars().count());
    }
}

/// The log is a C string that ends up on terminals, so the program's control characters stay out of it.
fn printable(text: &str) -> String {
    text.chars().take(MAX_MESSAGE_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
