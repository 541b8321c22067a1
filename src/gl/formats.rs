//! OpenGL's internal formats, and the image formats that hold the same pixels.

use cl_api::*;

use crate::{Format, Result};

const RGBA: u32 = 0x1908;
const RGBA8: u32 = 0x8058;
const SRGB8_ALPHA8: u32 = 0x8C43;

/// A channel order, with the `format` arguments for its fractions and for its integers.
const ORDERS: [(cl_channel_order, [u32; 2]); 3] =
    [(CL_R, [0x1903, 0x8D94]), (CL_RG, [0x8227, 0x8228]), (CL_RGBA, [RGBA, 0x8D99])];

/// A channel type, its `type` argument, and the internal formats that have it in each of [`ORDERS`].
const TYPES: [(cl_channel_type, u32, [u32; 3]); 12] = [
    (CL_UNORM_INT8, 0x1401, [0x8229, 0x822B, RGBA8]),
    (CL_SNORM_INT8, 0x1400, [0x8F94, 0x8F95, 0x8F97]),
    (CL_UNORM_INT16, 0x1403, [0x822A, 0x822C, 0x805B]),
    (CL_SNORM_INT16, 0x1402, [0x8F98, 0x8F99, 0x8F9B]),
    (CL_HALF_FLOAT, 0x140B, [0x822D, 0x822F, 0x881A]),
    (CL_FLOAT, 0x1406, [0x822E, 0x8230, 0x8814]),
    (CL_SIGNED_INT8, 0x1400, [0x8231, 0x8237, 0x8D8E]),
    (CL_UNSIGNED_INT8, 0x1401, [0x8232, 0x8238, 0x8D7C]),
    (CL_SIGNED_INT16, 0x1402, [0x8233, 0x8239, 0x8D88]),
    (CL_UNSIGNED_INT16, 0x1403, [0x8234, 0x823A, 0x8D76]),
    (CL_SIGNED_INT32, 0x1404, [0x8235, 0x823B, 0x8D82]),
    (CL_UNSIGNED_INT32, 0x1405, [0x8236, 0x823C, 0x8D70]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pixels {
    pub image: Format,
    pub internal: u32,
    /// The `format` and `type` arguments that transfer pixels in the image's format.
    pub transfer: (u32, u32),
}

impl Pixels {
    pub fn of(internal: u32) -> Result<Self> {
        let sized = if matches!(internal, 4 | RGBA | SRGB8_ALPHA8) { RGBA8 } else { internal };
        let found = TYPES.iter().find_map(|&(data_type, element, internals)| {
            let (order, layouts) = ORDERS[internals.iter().position(|&known| known == sized)?];
            let is_integer = (CL_SIGNED_INT8..=CL_UNSIGNED_INT32).contains(&data_type);
            let order = if internal == SRGB8_ALPHA8 { CL_sRGBA } else { order };
            Some(Self {
                image: Format { order, data_type },
                internal,
                transfer: (layouts[usize::from(is_integer)], element),
            })
        });
        found
            .ok_or_else(|| error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "no image format matches OpenGL's {internal:#x}"))
    }
}
