//! The few OpenGL functions and constants that copying takes.

// The functions keep their C names.
#![allow(non_snake_case)]

use cl_api::*;

use crate::Result;

pub const TEXTURE_1D: u32 = 0x0DE0;
pub const TEXTURE_2D: u32 = 0x0DE1;
pub const TEXTURE_3D: u32 = 0x806F;
pub const TEXTURE_RECTANGLE: u32 = 0x84F5;
pub const TEXTURE_CUBE_MAP: u32 = 0x8513;
pub const FIRST_CUBE_FACE: u32 = 0x8515;
pub const LAST_CUBE_FACE: u32 = 0x851A;
pub const TEXTURE_1D_ARRAY: u32 = 0x8C18;
pub const TEXTURE_2D_ARRAY: u32 = 0x8C1A;
pub const TEXTURE_BUFFER: u32 = 0x8C2A;
pub const TEXTURE_WIDTH: u32 = 0x1000;
pub const TEXTURE_HEIGHT: u32 = 0x1001;
pub const TEXTURE_DEPTH: u32 = 0x8071;
pub const TEXTURE_INTERNAL_FORMAT: u32 = 0x1003;
pub const TEXTURE_BUFFER_DATA_STORE_BINDING: u32 = 0x8C2D;
pub const TEXTURE_BUFFER_OFFSET: u32 = 0x919D;
pub const RENDERBUFFER: u32 = 0x8D41;
pub const RENDERBUFFER_WIDTH: u32 = 0x8D42;
pub const RENDERBUFFER_HEIGHT: u32 = 0x8D43;
pub const RENDERBUFFER_INTERNAL_FORMAT: u32 = 0x8D44;
pub const RENDERBUFFER_SAMPLES: u32 = 0x8CAB;
pub const READ_FRAMEBUFFER: u32 = 0x8CA8;
pub const DRAW_FRAMEBUFFER: u32 = 0x8CA9;
pub const COLOR_ATTACHMENT0: u32 = 0x8CE0;
pub const COLOR_BUFFER_BIT: u32 = 0x4000;
pub const NEAREST: u32 = 0x2600;
pub const COPY_READ_BUFFER: u32 = 0x8F36;
pub const COPY_WRITE_BUFFER: u32 = 0x8F37;
pub const BUFFER_SIZE: u32 = 0x8764;
pub const STREAM_COPY: u32 = 0x88E2;
pub const PACK_ALIGNMENT: u32 = 0x0D05;
pub const UNPACK_ALIGNMENT: u32 = 0x0CF5;
pub const TIMEOUT_EXPIRED: u32 = 0x911B;

/// Defines a table of functions that are looked up by name. Addresses and handles are `usize`s.
macro_rules! functions {
    ($table:ident { $($name:ident($($type:ty),*) $(-> $result:ty)?;)* }) => {
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        impl $table {
            /// # Safety
            /// `find` gives zero, or the address of the function of that name, which stays loaded.
            pub unsafe fn new(find: impl Fn(&std::ffi::CStr) -> usize) -> Result<Self> {
                Ok(Self {$($name: {
                    let name = concat!(stringify!($name), "\0").as_bytes();
                    let address = std::ffi::CStr::from_bytes_with_nul(name).map_or(0, &find);
                    ensure!(address != 0, CL_INVALID_OPERATION, "OpenGL lacks {}", stringify!($name));
                    // SAFETY: the signature is the one that the function's specification gives.
                    unsafe { std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) $(-> $result)?>(address) }
                },)*})
            }
        }
    };
}
pub(super) use functions;

functions!(Gl {
    glGetError() -> u32;
    glFlush();
    glFinish();
    glPixelStorei(u32, i32);
    glIsBuffer(u32) -> u8;
    glGenBuffers(i32, *mut u32);
    glDeleteBuffers(i32, *const u32);
    glBindBuffer(u32, u32);
    glGetBufferParameteri64v(u32, u32, *mut i64);
    glBufferData(u32, usize, usize, u32);
    glBufferSubData(u32, usize, usize, usize);
    glGetBufferSubData(u32, usize, usize, usize);
    glCopyBufferSubData(u32, u32, usize, usize, usize);
    glIsTexture(u32) -> u8;
    glGenTextures(i32, *mut u32);
    glDeleteTextures(i32, *const u32);
    glBindTexture(u32, u32);
    glGetTexLevelParameteriv(u32, i32, u32, *mut i32);
    glGetTexImage(u32, i32, u32, u32, usize);
    glTexImage2D(u32, i32, u32, i32, i32, i32, u32, u32, usize);
    glTexSubImage1D(u32, i32, i32, i32, u32, u32, usize);
    glTexSubImage2D(u32, i32, i32, i32, i32, i32, u32, u32, usize);
    glTexSubImage3D(u32, i32, i32, i32, i32, i32, i32, i32, u32, u32, usize);
    glIsRenderbuffer(u32) -> u8;
    glBindRenderbuffer(u32, u32);
    glGetRenderbufferParameteriv(u32, u32, *mut i32);
    glGenFramebuffers(i32, *mut u32);
    glDeleteFramebuffers(i32, *const u32);
    glBindFramebuffer(u32, u32);
    glFramebufferRenderbuffer(u32, u32, u32, u32);
    glFramebufferTexture2D(u32, u32, u32, u32, i32);
    glBlitFramebuffer(i32, i32, i32, i32, i32, i32, i32, i32, u32, u32);
    glIsSync(usize) -> u8;
    glClientWaitSync(usize, u32, u64) -> u32;
});
