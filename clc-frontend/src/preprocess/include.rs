//! `#include`: finding headers, and the stack of open files.

use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::lexer::Lexer;
use super::{Dependency, MAX_BYTES, MAX_INCLUDE_DEPTH, Preprocessor};
use crate::source::Span;
use crate::token::{Token, TokenKind};

/// What trying a path counts against the limit on text, so that the number of tries is bounded too.
const LOOKUP_COST: usize = 256;

#[derive(Default)]
pub struct OpenFile {
    pub lexer: Lexer,
    /// An index into `Files::headers`; `None` for the program's own source.
    pub header: Option<usize>,
    /// How many conditionals were open before this file was.
    pub outer_conditionals: usize,
}

struct Header {
    path: PathBuf,
    text: Arc<[u8]>,
    start: Span,
    once: bool,
}

#[derive(Default)]
pub struct Files {
    headers: Vec<Header>,
    /// By the path tried, and by the canonical path, so that a file is one header under any name.
    on_disk: FxHashMap<PathBuf, Option<usize>>,
    /// By index into `Input::headers`.
    in_memory: FxHashMap<usize, usize>,
    /// Where the group skipped from a header and offset ends, so that a guarded header is scanned once.
    pub group_ends: FxHashMap<(usize, usize), usize>,
    pub dependencies: Vec<Dependency>,
}

pub struct HeaderName {
    path: PathBuf,
    is_quoted: bool,
    span: Span,
}

impl HeaderName {
    fn new(text: &[u8], is_quoted: bool, span: Span) -> Self {
        Self { path: String::from_utf8_lossy(text).into_owned().into(), is_quoted, span }
    }
}

impl Preprocessor<'_> {
    pub(super) fn include(&mut self, span: Span) {
        let angled = self.file.lexer.angled_name().map(|name| HeaderName::new(&name, false, span));
        let line = self.read_line();
        let Some(name) = angled.or_else(|| self.header_name(&line)) else { return };
        let Some(index) = self.find_header(&name) else {
            return self.fatal(name.span, format!("'{}' file not found", name.path.display()));
        };
        let Header { ref text, start, once, .. } = self.files.headers[index];
        let text = text.clone();
        if self.includers.len() == MAX_INCLUDE_DEPTH {
            self.fatal(span, format!("#include nests past the limit of {MAX_INCLUDE_DEPTH} levels"));
        } else if !once && self.use_bytes(text.len(), span) {
            let outer_conditionals = self.conditionals.len();
            let file = OpenFile { lexer: Lexer::new(text, start), header: Some(index), outer_conditionals };
            self.includers.push(std::mem::replace(&mut self.file, file));
        }
    }

    /// Goes back to the including file, or returns false if there is none.
    #[inline(never)]
    pub(super) fn leave_file(&mut self) -> bool {
        self.report_open_conditionals();
        self.includers.pop().map(|includer| self.file = includer).is_some()
    }

    pub(super) fn mark_once(&mut self) {
        if let Some(index) = self.file.header {
            self.files.headers[index].once = true;
        }
    }

    /// `"name"` or `<name>`, or macros that give one.
    pub(super) fn header_name(&mut self, line: &[Token]) -> Option<HeaderName> {
        let span = line[0].span;
        let tokens = if line[0].kind == TokenKind::Identifier { &self.expand_line(line, false) } else { line };
        match (tokens[0].kind, tokens.iter().position(|token| token.kind == TokenKind::Greater)) {
            (TokenKind::String, _) => {
                let text = self.sources.symbols.bytes(tokens[0].symbol);
                Some(HeaderName::new(&text[1..text.len() - 1], true, span))
            }
            (TokenKind::Less, Some(end)) => Some(HeaderName::new(&self.spell(&tokens[1..end], false), false, span)),
            _ => {
                self.error(span, "expected \"FILENAME\" or <FILENAME>");
                None
            }
        }
    }

    /// Looks in memory and then on disk: beside the includer, in the `-I` folders, and in the working folder.
    pub(super) fn find_header(&mut self, name: &HeaderName) -> Option<usize> {
        let includer = self.file.header.filter(|_| name.is_quoted).map(|index| &self.files.headers[index].path);
        let beside = includer.and_then(|path| path.parent()).map(|folder| folder.join(&name.path));
        let in_folders = self.input.options.include_folders.iter().map(|folder| folder.join(&name.path));
        let paths: Vec<_> = beside.into_iter().chain(in_folders).chain([name.path.clone()]).collect();
        if !self.use_bytes(paths.iter().map(|path| LOOKUP_COST + path.as_os_str().len()).sum(), name.span) {
            return None;
        }
        let in_memory = paths.iter().find_map(|path| self.header_in_memory(path));
        in_memory.or_else(|| paths.iter().find_map(|path| self.header_on_disk(path, name.span)))
    }

    fn header_in_memory(&mut self, path: &Path) -> Option<usize> {
        let wanted = simplified(path);
        let given = self.input.headers.iter().position(|(name, _)| simplified(Path::new(name)) == wanted)?;
        if let Some(&index) = self.files.in_memory.get(&given) {
            return Some(index);
        }
        let (name, text) = self.input.headers[given];
        let index = self.add_header(Path::new(name), text)?;
        self.files.in_memory.insert(given, index);
        Some(index)
    }

    fn header_on_disk(&mut self, path: &Path, span: Span) -> Option<usize> {
        if let Some(&known) = self.files.on_disk.get(path) {
            return known;
        }
        // Only plain files: reading a pipe or a device might never end.
        let canonical = path.is_file().then(|| path.canonicalize().ok()).flatten();
        let index = canonical.and_then(|canonical| {
            let index = self.files.on_disk.get(&canonical).copied().unwrap_or_else(|| self.read_header(path, span));
            self.files.on_disk.insert(canonical, index);
            index
        });
        self.files.on_disk.insert(path.into(), index);
        let content = index.map(|index| self.files.headers[index].text.clone());
        self.files.dependencies.push(Dependency { path: path.into(), content });
        index
    }

    fn read_header(&mut self, path: &Path, span: Span) -> Option<usize> {
        let mut text = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| {
            text.reserve(file.metadata()?.len().min(MAX_BYTES as u64) as usize + 1);
            file.take(MAX_BYTES as u64 + 1).read_to_end(&mut text)
        });
        if let Err(error) = read {
            self.fatal(span, format!("cannot read '{}': {error}", path.display()));
        }
        self.add_header(path, &text)
    }

    fn add_header(&mut self, path: &Path, text: &[u8]) -> Option<usize> {
        if !self.use_bytes(text.len(), Span::default()) {
            return None;
        }
        let text = Arc::<[u8]>::from(text);
        let start = self.sources.map.add(path.to_string_lossy(), text.clone());
        self.files.headers.push(Header { path: path.into(), text, start, once: false });
        Some(self.files.headers.len() - 1)
    }
}

/// The path's components, with `.` and `..` resolved by spelling alone.
fn simplified(path: &Path) -> Vec<Component<'_>> {
    let mut components = Vec::new();
    for component in path.components() {
        match (component, components.last()) {
            (Component::CurDir, _) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = components.pop(),
            _ => components.push(component),
        }
    }
    components
}
