//! The values of integer, character and string literals, for `#if` and for the parser.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integer {
    pub value: u64,
    pub is_decimal: bool,
    pub unsigned_suffix: bool,
    /// Either `l` or `ll`.
    pub long_suffix: bool,
}

/// Whether a number is spelled as a floating constant.
pub fn is_float(spelling: &[u8]) -> bool {
    let exponent = if matches!(spelling, [b'0', b'x' | b'X', ..]) { b'p' } else { b'e' };
    spelling.iter().any(|byte| *byte == b'.' || byte.to_ascii_lowercase() == exponent)
}

pub fn integer(spelling: &[u8]) -> Result<Integer, &'static str> {
    let (radix, digits) = match spelling {
        [b'0', b'x' | b'X', rest @ ..] => (16, rest),
        [b'0', b'b' | b'B', rest @ ..] => (2, rest),
        [b'0', ..] => (8, spelling),
        _ => (10, spelling),
    };
    let (value, suffix) = leading_digits(digits, radix, usize::MAX);
    let (unsigned_suffix, length) = match suffix {
        [b'u' | b'U', rest @ ..] | [rest @ .., b'u' | b'U'] => (true, rest),
        _ => (false, suffix),
    };
    if suffix.len() == digits.len() || !matches!(length, b"" | b"l" | b"L" | b"ll" | b"LL") {
        return Err("invalid digit or suffix in integer constant");
    }
    let value = value.ok_or("integer constant does not fit in 64 bits")?;
    Ok(Integer { value, is_decimal: radix == 10, unsigned_suffix, long_suffix: !length.is_empty() })
}

/// The `int` that a character constant, with its quotes, stands for.
pub fn character(spelling: &[u8]) -> Result<i32, &'static str> {
    match string(spelling)?[..] {
        [] => Err("empty character constant"),
        [byte] => Ok((byte as i8).into()),
        ref bytes => Ok(bytes.iter().fold(0, |value, &byte| value << 8 | i32::from(byte))),
    }
}

/// The bytes between a literal's quotes, with escapes replaced and no terminator.
pub fn string(spelling: &[u8]) -> Result<Vec<u8>, &'static str> {
    let [_, body @ .., _] = spelling else { return Err("missing quotes") };
    let mut bytes = Vec::with_capacity(body.len());
    let mut rest = body;
    while let [first, tail @ ..] = rest {
        rest = if *first == b'\\' {
            escape(tail, &mut bytes)?
        } else {
            bytes.push(*first);
            tail
        };
    }
    Ok(bytes)
}

/// Appends the value of the escape that follows a backslash, and returns the text after it.
fn escape<'a>(text: &'a [u8], bytes: &mut Vec<u8>) -> Result<&'a [u8], &'static str> {
    let [letter, tail @ ..] = text else { return Err("incomplete escape sequence") };
    let (value, rest) = match letter {
        b'0'..=b'7' => leading_digits(text, 8, 3),
        b'x' if tail.first().is_some_and(u8::is_ascii_hexdigit) => leading_digits(tail, 16, usize::MAX),
        b'x' => return Err("\\x needs hexadecimal digits"),
        b'u' | b'U' => {
            let count = if *letter == b'u' { 4 } else { 8 };
            let (value, rest) = leading_digits(tail, 16, count);
            let value = value.filter(|_| tail.len() - rest.len() == count);
            let c = value.and_then(|value| char::from_u32(value as u32)).ok_or("invalid universal character name")?;
            bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
            return Ok(rest);
        }
        b'a' => (Some(7), tail),
        b'b' => (Some(8), tail),
        b't' => (Some(9), tail),
        b'n' => (Some(10), tail),
        b'v' => (Some(11), tail),
        b'f' => (Some(12), tail),
        b'r' => (Some(13), tail),
        b'e' => (Some(27), tail),
        _ => (Some((*letter).into()), tail),
    };
    bytes.push(value.and_then(|value| value.try_into().ok()).ok_or("escape sequence is out of range")?);
    Ok(rest)
}

/// The value of up to `limit` digits (`None` on overflow), and the text after them.
fn leading_digits(text: &[u8], radix: u32, limit: usize) -> (Option<u64>, &[u8]) {
    let digits = text.iter().take(limit).map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, count) = digits.fold((Some(0u64), 0), |(value, count), digit| {
        (value.and_then(|value| value.checked_mul(radix.into())?.checked_add(digit.into())), count + 1)
    });
    (value, &text[count..])
}
