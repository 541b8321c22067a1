//! Cuts the files under `builtins/` into items and indexes them by name, so that a build reads only those it uses.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};

#[path = "src/library/pragma.rs"]
#[allow(dead_code, reason = "the compiler uses the rest")]
mod pragma;
#[path = "build/repeat.rs"]
mod repeat;

use pragma::{Choice, FREE, MAX_VARIABLES, Pragma};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Item {
    origin: String,
    pragma: Option<String>,
    /// A function's signature; empty for other items.
    head: String,
    body: String,
}

#[derive(Default)]
struct Library {
    items: Vec<Item>,
    macros: BTreeMap<String, String>,
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=builtins");
    let mut library = Library::default();
    for path in files(Path::new("builtins"))? {
        let text = repeat::expand(&without_comments(&std::fs::read_to_string(&path)?));
        library.add_file(&path, &text).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    Ok(std::fs::write(out.join("index.rs"), library.index()?)?)
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "cl") {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

/// Keeps the line breaks.
fn without_comments(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some(start) = [text.find("//"), text.find("/*")].into_iter().flatten().min() {
        let (code, comment) = text.split_at(start);
        let end = if comment.starts_with("//") { comment.find('\n') } else { comment.find("*/").map(|end| end + 2) };
        let (comment, rest) = comment.split_at(end.unwrap_or(comment.len()));
        kept += code;
        kept.extend(comment.matches('\n'));
        text = rest;
    }
    kept + text
}

fn is_separator(c: char) -> bool {
    !c.is_ascii_alphanumeric() && c != '_'
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(is_separator).filter(|word| !word.is_empty())
}

impl Library {
    fn add_file(&mut self, path: &Path, text: &str) -> Result<()> {
        let mut lines = text.lines().zip(1..);
        let mut pragma = None;
        while let Some((line, number)) = lines.next() {
            let mut text = line.trim().to_owned();
            let mut extend = |text: &mut String| -> Result<()> {
                let (line, _) = lines.next().ok_or(format!("the item on line {number} does not end"))?;
                Ok(write!(text, "\n{}", line.trim())?)
            };
            while text.starts_with('#') && text.ends_with('\\') {
                extend(&mut text)?;
            }
            if let Some(clauses) = text.strip_prefix("#pragma builtin") {
                pragma = Some(clauses.replace("\\\n", " "));
            } else if let Some(definition) = text.strip_prefix("#define") {
                let name = words(definition).next().ok_or("a macro has no name")?;
                if self.macros.insert(name.into(), text.clone()).is_some() {
                    return Err(format!("{name} is defined twice").into());
                }
            } else if text.starts_with('#') {
                return Err(format!("line {number} has a directive that is no item").into());
            } else if !text.is_empty() {
                while !is_whole(&text) {
                    extend(&mut text)?;
                }
                let (head, body) = text.split_at(body_start(&text).unwrap_or(0));
                let origin = format!("{}:{number}", path.display());
                self.items.push(Item { origin, pragma: pragma.take(), head: head.into(), body: body.into() });
            }
        }
        Ok(())
    }

    /// The definitions of the macros that `text` needs.
    fn macros_for(&self, text: &str) -> String {
        let mut needed: Vec<&str> = Vec::new();
        let mut pending = vec![text];
        while let Some(text) = pending.pop() {
            for definition in words(text).filter_map(|word| self.macros.get(word)) {
                if !needed.contains(&definition.as_str()) {
                    needed.push(definition);
                    pending.push(definition);
                }
            }
        }
        needed.iter().flat_map(|definition| [definition, "\n"]).collect()
    }

    /// A signature with its macros, which take no arguments, replaced.
    fn expanded(&self, head: &str) -> String {
        let replace = |word: &str| {
            self.macros
                .get(word)
                .and_then(|definition| definition.split_once(word))
                .map_or(word.into(), |(_, text)| self.expanded(text))
        };
        let pieces =
            head.split_inclusive(is_separator).map(|piece| piece.split_at(piece.trim_end_matches(is_separator).len()));
        pieces.map(|(word, separator)| replace(word) + separator).collect()
    }

    fn index(&self) -> Result<String> {
        let mut pool = String::new();
        let mut place = |text: &str| {
            pool += text;
            format!("Text({}, {})", pool.len() - text.len(), pool.len())
        };
        let (mut items, mut names) = (String::new(), Vec::new());
        for (index, item) in self.items.iter().enumerate() {
            let clauses = item.pragma.as_deref().unwrap_or("");
            let pragma = Pragma::parse(clauses).map_err(|error| format!("{}: {error}", item.origin))?;
            let is_public = item.pragma.is_some() && !words(&item.head).any(|word| word == "static");
            names.extend(item.names(&pragma).into_iter().map(|(name, choice)| (name, index, choice)));
            let body = self.macros_for(&item.body) + &item.body;
            let [origin, pragma, head, body] =
                [&item.origin, clauses, &self.expanded(&item.head), &body].map(&mut place);
            writeln!(
                items,
                "Item {{ origin: {origin}, pragma: {pragma}, head: {head}, body: {body}, is_public: {is_public} }},"
            )?;
        }
        names.sort();
        let mut entries = String::new();
        for (name, item, choice) in &names {
            writeln!(entries, "Entry {{ name: {}, item: {item}, choice: {choice:?} }},", place(name))?;
        }
        let (item_count, entry_count) = (self.items.len(), names.len());
        Ok(format!(
            "static POOL: &str = {pool:?};\nconst ITEM_COUNT: usize = {item_count};\n\
             static ITEMS: [Item; ITEM_COUNT] = [\n{items}];\nstatic ENTRIES: [Entry; {entry_count}] = [\n{entries}];\n"
        ))
    }
}

/// Where the body of a function starts.
fn body_start(text: &str) -> Option<usize> {
    text.find('{')
        .filter(|&at| text[..at].trim_end().ends_with(')') && !text[..at].contains('=') && !text.starts_with("typedef"))
}

fn is_whole(text: &str) -> bool {
    let end = if body_start(text).is_some() { '}' } else { ';' };
    text.ends_with(end) && text.matches('{').count() == text.matches('}').count()
}

impl Item {
    fn names(&self, pragma: &Pragma<'_>) -> Vec<(String, Choice)> {
        let free = |name: &str| (name.to_owned(), [FREE; MAX_VARIABLES]);
        let mut names: Vec<_> = match &pragma.names[..] {
            [] => self.own_names().into_iter().map(free).collect(),
            names => names.iter().copied().map(free).collect(),
        };
        for (position, variable) in pragma.variables.iter().enumerate() {
            let mark = format!("{{{}}}", variable.name);
            for (name, mut choice) in names.extract_if(.., |(name, _)| name.contains(&mark)).collect::<Vec<_>>() {
                for (at, &value) in variable.values.iter().enumerate() {
                    choice[position] = at as u8;
                    names.push((name.replace(&mark, if value == "1" { "" } else { value }), choice));
                }
            }
        }
        names
    }

    fn own_names(&self) -> Vec<&str> {
        let body = self.body.as_str();
        if !self.head.is_empty() {
            let mut depth = 0;
            let opens = |c| {
                depth += i32::from(c == ')') - i32::from(c == '(');
                c == '(' && depth == 0
            };
            return self
                .head
                .rsplit_once(opens)
                .and_then(|(before, _)| words(before).next_back())
                .into_iter()
                .collect();
        }
        let (before, inside, after) = match (body.find('{'), body.rfind('}')) {
            (Some(open), Some(close)) => (&body[..open], &body[open + 1..close], &body[close..]),
            _ => (body, "", body),
        };
        let declarator = if body.starts_with("typedef") || body.starts_with("enum") { after } else { before };
        let own = declarator.split(['[', '=']).next().and_then(|declarator| words(declarator).next_back());
        let enumerators = if words(before).any(|word| word == "enum") { inside } else { "" };
        enumerators.split(',').filter_map(|enumerator| words(enumerator).next()).chain(own).collect()
    }
}
