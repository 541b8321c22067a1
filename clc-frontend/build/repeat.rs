//! Writes out the `#for` blocks of a builtin file; see `builtins/README.md`.

pub fn expand(text: &str) -> String {
    let mut expanded = String::new();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        let Some(header) = line.strip_prefix("#for ") else {
            expanded.extend([line, "\n"]);
            continue;
        };
        let mut header = header.to_owned();
        while header.ends_with(',') || header.ends_with(" in") {
            header += lines.next().expect("a #for has a body");
        }
        let mut depth = 1;
        let body = lines.by_ref().take_while(|line| {
            depth += i32::from(line.starts_with("#for ")) - i32::from(*line == "#end");
            depth > 0
        });
        let body: String = body.flat_map(|line| [line, "\n"]).collect();
        assert_eq!(depth, 0, "no #end for #for {header}");
        let (names, values) = header.split_once(" in ").expect("a #for has 'in'");
        let (names, values) = (words(names), words(values));
        assert_eq!(values.len() % names.len(), 0, "a row is incomplete in #for {header}");
        for row in values.chunks(names.len()) {
            let fill = |body: String, (name, value): (&&str, &&str)| body.replace(&format!("${name}"), value);
            expanded += &expand(&names.iter().zip(row).fold(body.clone(), fill));
        }
    }
    expanded
}

/// Splits at spaces and commas, except between double quotes.
fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for (index, piece) in text.split('"').enumerate() {
        if index % 2 == 1 {
            words.push(piece);
        } else {
            words.extend(piece.split([' ', ',']).filter(|word| !word.is_empty()));
        }
    }
    words
}
