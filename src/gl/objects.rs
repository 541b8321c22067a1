//! Describes OpenGL's objects, and copies their contents. All of it runs on the thread with Brolga's own context.

use cl_api::*;

use super::api::*;
use super::formats::Pixels;
use crate::Result;

/// An object of the application's share group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlObject {
    Buffer(u32),
    Texture { name: u32, target: u32, level: i32 },
    Renderbuffer(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Bytes(usize),
    /// Width, height and depth, as OpenGL counts them: layers are the last that the kind has.
    Image(Pixels, [i32; 3]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    FromGl,
    ToGl,
}

impl GlObject {
    pub fn name(self) -> u32 {
        let (Self::Buffer(name) | Self::Texture { name, .. } | Self::Renderbuffer(name)) = self;
        name
    }

    /// Its type as OpenGL's, and the type of the memory object that mirrors it.
    pub fn kinds(self) -> Result<(cl_gl_object_type, cl_mem_object_type)> {
        Ok(match self {
            Self::Buffer(_) => (CL_GL_OBJECT_BUFFER, CL_MEM_OBJECT_BUFFER),
            Self::Renderbuffer(_) => (CL_GL_OBJECT_RENDERBUFFER, CL_MEM_OBJECT_IMAGE2D),
            Self::Texture { target, .. } => match target {
                TEXTURE_1D => (CL_GL_OBJECT_TEXTURE1D, CL_MEM_OBJECT_IMAGE1D),
                TEXTURE_1D_ARRAY => (CL_GL_OBJECT_TEXTURE1D_ARRAY, CL_MEM_OBJECT_IMAGE1D_ARRAY),
                TEXTURE_BUFFER => (CL_GL_OBJECT_TEXTURE_BUFFER, CL_MEM_OBJECT_IMAGE1D_BUFFER),
                TEXTURE_2D | TEXTURE_RECTANGLE | FIRST_CUBE_FACE..=LAST_CUBE_FACE => {
                    (CL_GL_OBJECT_TEXTURE2D, CL_MEM_OBJECT_IMAGE2D)
                }
                TEXTURE_2D_ARRAY => (CL_GL_OBJECT_TEXTURE2D_ARRAY, CL_MEM_OBJECT_IMAGE2D_ARRAY),
                TEXTURE_3D => (CL_GL_OBJECT_TEXTURE3D, CL_MEM_OBJECT_IMAGE3D),
                _ => return Err(error!(CL_INVALID_VALUE, "the texture target {target:#x} cannot be shared")),
            },
        })
    }
}

impl Gl {
    /// Whether any call has failed since this was last asked.
    fn has_failed(&self) -> bool {
        // SAFETY: it has no preconditions. A lost context repeats its error for ever, hence the bound.
        (0..8).take_while(|_| unsafe { (self.glGetError)() } != 0).count() > 0
    }

    /// Runs `action` with the object bound. It is unbound afterwards, so that deleting it frees it.
    fn with_bound<T>(&self, object: GlObject, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let (exists, bind, point) = match object {
            GlObject::Buffer(_) => (self.glIsBuffer, self.glBindBuffer, COPY_WRITE_BUFFER),
            GlObject::Renderbuffer(_) => (self.glIsRenderbuffer, self.glBindRenderbuffer, RENDERBUFFER),
            GlObject::Texture { target, .. } => {
                let is_face = (FIRST_CUBE_FACE..=LAST_CUBE_FACE).contains(&target);
                (self.glIsTexture, self.glBindTexture, if is_face { TEXTURE_CUBE_MAP } else { target })
            }
        };
        self.has_failed();
        // SAFETY: these take only numbers, which OpenGL checks.
        unsafe {
            ensure!(exists(object.name()) != 0, CL_INVALID_GL_OBJECT, "OpenGL has no {object:?}");
            bind(point, object.name());
            ensure!(!self.has_failed(), CL_INVALID_GL_OBJECT, "{object:?} has another target in OpenGL");
            let result = action();
            bind(point, 0);
            result
        }
    }

    /// Of the bound texture.
    fn level_parameter(&self, target: u32, level: i32, name: u32) -> i32 {
        let mut value = 0;
        // SAFETY: each of these parameters is one integer.
        unsafe { (self.glGetTexLevelParameteriv)(target, level, name, &mut value) };
        value
    }

    pub fn layout(&self, object: GlObject) -> Result<Layout> {
        let image = |internal: i32, sizes: [i32; 3]| {
            ensure!(sizes.iter().all(|&size| size > 0), CL_INVALID_GL_OBJECT, "{object:?} has no pixels");
            Ok(Layout::Image(Pixels::of(internal as u32)?, sizes))
        };
        self.with_bound(object, || match object {
            GlObject::Buffer(_) => {
                let mut size = 0;
                // SAFETY: the parameter is one integer.
                unsafe { (self.glGetBufferParameteri64v)(COPY_WRITE_BUFFER, BUFFER_SIZE, &mut size) };
                ensure!(size > 0, CL_INVALID_GL_OBJECT, "{object:?} has no data store");
                Ok(Layout::Bytes(size as usize))
            }
            GlObject::Texture { target, level, .. } => {
                let [internal, sizes @ ..] = [TEXTURE_INTERNAL_FORMAT, TEXTURE_WIDTH, TEXTURE_HEIGHT, TEXTURE_DEPTH]
                    .map(|name| self.level_parameter(target, level, name));
                ensure!(!self.has_failed(), CL_INVALID_MIP_LEVEL, "the texture cannot have the level {level}");
                image(internal, sizes)
            }
            GlObject::Renderbuffer(_) => {
                let names =
                    [RENDERBUFFER_SAMPLES, RENDERBUFFER_INTERNAL_FORMAT, RENDERBUFFER_WIDTH, RENDERBUFFER_HEIGHT];
                let [samples, internal, width, height] = names.map(|name| {
                    let mut value = 0;
                    // SAFETY: each of these parameters is one integer.
                    unsafe { (self.glGetRenderbufferParameteriv)(RENDERBUFFER, name, &mut value) };
                    value
                });
                ensure!(samples == 0, CL_INVALID_OPERATION, "a multi-sampled renderbuffer cannot be shared");
                image(internal, [width, height, 1])
            }
        })
    }

    /// Copies the whole object, unless it has been redefined since it had `layout`.
    ///
    /// # Safety
    /// `address` holds an object of that layout, tightly packed, which nothing else is using.
    pub unsafe fn copy(&self, object: GlObject, layout: Layout, address: usize, direction: Direction) -> Result<()> {
        ensure!(self.layout(object)? == layout, CL_INVALID_GL_OBJECT, "{object:?} has changed its size or format");
        // SAFETY: the caller's promise, and the object still has that layout.
        self.with_bound(object, || unsafe {
            (self.glPixelStorei)(PACK_ALIGNMENT, 1);
            (self.glPixelStorei)(UNPACK_ALIGNMENT, 1);
            match (object, layout) {
                (_, Layout::Bytes(size)) => self.copy_buffer(0, size, address, direction),
                (GlObject::Texture { target: TEXTURE_BUFFER, .. }, Layout::Image(pixels, [width, ..])) => {
                    let [store, offset] = [TEXTURE_BUFFER_DATA_STORE_BINDING, TEXTURE_BUFFER_OFFSET]
                        .map(|name| self.level_parameter(TEXTURE_BUFFER, 0, name));
                    let size = width as usize * pixels.image.pixel_size()?;
                    return self.with_bound(GlObject::Buffer(store as u32), || {
                        self.copy_buffer(offset as usize, size, address, direction);
                        self.settle(object)
                    });
                }
                (GlObject::Texture { target, level, .. }, Layout::Image(pixels, sizes)) => {
                    self.copy_texture((target, level), pixels, sizes, address, direction);
                }
                (_, Layout::Image(pixels, sizes)) => {
                    self.copy_renderbuffer(object.name(), pixels, sizes, address, direction);
                }
            }
            self.settle(object)
        })
    }

    /// Waits until other contexts can see the copy.
    fn settle(&self, object: GlObject) -> Result<()> {
        // SAFETY: it has no preconditions.
        unsafe { (self.glFinish)() };
        ensure!(!self.has_failed(), CL_INVALID_GL_OBJECT, "OpenGL refused to copy {object:?}; is it mapped?");
        Ok(())
    }

    /// # Safety
    /// As for [`Gl::copy`], with the buffer bound.
    unsafe fn copy_buffer(&self, offset: usize, size: usize, address: usize, direction: Direction) {
        // SAFETY: the caller's promise.
        unsafe {
            if direction == Direction::FromGl {
                return (self.glGetBufferSubData)(COPY_WRITE_BUFFER, offset, size, address);
            }
            (self.glBufferSubData)(COPY_WRITE_BUFFER, offset, size, address);
            if self.has_failed() {
                // An immutable store takes data only from another buffer.
                let mut staging = 0;
                (self.glGenBuffers)(1, &mut staging);
                (self.glBindBuffer)(COPY_READ_BUFFER, staging);
                (self.glBufferData)(COPY_READ_BUFFER, size, address, STREAM_COPY);
                (self.glCopyBufferSubData)(COPY_READ_BUFFER, COPY_WRITE_BUFFER, 0, offset, size);
                (self.glDeleteBuffers)(1, &staging);
            }
        }
    }

    /// # Safety
    /// As for [`Gl::copy`], with the texture bound.
    unsafe fn copy_texture(&self, at: (u32, i32), pixels: Pixels, sizes: [i32; 3], address: usize, way: Direction) {
        let ((target, level), (format, element), [width, height, depth]) = (at, pixels.transfer, sizes);
        // SAFETY: the caller's promise.
        unsafe {
            match target {
                _ if way == Direction::FromGl => (self.glGetTexImage)(target, level, format, element, address),
                TEXTURE_1D => (self.glTexSubImage1D)(target, level, 0, width, format, element, address),
                TEXTURE_3D | TEXTURE_2D_ARRAY => {
                    (self.glTexSubImage3D)(target, level, 0, 0, 0, width, height, depth, format, element, address);
                }
                _ => (self.glTexSubImage2D)(target, level, 0, 0, width, height, format, element, address),
            }
        }
    }

    /// Goes through a texture, since a renderbuffer can only be drawn to.
    ///
    /// # Safety
    /// As for [`Gl::copy`].
    unsafe fn copy_renderbuffer(&self, name: u32, pixels: Pixels, sizes: [i32; 3], address: usize, way: Direction) {
        let ((format, element), [width, height, _]) = (pixels.transfer, sizes);
        let (own, theirs, contents) = match way {
            Direction::FromGl => (DRAW_FRAMEBUFFER, READ_FRAMEBUFFER, 0),
            Direction::ToGl => (READ_FRAMEBUFFER, DRAW_FRAMEBUFFER, address),
        };
        let (mut texture, mut frames) = (0, [0; 2]);
        // SAFETY: the caller's promise, and the texture is given the renderbuffer's layout.
        unsafe {
            (self.glGenTextures)(1, &mut texture);
            (self.glBindTexture)(TEXTURE_2D, texture);
            (self.glTexImage2D)(TEXTURE_2D, 0, pixels.internal, width, height, 0, format, element, contents);
            (self.glGenFramebuffers)(2, frames.as_mut_ptr());
            (self.glBindFramebuffer)(own, frames[0]);
            (self.glFramebufferTexture2D)(own, COLOR_ATTACHMENT0, TEXTURE_2D, texture, 0);
            (self.glBindFramebuffer)(theirs, frames[1]);
            (self.glFramebufferRenderbuffer)(theirs, COLOR_ATTACHMENT0, RENDERBUFFER, name);
            (self.glBlitFramebuffer)(0, 0, width, height, 0, 0, width, height, COLOR_BUFFER_BIT, NEAREST);
            if way == Direction::FromGl {
                self.copy_texture((TEXTURE_2D, 0), pixels, sizes, address, way);
            }
            (self.glDeleteFramebuffers)(2, frames.as_ptr());
            (self.glDeleteTextures)(1, &texture);
        }
    }
}
