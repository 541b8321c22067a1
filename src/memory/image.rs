//! Creating images.

use std::sync::Arc;

use cl_api::*;
use clc_ir::abi::ImageDescriptor;

use super::{Creation, Format, Memory, Shape, Storage, flags};
use crate::command::Place;
use crate::{Result, limits};

/// The layout of an image. Sizes are 1 in dimensions that it lacks.
#[derive(Clone, Debug)]
pub struct Image {
    pub kind: cl_mem_object_type,
    pub format: Format,
    pub pixel_size: usize,
    pub width: usize,
    pub height: usize,
    pub depth: usize,
    pub layers: usize,
    pub row_pitch: usize,
    /// Between slices or layers.
    pub slice_pitch: usize,
}

/// A `cl_image_desc`. Sizes are ignored in dimensions that the kind lacks.
#[derive(Clone, Copy, Default)]
pub struct ImageRequest<'a> {
    pub kind: cl_mem_object_type,
    pub width: usize,
    pub height: usize,
    pub depth: usize,
    pub layers: usize,
    /// Of the host's memory or the parent; 0 for the tightest.
    pub pitches: [usize; 2],
    pub parent: Option<&'a Arc<Memory>>,
}

impl Image {
    /// The tightest layout.
    fn new(format: Format, request: &ImageRequest<'_>) -> Result<Self> {
        use limits::{IMAGE_2D, IMAGE_3D, IMAGE_BUFFER, IMAGE_LAYERS};
        let pixel_size = format.pixel_size()?;
        let ImageRequest { kind, width, height, depth, layers, .. } = *request;
        let (sizes, most) = match kind {
            CL_MEM_OBJECT_IMAGE1D => ([width, 1, 1, 1], IMAGE_2D),
            CL_MEM_OBJECT_IMAGE1D_BUFFER => ([width, 1, 1, 1], IMAGE_BUFFER),
            CL_MEM_OBJECT_IMAGE1D_ARRAY => ([width, 1, 1, layers], IMAGE_2D),
            CL_MEM_OBJECT_IMAGE2D => ([width, height, 1, 1], IMAGE_2D),
            CL_MEM_OBJECT_IMAGE2D_ARRAY => ([width, height, 1, layers], IMAGE_2D),
            CL_MEM_OBJECT_IMAGE3D => ([width, height, depth, 1], IMAGE_3D),
            _ => return Err(error!(CL_INVALID_IMAGE_DESCRIPTOR, "{kind:#x} is not an image type")),
        };
        let [width, height, depth, layers] = sizes;
        let fits = !sizes.contains(&0) && width.max(height).max(depth) <= most && layers <= IMAGE_LAYERS;
        let rule = format_args!("each side has 1 to {most} pixels, and an array 1 to {IMAGE_LAYERS} layers");
        ensure!(fits, CL_INVALID_IMAGE_SIZE, "an image cannot be {width}x{height}x{depth} in {layers} layers: {rule}");
        let row_pitch = width * pixel_size;
        Ok(Self { kind, format, pixel_size, width, height, depth, layers, row_pitch, slice_pitch: row_pitch * height })
    }

    /// The same image in memory with other pitches.
    fn with_pitches(&self, [row, slice]: [usize; 2]) -> Result<Self> {
        let row_pitch = if row == 0 { self.row_pitch } else { row };
        let least_slice = row_pitch.saturating_mul(self.height);
        let slice_pitch = if slice == 0 || !self.has_slices() { least_slice } else { slice };
        let fit = row_pitch >= self.row_pitch
            && row_pitch % self.pixel_size == 0
            && slice_pitch >= least_slice
            && slice_pitch % row_pitch == 0
            && slice_pitch.saturating_mul(self.depth * self.layers) <= isize::MAX as usize;
        ensure!(fit, CL_INVALID_IMAGE_DESCRIPTOR, "the pitches {row} and {slice} do not suit the image's size");
        // Kernels index a slice with an `int`.
        let is_indexable = least_slice / self.pixel_size <= i32::MAX as usize;
        ensure!(is_indexable, CL_INVALID_IMAGE_SIZE, "the rows of one slice span more than 2^31 pixels");
        Ok(Self { row_pitch, slice_pitch, ..*self })
    }

    fn size(&self) -> usize {
        self.slice_pitch * self.depth * self.layers
    }

    pub fn is_array(&self) -> bool {
        matches!(self.kind, CL_MEM_OBJECT_IMAGE1D_ARRAY | CL_MEM_OBJECT_IMAGE2D_ARRAY)
    }

    pub fn has_rows(&self) -> bool {
        matches!(self.kind, CL_MEM_OBJECT_IMAGE2D | CL_MEM_OBJECT_IMAGE2D_ARRAY | CL_MEM_OBJECT_IMAGE3D)
    }

    pub fn has_slices(&self) -> bool {
        self.is_array() || self.kind == CL_MEM_OBJECT_IMAGE3D
    }

    /// The region that covers it all.
    pub(super) fn region(&self) -> [usize; 3] {
        match self.kind {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => [self.width, self.layers, 1],
            _ => [self.width, self.height, self.depth * self.layers],
        }
    }

    /// The steps along the second and third axes of a region.
    pub(super) fn pitches(&self) -> [usize; 2] {
        match self.kind {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => [self.slice_pitch, self.size()],
            _ => [self.row_pitch, self.slice_pitch],
        }
    }

    pub(crate) fn descriptor(&self, address: usize) -> ImageDescriptor {
        ImageDescriptor {
            pixels: address as u64,
            row_pitch: self.row_pitch as u64,
            slice_pitch: self.slice_pitch as u64,
            channel_order: self.format.order,
            channel_type: self.format.data_type,
            pixel_size: self.pixel_size as u32,
            width: self.width as u32,
            height: self.height as u32,
            depth: self.depth as u32,
            layers: self.layers as u32,
        }
    }

    /// The layout that this image has in the storage of `parent`.
    fn within(&self, parent: &Memory, pitches: [usize; 2]) -> Result<Self> {
        match (&parent.shape, self.kind) {
            (Shape::Buffer, CL_MEM_OBJECT_IMAGE1D_BUFFER | CL_MEM_OBJECT_IMAGE2D) => {
                let image = self.with_pitches(if self.has_rows() { pitches } else { [0; 2] })?;
                let (needed, size) = (image.size(), parent.size);
                ensure!(needed <= size, CL_INVALID_IMAGE_DESCRIPTOR, "the image needs {needed} bytes of {size}");
                Ok(image)
            }
            (Shape::Image(other), CL_MEM_OBJECT_IMAGE2D) if other.kind == self.kind => {
                let same_size = (self.width, self.height) == (other.width, other.height);
                ensure!(same_size, CL_INVALID_IMAGE_DESCRIPTOR, "an image made from another has the same size");
                let can_view = self.format.can_view(other.format);
                ensure!(can_view, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the two images' formats are not compatible");
                Ok(Self { format: self.format, ..**other })
            }
            _ => Err(error!(CL_INVALID_IMAGE_DESCRIPTOR, "this type of image cannot be made from that memory object")),
        }
    }
}

impl Memory {
    pub fn image(mut creation: Creation<'_>, format: Format, request: ImageRequest<'_>) -> Result<Arc<Self>> {
        flags::check(creation.flags)?;
        let tight = Image::new(format, &request)?;
        let is_supported = format.is_supported(creation.flags, tight.kind);
        ensure!(is_supported, CL_IMAGE_FORMAT_NOT_SUPPORTED, "{format:x?} is not supported for this type of image");
        if let Some(parent) = request.parent {
            creation.context.owns(&parent.context, "the image's storage")?;
            let flags = flags::inherit(creation.flags, parent.flags)?;
            flags::check_host_pointer(creation.flags, creation.host)?;
            let image = tight.within(parent, request.pitches)?;
            creation.flags = flags;
            return creation.finish(image.size(), Shape::Image(image.into()), Storage::Parent(parent.clone(), 0));
        }

        flags::check_host_pointer(creation.flags, creation.host)?;
        let has_storage = tight.kind != CL_MEM_OBJECT_IMAGE1D_BUFFER;
        ensure!(has_storage, CL_INVALID_IMAGE_DESCRIPTOR, "a 1D buffer image needs a buffer");
        let has_pitches = request.pitches != [0; 2];
        ensure!(creation.host.is_some() || !has_pitches, CL_INVALID_IMAGE_DESCRIPTOR, "pitches need a host pointer");
        let (size, most) = (tight.size(), creation.context.max_allocation());
        ensure!(size <= most, CL_MEM_OBJECT_ALLOCATION_FAILURE, "the image needs {size} bytes; the limit is {most}");
        let in_host = tight.with_pitches(request.pitches)?;
        let image = if creation.flags & CL_MEM_USE_HOST_PTR != 0 { &in_host } else { &tight };
        let (contents, storage) = (creation.contents(), creation.storage(size)?);
        let memory = creation.finish(image.size(), Shape::Image(image.clone().into()), storage)?;
        if let Some(contents) = contents {
            let extent = [tight.row_pitch, tight.region()[1], tight.region()[2]];
            memory.initialise(Place::in_host(contents, in_host.pitches()), tight.pitches(), extent)?;
        }
        Ok(memory)
    }

    pub fn as_image(&self) -> Result<&Image> {
        match &self.shape {
            Shape::Image(image) => Ok(image),
            _ => Err(error!(CL_INVALID_MEM_OBJECT, "the memory object is not an image")),
        }
    }
}
