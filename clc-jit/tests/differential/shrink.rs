//! Makes a failing kernel small.
//!
//! The generator marks each part of the source that can go without causing a race or an unspecified
//! result, as `«kind¦simplest¦text»`. A part can become its simplest form, or a part of its kind inside it.

pub fn mark(kind: &str, simplest: &str, text: &str) -> String {
    format!("«{kind}¦{simplest}¦{text}»")
}

struct Part<'a> {
    whole: std::ops::Range<usize>,
    kind: &'a str,
    simplest: &'a str,
    text: &'a str,
}

/// Outer parts come before those inside them.
fn parts(marked: &str) -> Vec<Part<'_>> {
    let (mut parts, mut open) = (Vec::new(), Vec::new());
    for (at, bracket) in marked.match_indices(['«', '»']) {
        if bracket == "«" {
            open.push(at);
        } else {
            let start = open.pop().unwrap();
            let (kind, rest) = marked[start + '«'.len_utf8()..at].split_once('¦').unwrap();
            let (simplest, text) = rest.split_once('¦').unwrap();
            parts.push(Part { whole: start..at + bracket.len(), kind, simplest, text });
        }
    }
    parts.sort_by_key(|part| part.whole.start);
    parts
}

/// The source without its marks, indented.
pub fn source(marked: &str) -> String {
    let plain: String = marked.split('«').map(|piece| piece.rsplit('¦').next().unwrap().replace('»', "")).collect();
    let mut depth = 0;
    let lines = plain.lines().filter(|line| !line.is_empty()).map(|line| {
        depth -= usize::from(line.starts_with('}'));
        let indented = format!("{}{line}\n", "    ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
        indented
    });
    lines.collect()
}

pub fn shrink(mut marked: String, still_fails: impl Fn(&str) -> bool) -> String {
    loop {
        let before = marked.len();
        let mut next = 0;
        while let Some((part, later)) = parts(&marked).get(next..).and_then(<[_]>::split_first) {
            // Outside its loop, a break would leave another, perhaps one with barriers.
            let can_move = |inner: &&Part<'_>| {
                inner.kind == part.kind
                    && (part.text.starts_with("if")
                        || !["break", "continue"].iter().any(|jump| inner.text.contains(jump)))
            };
            let inside = later.iter().take_while(|inner| inner.whole.start < part.whole.end).filter(can_move);
            let replacements =
                std::iter::once(part.simplest).chain(inside.take(6).map(|inner| &marked[inner.whole.clone()]));
            let mut candidates =
                replacements.map(|text| [&marked[..part.whole.start], text, &marked[part.whole.end..]].concat());
            match candidates.find(|candidate| still_fails(candidate)) {
                Some(smaller) => marked = smaller,
                None => next += 1,
            }
        }
        if marked.len() == before {
            return marked;
        }
    }
}
