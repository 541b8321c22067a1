//! The one list of OpenCL's entry points, from which every table, loader and layer is generated.

/// Calls `$callback! { fn NAME(ARG: TYPE, ...) -> TYPE; ... }` with all 150 entry points, in the order of the
/// dispatch table. The types are those of `use cl_api::*`. Match them with:
///
/// ```text
/// $(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*
/// ```
#[macro_export]
macro_rules! for_each_entry_point {
    ($callback:ident) => {
        $callback! {
            // OpenCL 1.0, from slot 0
            fn clGetPlatformIDs(
                num_entries: cl_uint, platforms: *mut cl_platform_id, num_platforms: *mut cl_uint
            ) -> cl_int;
            fn clGetPlatformInfo(
                platform: cl_platform_id, param_name: cl_platform_info, param_value_size: usize,
                param_value: *mut c_void, param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clGetDeviceIDs(
                platform: cl_platform_id, device_type: cl_device_type, num_entries: cl_uint,
                devices: *mut cl_device_id, num_devices: *mut cl_uint
            ) -> cl_int;
            fn clGetDeviceInfo(
                device: cl_device_id, param_name: cl_device_info, param_value_size: usize, param_value: *mut c_void,
                param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clCreateContext(
                properties: *const cl_context_properties, num_devices: cl_uint, devices: *const cl_device_id,
                pfn_notify: ErrorCallback, user_data: *mut c_void, errcode_ret: *mut cl_int
            ) -> cl_context;
            fn clCreateContextFromType(
                properties: *const cl_context_properties, device_type: cl_device_type, pfn_notify: ErrorCallback,
                user_data: *mut c_void, errcode_ret: *mut cl_int
            ) -> cl_context;
            fn clRetainContext(context: cl_context) -> cl_int;
            fn clReleaseContext(context: cl_context) -> cl_int;
            fn clGetContextInfo(
                context: cl_context, param_name: cl_context_info, param_value_size: usize, param_value: *mut c_void,
                param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clCreateCommandQueue(
                context: cl_context, device: cl_device_id, properties: cl_command_queue_properties,
                errcode_ret: *mut cl_int
            ) -> cl_command_queue;
            fn clRetainCommandQueue(command_queue: cl_command_queue) -> cl_int;
            fn clReleaseCommandQueue(command_queue: cl_command_queue) -> cl_int;
            fn clGetCommandQueueInfo(
                command_queue: cl_command_queue, param_name: cl_command_queue_info, param_value_size: usize,
                param_value: *mut c_void, param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clSetCommandQueueProperty(
                command_queue: cl_command_queue, properties: cl_command_queue_properties, enable: cl_bool,
                old_properties: *mut cl_command_queue_properties
            ) -> cl_int;
            fn clCreateBuffer(
                context: cl_context, flags: cl_mem_flags, size: usize, host_ptr: *mut c_void, errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clCreateImage2D(
                context: cl_context, flags: cl_mem_flags, image_format: *const cl_image_format, image_width: usize,
                image_height: usize, image_row_pitch: usize, host_ptr: *mut c_void, errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clCreateImage3D(
                context: cl_context, flags: cl_mem_flags, image_format: *const cl_image_format, image_width: usize,
                image_height: usize, image_depth: usize, image_row_pitch: usize, image_slice_pitch: usize,
                host_ptr: *mut c_void, errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clRetainMemObject(memobj: cl_mem) -> cl_int;
            fn clReleaseMemObject(memobj: cl_mem) -> cl_int;
            fn clGetSupportedImageFormats(
                context: cl_context, flags: cl_mem_flags, image_type: cl_mem_object_type, num_entries: cl_uint,
                image_formats: *mut cl_image_format, num_image_formats: *mut cl_uint
            ) -> cl_int;
            fn clGetMemObjectInfo(
                memobj: cl_mem, param_name: cl_mem_info, param_value_size: usize, param_value: *mut c_void,
                param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clGetImageInfo(
                image: cl_mem, param_name: cl_image_info, param_value_size: usize, param_value: *mut c_void,
                param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clCreateSampler(
                context: cl_context, normalized_coords: cl_bool, addressing_mode: cl_addressing_mode,
                filter_mode: cl_filter_mode, errcode_ret: *mut cl_int
            ) -> cl_sampler;
            fn clRetainSampler(sampler: cl_sampler) -> cl_int;
            fn clReleaseSampler(sampler: cl_sampler) -> cl_int;
            fn clGetSamplerInfo(
                sampler: cl_sampler, param_name: cl_sampler_info, param_value_size: usize, param_value: *mut c_void,
                param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clCreateProgramWithSource(
                context: cl_context, count: cl_uint, strings: *mut *const c_char, lengths: *const usize,
                errcode_ret: *mut cl_int
            ) -> cl_program;
            fn clCreateProgramWithBinary(
                context: cl_context, num_devices: cl_uint, device_list: *const cl_device_id, lengths: *const usize,
                binaries: *mut *const u8, binary_status: *mut cl_int, errcode_ret: *mut cl_int
            ) -> cl_program;
            fn clRetainProgram(program: cl_program) -> cl_int;
            fn clReleaseProgram(program: cl_program) -> cl_int;
            fn clBuildProgram(
                program: cl_program, num_devices: cl_uint, device_list: *const cl_device_id, options: *const c_char,
                pfn_notify: ProgramCallback, user_data: *mut c_void
            ) -> cl_int;
            fn clUnloadCompiler() -> cl_int;
            fn clGetProgramInfo(
                program: cl_program, param_name: cl_program_info, param_value_size: usize, param_value: *mut c_void,
                param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clGetProgramBuildInfo(
                program: cl_program, device: cl_device_id, param_name: cl_program_build_info, param_value_size: usize,
                param_value: *mut c_void, param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clCreateKernel(program: cl_program, kernel_name: *const c_char, errcode_ret: *mut cl_int) -> cl_kernel;
            fn clCreateKernelsInProgram(
                program: cl_program, num_kernels: cl_uint, kernels: *mut cl_kernel, num_kernels_ret: *mut cl_uint
            ) -> cl_int;
            fn clRetainKernel(kernel: cl_kernel) -> cl_int;
            fn clReleaseKernel(kernel: cl_kernel) -> cl_int;
            fn clSetKernelArg(
                kernel: cl_kernel, arg_index: cl_uint, arg_size: usize, arg_value: *const c_void
            ) -> cl_int;
            fn clGetKernelInfo(
                kernel: cl_kernel, param_name: cl_kernel_info, param_value_size: usize, param_value: *mut c_void,
                param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clGetKernelWorkGroupInfo(
                kernel: cl_kernel, device: cl_device_id, param_name: cl_kernel_work_group_info,
                param_value_size: usize, param_value: *mut c_void, param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clWaitForEvents(num_events: cl_uint, event_list: *const cl_event) -> cl_int;
            fn clGetEventInfo(
                event: cl_event, param_name: cl_event_info, param_value_size: usize, param_value: *mut c_void,
                param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clRetainEvent(event: cl_event) -> cl_int;
            fn clReleaseEvent(event: cl_event) -> cl_int;
            fn clGetEventProfilingInfo(
                event: cl_event, param_name: cl_profiling_info, param_value_size: usize, param_value: *mut c_void,
                param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clFlush(command_queue: cl_command_queue) -> cl_int;
            fn clFinish(command_queue: cl_command_queue) -> cl_int;
            fn clEnqueueReadBuffer(
                command_queue: cl_command_queue, buffer: cl_mem, blocking_read: cl_bool, offset: usize, size: usize,
                ptr: *mut c_void, num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event,
                event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueWriteBuffer(
                command_queue: cl_command_queue, buffer: cl_mem, blocking_write: cl_bool, offset: usize, size: usize,
                ptr: *const c_void, num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event,
                event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueCopyBuffer(
                command_queue: cl_command_queue, src_buffer: cl_mem, dst_buffer: cl_mem, src_offset: usize,
                dst_offset: usize, size: usize, num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event,
                event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueReadImage(
                command_queue: cl_command_queue, image: cl_mem, blocking_read: cl_bool, origin: *const usize,
                region: *const usize, row_pitch: usize, slice_pitch: usize, ptr: *mut c_void,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueWriteImage(
                command_queue: cl_command_queue, image: cl_mem, blocking_write: cl_bool, origin: *const usize,
                region: *const usize, input_row_pitch: usize, input_slice_pitch: usize, ptr: *const c_void,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueCopyImage(
                command_queue: cl_command_queue, src_image: cl_mem, dst_image: cl_mem, src_origin: *const usize,
                dst_origin: *const usize, region: *const usize, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueCopyImageToBuffer(
                command_queue: cl_command_queue, src_image: cl_mem, dst_buffer: cl_mem, src_origin: *const usize,
                region: *const usize, dst_offset: usize, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueCopyBufferToImage(
                command_queue: cl_command_queue, src_buffer: cl_mem, dst_image: cl_mem, src_offset: usize,
                dst_origin: *const usize, region: *const usize, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueMapBuffer(
                command_queue: cl_command_queue, buffer: cl_mem, blocking_map: cl_bool, map_flags: cl_map_flags,
                offset: usize, size: usize, num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event,
                event: *mut cl_event, errcode_ret: *mut cl_int
            ) -> *mut c_void;
            fn clEnqueueMapImage(
                command_queue: cl_command_queue, image: cl_mem, blocking_map: cl_bool, map_flags: cl_map_flags,
                origin: *const usize, region: *const usize, image_row_pitch: *mut usize, image_slice_pitch: *mut usize,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event,
                errcode_ret: *mut cl_int
            ) -> *mut c_void;
            fn clEnqueueUnmapMemObject(
                command_queue: cl_command_queue, memobj: cl_mem, mapped_ptr: *mut c_void,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueNDRangeKernel(
                command_queue: cl_command_queue, kernel: cl_kernel, work_dim: cl_uint,
                global_work_offset: *const usize, global_work_size: *const usize, local_work_size: *const usize,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueTask(
                command_queue: cl_command_queue, kernel: cl_kernel, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueNativeKernel(
                command_queue: cl_command_queue, user_func: NativeKernel, args: *mut c_void, cb_args: usize,
                num_mem_objects: cl_uint, mem_list: *const cl_mem, args_mem_loc: *mut *const c_void,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueMarker(command_queue: cl_command_queue, event: *mut cl_event) -> cl_int;
            fn clEnqueueWaitForEvents(
                command_queue: cl_command_queue, num_events: cl_uint, event_list: *const cl_event
            ) -> cl_int;
            fn clEnqueueBarrier(command_queue: cl_command_queue) -> cl_int;
            fn clGetExtensionFunctionAddress(func_name: *const c_char) -> *mut c_void;
            fn clCreateFromGLBuffer(
                context: cl_context, flags: cl_mem_flags, bufobj: cl_GLuint, errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clCreateFromGLTexture2D(
                context: cl_context, flags: cl_mem_flags, target: cl_GLenum, miplevel: cl_GLint, texture: cl_GLuint,
                errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clCreateFromGLTexture3D(
                context: cl_context, flags: cl_mem_flags, target: cl_GLenum, miplevel: cl_GLint, texture: cl_GLuint,
                errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clCreateFromGLRenderbuffer(
                context: cl_context, flags: cl_mem_flags, renderbuffer: cl_GLuint, errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clGetGLObjectInfo(
                memobj: cl_mem, gl_object_type: *mut cl_gl_object_type, gl_object_name: *mut cl_GLuint
            ) -> cl_int;
            fn clGetGLTextureInfo(
                memobj: cl_mem, param_name: cl_gl_texture_info, param_value_size: usize, param_value: *mut c_void,
                param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clEnqueueAcquireGLObjects(
                command_queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueReleaseGLObjects(
                command_queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clGetGLContextInfoKHR(
                properties: *const cl_context_properties, param_name: cl_gl_context_info, param_value_size: usize,
                param_value: *mut c_void, param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clGetDeviceIDsFromD3D10KHR(
                platform: cl_platform_id, d3d_device_source: cl_uint, d3d_object: *mut c_void, d3d_device_set: cl_uint,
                num_entries: cl_uint, devices: *mut cl_device_id, num_devices: *mut cl_uint
            ) -> cl_int;
            fn clCreateFromD3D10BufferKHR(
                context: cl_context, flags: cl_mem_flags, resource: *mut c_void, errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clCreateFromD3D10Texture2DKHR(
                context: cl_context, flags: cl_mem_flags, resource: *mut c_void, subresource: cl_uint,
                errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clCreateFromD3D10Texture3DKHR(
                context: cl_context, flags: cl_mem_flags, resource: *mut c_void, subresource: cl_uint,
                errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clEnqueueAcquireD3D10ObjectsKHR(
                command_queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueReleaseD3D10ObjectsKHR(
                command_queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            // OpenCL 1.1, from slot 81
            fn clSetEventCallback(
                event: cl_event, command_exec_callback_type: cl_int, pfn_notify: EventCallback, user_data: *mut c_void
            ) -> cl_int;
            fn clCreateSubBuffer(
                buffer: cl_mem, flags: cl_mem_flags, buffer_create_type: cl_buffer_create_type,
                buffer_create_info: *const c_void, errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clSetMemObjectDestructorCallback(
                memobj: cl_mem, pfn_notify: MemCallback, user_data: *mut c_void
            ) -> cl_int;
            fn clCreateUserEvent(context: cl_context, errcode_ret: *mut cl_int) -> cl_event;
            fn clSetUserEventStatus(event: cl_event, execution_status: cl_int) -> cl_int;
            fn clEnqueueReadBufferRect(
                command_queue: cl_command_queue, buffer: cl_mem, blocking_read: cl_bool, buffer_origin: *const usize,
                host_origin: *const usize, region: *const usize, buffer_row_pitch: usize, buffer_slice_pitch: usize,
                host_row_pitch: usize, host_slice_pitch: usize, ptr: *mut c_void, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueWriteBufferRect(
                command_queue: cl_command_queue, buffer: cl_mem, blocking_write: cl_bool, buffer_origin: *const usize,
                host_origin: *const usize, region: *const usize, buffer_row_pitch: usize, buffer_slice_pitch: usize,
                host_row_pitch: usize, host_slice_pitch: usize, ptr: *const c_void, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueCopyBufferRect(
                command_queue: cl_command_queue, src_buffer: cl_mem, dst_buffer: cl_mem, src_origin: *const usize,
                dst_origin: *const usize, region: *const usize, src_row_pitch: usize, src_slice_pitch: usize,
                dst_row_pitch: usize, dst_slice_pitch: usize, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clCreateSubDevicesEXT(
                in_device: cl_device_id, properties: *const cl_device_partition_property_ext, num_entries: cl_uint,
                out_devices: *mut cl_device_id, num_devices: *mut cl_uint
            ) -> cl_int;
            fn clRetainDeviceEXT(device: cl_device_id) -> cl_int;
            fn clReleaseDeviceEXT(device: cl_device_id) -> cl_int;
            fn clCreateEventFromGLsyncKHR(context: cl_context, sync: *mut c_void, errcode_ret: *mut cl_int) -> cl_event;
            // OpenCL 1.2, from slot 93
            fn clCreateSubDevices(
                in_device: cl_device_id, properties: *const cl_device_partition_property, num_devices: cl_uint,
                out_devices: *mut cl_device_id, num_devices_ret: *mut cl_uint
            ) -> cl_int;
            fn clRetainDevice(device: cl_device_id) -> cl_int;
            fn clReleaseDevice(device: cl_device_id) -> cl_int;
            fn clCreateImage(
                context: cl_context, flags: cl_mem_flags, image_format: *const cl_image_format,
                image_desc: *const cl_image_desc, host_ptr: *mut c_void, errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clCreateProgramWithBuiltInKernels(
                context: cl_context, num_devices: cl_uint, device_list: *const cl_device_id,
                kernel_names: *const c_char, errcode_ret: *mut cl_int
            ) -> cl_program;
            fn clCompileProgram(
                program: cl_program, num_devices: cl_uint, device_list: *const cl_device_id, options: *const c_char,
                num_input_headers: cl_uint, input_headers: *const cl_program, header_include_names: *mut *const c_char,
                pfn_notify: ProgramCallback, user_data: *mut c_void
            ) -> cl_int;
            fn clLinkProgram(
                context: cl_context, num_devices: cl_uint, device_list: *const cl_device_id, options: *const c_char,
                num_input_programs: cl_uint, input_programs: *const cl_program, pfn_notify: ProgramCallback,
                user_data: *mut c_void, errcode_ret: *mut cl_int
            ) -> cl_program;
            fn clUnloadPlatformCompiler(platform: cl_platform_id) -> cl_int;
            fn clGetKernelArgInfo(
                kernel: cl_kernel, arg_index: cl_uint, param_name: cl_kernel_arg_info, param_value_size: usize,
                param_value: *mut c_void, param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clEnqueueFillBuffer(
                command_queue: cl_command_queue, buffer: cl_mem, pattern: *const c_void, pattern_size: usize,
                offset: usize, size: usize, num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event,
                event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueFillImage(
                command_queue: cl_command_queue, image: cl_mem, fill_color: *const c_void, origin: *const usize,
                region: *const usize, num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event,
                event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueMigrateMemObjects(
                command_queue: cl_command_queue, num_mem_objects: cl_uint, mem_objects: *const cl_mem,
                flags: cl_mem_migration_flags, num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event,
                event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueMarkerWithWaitList(
                command_queue: cl_command_queue, num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event,
                event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueBarrierWithWaitList(
                command_queue: cl_command_queue, num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event,
                event: *mut cl_event
            ) -> cl_int;
            fn clGetExtensionFunctionAddressForPlatform(
                platform: cl_platform_id, func_name: *const c_char
            ) -> *mut c_void;
            fn clCreateFromGLTexture(
                context: cl_context, flags: cl_mem_flags, target: cl_GLenum, miplevel: cl_GLint, texture: cl_GLuint,
                errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clGetDeviceIDsFromD3D11KHR(
                platform: cl_platform_id, d3d_device_source: cl_uint, d3d_object: *mut c_void, d3d_device_set: cl_uint,
                num_entries: cl_uint, devices: *mut cl_device_id, num_devices: *mut cl_uint
            ) -> cl_int;
            fn clCreateFromD3D11BufferKHR(
                context: cl_context, flags: cl_mem_flags, resource: *mut c_void, errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clCreateFromD3D11Texture2DKHR(
                context: cl_context, flags: cl_mem_flags, resource: *mut c_void, subresource: cl_uint,
                errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clCreateFromD3D11Texture3DKHR(
                context: cl_context, flags: cl_mem_flags, resource: *mut c_void, subresource: cl_uint,
                errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clCreateFromDX9MediaSurfaceKHR(
                context: cl_context, flags: cl_mem_flags, adapter_type: cl_uint, surface_info: *mut c_void,
                plane: cl_uint, errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clEnqueueAcquireD3D11ObjectsKHR(
                command_queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueReleaseD3D11ObjectsKHR(
                command_queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clGetDeviceIDsFromDX9MediaAdapterKHR(
                platform: cl_platform_id, num_media_adapters: cl_uint, media_adapter_type: *mut cl_uint,
                media_adapters: *mut c_void, media_adapter_set: cl_uint, num_entries: cl_uint,
                devices: *mut cl_device_id, num_devices: *mut cl_uint
            ) -> cl_int;
            fn clEnqueueAcquireDX9MediaSurfacesKHR(
                command_queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueReleaseDX9MediaSurfacesKHR(
                command_queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clCreateFromEGLImageKHR(
                context: cl_context, egldisplay: *mut c_void, eglimage: *mut c_void, flags: cl_mem_flags,
                properties: *const isize, errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clEnqueueAcquireEGLObjectsKHR(
                command_queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueReleaseEGLObjectsKHR(
                command_queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem,
                num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clCreateEventFromEGLSyncKHR(
                context: cl_context, sync: *mut c_void, display: *mut c_void, errcode_ret: *mut cl_int
            ) -> cl_event;
            // OpenCL 2.0, from slot 123
            fn clCreateCommandQueueWithProperties(
                context: cl_context, device: cl_device_id, properties: *const cl_queue_properties,
                errcode_ret: *mut cl_int
            ) -> cl_command_queue;
            fn clCreatePipe(
                context: cl_context, flags: cl_mem_flags, pipe_packet_size: cl_uint, pipe_max_packets: cl_uint,
                properties: *const cl_pipe_properties, errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clGetPipeInfo(
                pipe: cl_mem, param_name: cl_pipe_info, param_value_size: usize, param_value: *mut c_void,
                param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clSVMAlloc(context: cl_context, flags: cl_svm_mem_flags, size: usize, alignment: cl_uint) -> *mut c_void;
            fn clSVMFree(context: cl_context, svm_pointer: *mut c_void) -> ();
            fn clEnqueueSVMFree(
                command_queue: cl_command_queue, num_svm_pointers: cl_uint, svm_pointers: *mut *mut c_void,
                pfn_free_func: SvmFreeCallback, user_data: *mut c_void, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueSVMMemcpy(
                command_queue: cl_command_queue, blocking_copy: cl_bool, dst_ptr: *mut c_void, src_ptr: *const c_void,
                size: usize, num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueSVMMemFill(
                command_queue: cl_command_queue, svm_ptr: *mut c_void, pattern: *const c_void, pattern_size: usize,
                size: usize, num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueSVMMap(
                command_queue: cl_command_queue, blocking_map: cl_bool, flags: cl_map_flags, svm_ptr: *mut c_void,
                size: usize, num_events_in_wait_list: cl_uint, event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clEnqueueSVMUnmap(
                command_queue: cl_command_queue, svm_ptr: *mut c_void, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clCreateSamplerWithProperties(
                context: cl_context, sampler_properties: *const cl_sampler_properties, errcode_ret: *mut cl_int
            ) -> cl_sampler;
            fn clSetKernelArgSVMPointer(kernel: cl_kernel, arg_index: cl_uint, arg_value: *const c_void) -> cl_int;
            fn clSetKernelExecInfo(
                kernel: cl_kernel, param_name: cl_kernel_exec_info, param_value_size: usize,
                param_value: *const c_void
            ) -> cl_int;
            fn clGetKernelSubGroupInfoKHR(
                in_kernel: cl_kernel, in_device: cl_device_id, param_name: cl_kernel_sub_group_info,
                input_value_size: usize, input_value: *const c_void, param_value_size: usize, param_value: *mut c_void,
                param_value_size_ret: *mut usize
            ) -> cl_int;
            // OpenCL 2.1, from slot 137
            fn clCloneKernel(source_kernel: cl_kernel, errcode_ret: *mut cl_int) -> cl_kernel;
            fn clCreateProgramWithIL(
                context: cl_context, il: *const c_void, length: usize, errcode_ret: *mut cl_int
            ) -> cl_program;
            fn clEnqueueSVMMigrateMem(
                command_queue: cl_command_queue, num_svm_pointers: cl_uint, svm_pointers: *mut *const c_void,
                sizes: *const usize, flags: cl_mem_migration_flags, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clGetDeviceAndHostTimer(
                device: cl_device_id, device_timestamp: *mut cl_ulong, host_timestamp: *mut cl_ulong
            ) -> cl_int;
            fn clGetHostTimer(device: cl_device_id, host_timestamp: *mut cl_ulong) -> cl_int;
            fn clGetKernelSubGroupInfo(
                kernel: cl_kernel, device: cl_device_id, param_name: cl_kernel_sub_group_info, input_value_size: usize,
                input_value: *const c_void, param_value_size: usize, param_value: *mut c_void,
                param_value_size_ret: *mut usize
            ) -> cl_int;
            fn clSetDefaultDeviceCommandQueue(
                context: cl_context, device: cl_device_id, command_queue: cl_command_queue
            ) -> cl_int;
            // OpenCL 2.2, from slot 144
            fn clSetProgramReleaseCallback(
                program: cl_program, pfn_notify: ProgramCallback, user_data: *mut c_void
            ) -> cl_int;
            fn clSetProgramSpecializationConstant(
                program: cl_program, spec_id: cl_uint, spec_size: usize, spec_value: *const c_void
            ) -> cl_int;
            // OpenCL 3.0, from slot 146
            fn clCreateBufferWithProperties(
                context: cl_context, properties: *const cl_mem_properties, flags: cl_mem_flags, size: usize,
                host_ptr: *mut c_void, errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clCreateImageWithProperties(
                context: cl_context, properties: *const cl_mem_properties, flags: cl_mem_flags,
                image_format: *const cl_image_format, image_desc: *const cl_image_desc, host_ptr: *mut c_void,
                errcode_ret: *mut cl_int
            ) -> cl_mem;
            fn clSetContextDestructorCallback(
                context: cl_context, pfn_notify: ContextCallback, user_data: *mut c_void
            ) -> cl_int;
            // OpenCL 3.1, from slot 149
            fn clGetKernelSuggestedLocalWorkSize(
                command_queue: cl_command_queue, kernel: cl_kernel, work_dim: cl_uint,
                global_work_offset: *const usize, global_work_size: *const usize,
                suggested_local_work_size: *mut usize
            ) -> cl_int;
        }
    };
}
