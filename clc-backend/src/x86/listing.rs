//! Disassembly, by a decoder that shares nothing with the encoder.

use std::fmt::Write;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter, MemorySizeOptions};

use super::link::Linked;

pub fn listing(linked: &Linked) -> String {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);
    options.set_memory_size_options(MemorySizeOptions::Minimal);

    let mut text = String::new();
    for instruction in Decoder::new(64, &linked.bytes[..linked.code_bytes], DecoderOptions::NONE) {
        write!(text, "{:#6x}  ", instruction.ip()).ok();
        formatter.format(&instruction, &mut text);
        let constant = linked.bytes.get(instruction.ip_rel_memory_address() as usize..);
        if let Some(constant) = constant.filter(|_| instruction.is_ip_rel_memory_operand()) {
            text.push_str("  ;");
            let bytes = instruction.memory_size().size().next_multiple_of(4).min(constant.len());
            for &word in constant[..bytes].as_chunks().0 {
                write!(text, " {:#x}", u32::from_le_bytes(word)).ok();
            }
        }
        text.push('\n');
    }
    text
}
