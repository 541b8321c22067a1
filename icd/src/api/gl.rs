//! `cl_khr_gl_sharing` and `cl_khr_gl_event`.

use super::context::check_properties;
use super::prelude::*;

pub fn clGetGLContextInfoKHR(
    properties: Properties<cl_context_properties>,
    name: cl_gl_context_info,
    reply: Reply,
) -> Result<Replied> {
    let named = check_properties(&properties)?.is_some();
    ensure!(named, CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, "the properties name no OpenGL context");
    match name {
        CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR | CL_DEVICES_FOR_GL_CONTEXT_KHR => {
            reply.value::<cl_device_id>(handle(Device::cpu()))
        }
        _ => Err(unknown_query(name, "OpenGL context")),
    }
}

pub fn clCreateFromGLBuffer(context: Ref<Context>, flags: cl_mem_flags, name: cl_GLuint) -> Result<Arc<Memory>> {
    Memory::from_gl(&context, flags, GlObject::Buffer(name))
}

pub fn clCreateFromGLRenderbuffer(context: Ref<Context>, flags: cl_mem_flags, name: cl_GLuint) -> Result<Arc<Memory>> {
    Memory::from_gl(&context, flags, GlObject::Renderbuffer(name))
}

pub fn clCreateFromGLTexture(
    context: Ref<Context>,
    flags: cl_mem_flags,
    target: cl_GLenum,
    level: cl_GLint,
    name: cl_GLuint,
) -> Result<Arc<Memory>> {
    Memory::from_gl(&context, flags, GlObject::Texture { name, target, level })
}

pub use {clCreateFromGLTexture as clCreateFromGLTexture2D, clCreateFromGLTexture as clCreateFromGLTexture3D};

pub fn clGetGLObjectInfo(memory: Ref<Memory>, kind: Out<cl_gl_object_type>, name: Out<cl_GLuint>) -> Result<()> {
    let object = memory.gl_object()?;
    kind.set(object.kinds()?.0);
    name.set(object.name());
    Ok(())
}

pub fn clGetGLTextureInfo(memory: Ref<Memory>, name: cl_gl_texture_info, reply: Reply) -> Result<Replied> {
    let GlObject::Texture { target, level, .. } = memory.gl_object()? else {
        return Err(error!(CL_INVALID_GL_OBJECT, "the memory object was not made from a texture"));
    };
    match name {
        CL_GL_TEXTURE_TARGET => reply.value::<cl_GLenum>(target),
        CL_GL_MIPMAP_LEVEL => reply.value::<cl_GLint>(level),
        _ => Err(unknown_query(name, "texture")),
    }
}

pub fn clEnqueueAcquireGLObjects(queue: Ref<Queue>, objects: List<Memory>, enqueue: Enqueue) -> Result<()> {
    enqueue.with(false, |request| queue.exchange_with_gl(CL_COMMAND_ACQUIRE_GL_OBJECTS, &objects, request))
}

pub fn clEnqueueReleaseGLObjects(queue: Ref<Queue>, objects: List<Memory>, enqueue: Enqueue) -> Result<()> {
    enqueue.with(false, |request| queue.exchange_with_gl(CL_COMMAND_RELEASE_GL_OBJECTS, &objects, request))
}

pub fn clCreateEventFromGLsyncKHR(context: Ref<Context>, fence: *mut c_void) -> Result<Arc<Event>> {
    Event::from_gl_fence(&context, fence.expose_provenance())
}
