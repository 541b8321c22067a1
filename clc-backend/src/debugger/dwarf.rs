//! DWARF 3 for one function: its name, its lines and its frame.

use super::elf::fields;
use super::{Description, Frame};

const VERSION: u16 = 3;
const LANGUAGE_OPENCL: u8 = 0x15;

/// Each is a code, a tag, whether there are children, and pairs of an attribute and its form.
const ABBREVIATIONS: &[&[u8]] = &[
    // A compilation unit: name, low and high address, language, lines.
    &[1, 0x11, 1, 0x03, 0x08, 0x11, 0x01, 0x12, 0x01, 0x13, 0x0b, 0x10, 0x06, 0, 0],
    // A function: name, low and high address, whether external.
    &[2, 0x2e, 0, 0x03, 0x08, 0x11, 0x01, 0x12, 0x01, 0x3f, 0x0c, 0, 0],
    &[0],
];

// The line program's operations.
const COPY: u8 = 1;
const ADVANCE_ADDRESS: u8 = 2;
const ADVANCE_LINE: u8 = 3;
const SET_FILE: u8 = 4;
const OPERAND_COUNTS: [u8; 9] = [0, 1, 1, 1, 1, 0, 0, 0, 1];
const SET_ADDRESS: [u8; 3] = [0, 9, 2];
const END_SEQUENCE: [u8; 3] = [0, 1, 1];

// The frame's.
const DEFINE_FRAME: u8 = 0x0c;
const FRAME_EXPRESSION: u8 = 0x0f;
const SAVED_AT: u8 = 0x80;
const STACK_POINTER_PLUS: u8 = 0x77;
const DEREFERENCE: u8 = 0x06;
const PLUS: u8 = 0x23;

const X86: bool = cfg!(target_arch = "x86_64");
const FRAME_POINTER: u8 = if X86 { 6 } else { 29 };
const RETURN_ADDRESS: u8 = if X86 { 16 } else { 30 };
const X86_NUMBERS: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

pub(super) fn sections(
    name: &str,
    code: &[u8],
    description: &Description,
    files: &[String],
) -> [(&'static str, Vec<u8>); 4] {
    let (start, size) = (code.as_ptr().addr(), code.len());
    let main_file =
        description.lines.first().and_then(|(_, at)| files.get(usize::from(at.file))).map_or(name, |path| path);
    let info = [
        fields![VERSION, 0u32, 8u8, 1u8],
        string(main_file),
        fields![start, start + size, LANGUAGE_OPENCL, 0u32, 2u8],
        string(name),
        fields![start, start + size, 1u8, 0u8],
    ];
    [
        (".debug_abbrev", ABBREVIATIONS.concat()),
        (".debug_info", with_length(&info.concat())),
        (".debug_line", lines(start, size, description, files)),
        (".debug_frame", frame(start, size, &description.frame)),
    ]
}

fn lines(start: usize, size: usize, description: &Description, files: &[String]) -> Vec<u8> {
    // The unit of addresses, that rows are statements, the range of special operations, and their first code.
    let mut header = vec![1, 1, 0, 1, OPERAND_COUNTS.len() as u8 + 1];
    header.extend(OPERAND_COUNTS.into_iter().chain([0]));
    header.extend(files.iter().flat_map(|path| [string(path), vec![0; 3]].concat()).chain([0]));

    let mut program = [SET_ADDRESS.to_vec(), fields![start]].concat();
    let (mut offset, mut line, mut file) = (0, 1, None);
    // A breakpoint on the function goes to its second row, so the prologue gets one of its own.
    let prologue = description.lines.first().map(|&(_, at)| (0, at));
    for (row, (next, at)) in prologue.into_iter().chain(description.lines.iter().copied()).enumerate() {
        if row < 2 || (at.line, Some(at.file)) != (line, file) {
            operation(&mut program, SET_FILE, i64::from(at.file) + 1);
            operation(&mut program, ADVANCE_LINE, i64::from(at.line) - i64::from(line));
            operation(&mut program, ADVANCE_ADDRESS, (next - offset) as i64);
            program.push(COPY);
            (offset, line, file) = (next, at.line, Some(at.file));
        }
    }
    operation(&mut program, ADVANCE_ADDRESS, (size - offset) as i64);
    program.extend(END_SEQUENCE);
    with_length(&[fields![VERSION], with_length(&header), program].concat())
}

/// The operand is in signed LEB128, which an unsigned reader reads alike when it is not negative.
fn operation(program: &mut Vec<u8>, code: u8, mut operand: i64) {
    program.push(code);
    while !(-64..64).contains(&operand) {
        program.push(operand as u8 | 0x80);
        operand >>= 7;
    }
    program.push(operand as u8 & 0x7f);
}

fn frame(start: usize, size: usize, frame: &Frame) -> Vec<u8> {
    let mut rules = match frame {
        Frame::Linked => vec![DEFINE_FRAME, FRAME_POINTER, 16, SAVED_AT | FRAME_POINTER, 2],
        Frame::Pushed { registers, moved } => {
            let pushed = 8 * (registers.len() as u8 + 1);
            let place: &[u8] = if *moved {
                &[STACK_POINTER_PLUS, 0, DEREFERENCE, PLUS, pushed]
            } else {
                &[STACK_POINTER_PLUS, pushed]
            };
            let saves = registers
                .iter()
                .zip(2..)
                .flat_map(|(&number, word)| [SAVED_AT | X86_NUMBERS[usize::from(number)], word]);
            [FRAME_EXPRESSION, place.len() as u8].into_iter().chain(place.iter().copied()).chain(saves).collect()
        }
    };
    rules.extend([SAVED_AT | RETURN_ADDRESS, 1]);
    rules.resize(rules.len().next_multiple_of(8), 0);
    // No augmentation, code counted in bytes and data in words downwards, then padding.
    let common = fields![u32::MAX, 1u8, 0u8, 1u8, 0x78u8, RETURN_ADDRESS, 0u8, 0u16];
    [with_length(&common), with_length(&[fields![0u32, start, size], rules].concat())].concat()
}

fn string(text: &str) -> Vec<u8> {
    text.bytes().filter(|&byte| byte != 0).chain([0]).collect()
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&fields![bytes.len() as u32], bytes].concat()
}
