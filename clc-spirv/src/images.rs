//! Image types, reads, writes and sizes.

use spirv::{Dim, ImageOperands, Op};

use crate::Result;
use crate::binary::{leading, operand};
use crate::translator::{Id, Image, Kind, Translator};

/// From the operands of `OpTypeImage` that follow its id.
pub fn image_type(operands: &[u32]) -> Result<Image> {
    let ([_, dim, depth, arrayed, multisampled, _, _], access) = leading(operands)?;
    let (is_depth, is_array) = (depth == 1, arrayed == 1);
    let (shape, axes) = match (Dim::from_u32(dim), multisampled) {
        (Some(Dim::Dim1D), 0) => ("1d", 1),
        (Some(Dim::DimBuffer), 0) => ("1d_buffer", 1),
        (Some(Dim::Dim2D), 0) => ("2d", 2),
        (Some(Dim::Dim3D), 0) => ("3d", 3),
        _ => return Err("the device does not support this kind of image".into()),
    };
    let access = match access {
        [1] => "write_only",
        [2] => "read_write",
        _ => "read_only",
    };
    let (array, depth) = (if is_array { "_array" } else { "" }, if is_depth { "_depth" } else { "" });
    Ok(Image { handle: format!("{access} image{shape}{array}{depth}_t"), axes, is_array, is_depth })
}

impl Translator<'_> {
    /// `None` for an instruction of another kind.
    pub fn image(&self, op: Op, ty: Id, operands: &[u32]) -> Option<Result<String>> {
        match op {
            Op::Image => Some(
                operand(operands, 0).and_then(|id| self.with_image(id, |_, handle, _| self.cast(ty, handle.into()))),
            ),
            Op::ImageRead | Op::ImageSampleExplicitLod => Some(self.image_read(ty, operands)),
            Op::ImageQuerySize | Op::ImageQuerySizeLod => Some(self.image_size(ty, operands)),
            _ => None,
        }
    }

    /// Gives `with` the type of an image or a sampled image, its handle, and the argument for its sampler.
    fn with_image(&self, id: Id, with: impl FnOnce(&Image, &str, &str) -> Result<String>) -> Result<String> {
        let (id, sampler) = match self.sampled_images.get(&id) {
            Some(&(image, sampler)) => (image, self.fill("$h0, ", &[sampler], None)?),
            None => (id, String::new()),
        };
        let ty = self.type_of(id)?;
        let Kind::Image(image) = &ty.kind else { return Err(format!("%{id} is not an image")) };
        with(image, &self.spell(id, "h", None)?, &sampler)
    }

    /// Three coordinates may come without the fourth that OpenCL C wants.
    fn coordinate(&self, id: Id) -> Result<String> {
        let text = self.spell(id, "s", None)?;
        Ok(if self.type_of(id)?.lanes() == 3 { format!("({text}).xyzz") } else { text })
    }

    fn image_read(&self, ty: Id, operands: &[u32]) -> Result<String> {
        let ([image, coordinate], flags) = leading(operands)?;
        self.with_image(image, |image, handle, sampler| {
            let arguments = format!("({handle}, {sampler}{})", self.coordinate(coordinate)?);
            let colour = match self.element(ty)?.kind {
                Kind::Float { bits: 16 } => format!("read_imageh{arguments}"),
                Kind::Float { .. } => format!("read_imagef{arguments}"),
                _ => {
                    format!("{} ? as_uint4(read_imagei{arguments}) : read_imageui{arguments}", is_signed(handle, flags))
                }
            };
            let part = if self.ty(ty)?.lanes() == 1 && !image.is_depth { ".x" } else { "" };
            self.cast(ty, format!("({colour}){part}"))
        })
    }

    pub fn image_write(&self, operands: &[u32]) -> Result<String> {
        let ([image, coordinate, colour], flags) = leading(operands)?;
        self.with_image(image, |_, handle, _| {
            let place = format!("{handle}, {}", self.coordinate(coordinate)?);
            let template = match self.element(self.value(colour)?.ty)?.kind {
                Kind::Float { bits: 16 } => format!("write_imageh({place}, $0)"),
                Kind::Float { .. } => format!("write_imagef({place}, $0)"),
                _ => format!(
                    "if ({}) write_imagei({place}, $s0); else write_imageui({place}, $0)",
                    is_signed(handle, flags)
                ),
            };
            self.fill(&template, &[colour], None)
        })
    }

    fn image_size(&self, ty: Id, operands: &[u32]) -> Result<String> {
        self.with_image(operand(operands, 0)?, |image, handle, _| {
            let axes = &["width", "height", "depth"][..image.axes];
            self.vector_of(ty, |lane| match axes.get(lane as usize) {
                Some(axis) => Ok(format!("get_image_{axis}({handle})")),
                None if image.is_array => Ok(format!("get_image_array_size({handle})")),
                None => Ok("0".into()),
            })
        })
    }
}

/// Unless the instruction says, the image's own format decides.
fn is_signed(handle: &str, flags: &[u32]) -> String {
    match flags.first().map(|&bits| ImageOperands::from_bits_retain(bits)) {
        Some(flags) if flags.contains(ImageOperands::SIGN_EXTEND) => "1".into(),
        Some(flags) if flags.contains(ImageOperands::ZERO_EXTEND) => "0".into(),
        _ => format!("get_image_channel_data_type({handle}) < CLK_UNSIGNED_INT8"),
    }
}
