//! The least ELF file that holds one symbol and some debugging sections. The code stays where it is.

const HEADER_SIZE: usize = 64;
const SECTION_HEADER_SIZE: u16 = 64;
const SYMBOL_SIZE: usize = 24;
const MACHINE: u16 = if cfg!(target_arch = "x86_64") { 62 } else { 183 };
const EXECUTABLE: u16 = 2;
const GLOBAL_FUNCTION: u8 = 0x12;

const PROGBITS: u32 = 1;
const SYMTAB: u32 = 2;
const STRTAB: u32 = 3;
const NOBITS: u32 = 8;
const ALLOCATED_CODE: u64 = 6;

/// Section numbers. One table of strings names both the sections and the symbol.
const TEXT: u16 = 1;
const STRINGS: u16 = 2;

/// Little-endian fields, one after another.
macro_rules! fields {
    ($($field:expr),* $(,)?) => { [$($field.to_le_bytes().as_slice()),*].concat() };
}
pub(super) use fields;

pub(super) fn object(name: &str, code: &[u8], debugging: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let (address, size) = (code.as_ptr().addr() as u64, code.len() as u64);
    let names = [name, ".text", ".strtab", ".symtab"].into_iter().chain(debugging.iter().map(|(name, _)| *name));
    let (mut strings, mut name_offsets) = (vec![0], Vec::new());
    for name in names {
        name_offsets.push(strings.len() as u32);
        strings.extend(name.bytes().chain([0]));
    }
    let symbols = [vec![0; SYMBOL_SIZE], fields![name_offsets[0], GLOBAL_FUNCTION, 0u8, TEXT, address, size]].concat();

    let mut file = vec![0; HEADER_SIZE];
    let mut headers = vec![0; SECTION_HEADER_SIZE.into()];
    headers.extend(fields![name_offsets[1], NOBITS, ALLOCATED_CODE, address, 0u64, size, 0u32, 0u32, 1u64, 0u64]);
    let stored = [(STRTAB, &strings), (SYMTAB, &symbols)].into_iter();
    for ((kind, bytes), name) in
        stored.chain(debugging.iter().map(|(_, bytes)| (PROGBITS, bytes))).zip(&name_offsets[2..])
    {
        let (link, first_global, entry_size) =
            if kind == SYMTAB { (STRINGS.into(), 1, SYMBOL_SIZE) } else { (0u32, 0u32, 0) };
        headers.extend(fields![name, kind, 0u64, 0u64, file.len(), bytes.len(), link, first_global, 1u64, entry_size]);
        file.extend(bytes);
        file.resize(file.len().next_multiple_of(8), 0);
    }
    let header = [
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(),
        fields![EXECUTABLE, MACHINE, 1u32, 0u64, 0u64, file.len(), 0u32, HEADER_SIZE as u16, 0u16, 0u16],
        fields![SECTION_HEADER_SIZE, name_offsets.len() as u16, STRINGS],
    ];
    file[..HEADER_SIZE].copy_from_slice(&header.concat());
    [file, headers].concat()
}
