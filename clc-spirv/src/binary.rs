//! The binary form: a header, then instructions.

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op};

use crate::Result;
use crate::support::VERSIONS;

const HEADER_WORDS: usize = 5;

/// A module whose header and instruction lengths are sound. What the instructions say is checked by a build.
#[derive(Clone, Debug)]
pub struct Binary {
    words: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub op: Op,
    pub operands: &'a [u32],
}

impl Binary {
    /// Takes either byte order. The error is a sentence for the user.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let (chunks, rest) = bytes.as_chunks::<4>();
        let decode = match chunks.first().map(|&magic| u32::from_le_bytes(magic)) {
            Some(spirv::MAGIC_NUMBER) => u32::from_le_bytes,
            Some(magic) if magic.swap_bytes() == spirv::MAGIC_NUMBER => u32::from_be_bytes,
            _ => return Err("the data does not start with SPIR-V's magic number".into()),
        };
        let words: Vec<_> = chunks.iter().copied().map(decode).collect();
        if !rest.is_empty() || words.len() < HEADER_WORDS {
            return Err("the SPIR-V module is cut short".into());
        }
        let (major, minor) = (words[1] >> 16, words[1] >> 8 & 0xff);
        if !VERSIONS.contains(&(major, minor)) {
            return Err(format!("SPIR-V {major}.{minor} is not supported; see CL_DEVICE_IL_VERSION"));
        }
        let mut rest = &words[HEADER_WORDS..];
        while !rest.is_empty() {
            let at = words.len() - rest.len();
            (_, rest) = split(rest).ok_or_else(|| format!("word {at} of the SPIR-V module starts no instruction"))?;
        }
        Ok(Self { words })
    }

    /// The size in bytes of the specialisation constant with this id.
    pub fn specialisation_size(&self, id: u32) -> Option<usize> {
        let (mut constant, mut sizes) = (None, FxHashMap::default());
        for Instruction { op, operands } in self.instructions() {
            match (op, operands) {
                (Op::Decorate, [target, rest @ ..]) if rest == [Decoration::SpecId as u32, id] => {
                    constant = Some(target)
                }
                (Op::TypeBool, &[ty]) => _ = sizes.insert(ty, 1),
                (Op::TypeInt | Op::TypeFloat, &[ty, bits, ..]) => _ = sizes.insert(ty, bits as usize / 8),
                (_, [ty, result, ..]) if op.is_constant() && constant == Some(result) => return sizes.get(ty).copied(),
                _ => {}
            }
        }
        None
    }

    pub(crate) fn instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        std::iter::successors(split(&self.words[HEADER_WORDS..]), |&(_, rest)| split(rest)).map(|(first, _)| first)
    }
}

fn split(words: &[u32]) -> Option<(Instruction<'_>, &[u32])> {
    let first = words.first()?;
    let (own, rest) = words.split_at_checked((first >> 16) as usize)?;
    Some((Instruction { op: Op::from_u32(first & 0xffff)?, operands: own.get(1..)? }, rest))
}

const TOO_SHORT: &str = "an operand is missing";

/// The first `N` operands, and the rest.
pub fn leading<const N: usize>(operands: &[u32]) -> Result<([u32; N], &[u32])> {
    operands.split_first_chunk().map(|(first, rest)| (*first, rest)).ok_or_else(|| TOO_SHORT.into())
}

pub fn operand(operands: &[u32], index: usize) -> Result<u32> {
    operands.get(index).copied().ok_or_else(|| TOO_SHORT.into())
}

/// A literal string, and the operands after it.
pub fn string(operands: &[u32]) -> (String, &[u32]) {
    let bytes: Vec<_> = operands.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    (String::from_utf8_lossy(&bytes).into_owned(), operands.get(bytes.len() / 4 + 1..).unwrap_or_default())
}

/// A literal number of one or two words.
pub fn number(words: &[u32]) -> u64 {
    words.iter().take(2).rev().fold(0, |value, &word| value << 32 | u64::from(word))
}
