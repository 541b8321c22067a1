//! The dispatch table, and the types of the callbacks that its entry points take.

// The fields are the C API's own names.
#![allow(non_snake_case)]

use crate::*;

pub type ErrorCallback = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;
pub type ContextCallback = Option<unsafe extern "C" fn(cl_context, *mut c_void)>;
pub type ProgramCallback = Option<unsafe extern "C" fn(cl_program, *mut c_void)>;
pub type EventCallback = Option<unsafe extern "C" fn(cl_event, cl_int, *mut c_void)>;
pub type MemCallback = Option<unsafe extern "C" fn(cl_mem, *mut c_void)>;
pub type NativeKernel = Option<unsafe extern "C" fn(*mut c_void)>;
pub type SvmFreeCallback = Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)>;

macro_rules! dispatch_table {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {
        /// `cl_icd_dispatch`. Another library's table may be shorter than this one.
        #[repr(C)]
        #[derive(Clone, Copy, Default)]
        pub struct Dispatch {
            $(pub $name: Option<unsafe extern "C" fn($($arg: $type),*) -> $result>,)*
        }

        impl Dispatch {
            /// The name of each slot.
            pub const NAMES: [&str; 150] = [$(stringify!($name)),*];
        }
    };
}

for_each_entry_point!(dispatch_table);

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use opencl_sys::cl_icd::cl_icd_dispatch;

    use super::*;

    macro_rules! compare_offsets {
        ($(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {
            $(assert_eq!(offset_of!(Dispatch, $name), offset_of!(cl_icd_dispatch, $name), stringify!($name));)*
        };
    }

    #[test]
    fn slots_are_where_the_khronos_header_has_them() {
        assert_eq!(size_of::<Dispatch>(), size_of::<cl_icd_dispatch>());
        for_each_entry_point!(compare_offsets);
    }
}
