//! Answering queries. The checks of size live here, once.

use brolga_runtime::{Error, Result, ensure, error};
use cl_api::*;

use super::Param;
use super::params::{nested, params};

/// The room that the application gives for an answer.
pub struct Reply {
    room: usize,
    value: *mut c_void,
    size: *mut usize,
}

/// Proof that a query was answered.
pub struct Replied(());

/// The room that the application gives for a list, and for its full length.
pub struct OutList<T> {
    room: cl_uint,
    items: *mut T,
    count: *mut cl_uint,
}

params! {
    [] Reply = |room: usize, value: *mut c_void, size: *mut usize| Ok(Reply { room, value, size });
    [T] OutList<T> = |room: cl_uint, items: *mut T, count: *mut cl_uint| Ok(OutList { room, items, count });
}

pub fn unknown_query(name: cl_uint, object: &str) -> Error {
    error!(CL_INVALID_VALUE, "{name:#x} is not a {object} query")
}

impl Reply {
    pub fn value<T: Copy>(self, value: T) -> Result<Replied> {
        self.slice(&[value])
    }

    pub fn flag(self, value: bool) -> Result<Replied> {
        self.value(cl_bool::from(value))
    }

    pub fn text(self, text: impl AsRef<[u8]>) -> Result<Replied> {
        self.slice(&[text.as_ref(), b"\0"].concat())
    }

    pub fn slice<T: Copy>(self, values: &[T]) -> Result<Replied> {
        let size = size_of_val(values);
        if let Some(value) = self.reserve(size)? {
            // SAFETY: `reserve` found room, which need not be aligned.
            unsafe { value.copy_from_nonoverlapping(values.as_ptr().cast(), size) };
        }
        Ok(Replied(()))
    }

    /// Names with versions, as `cl_name_version`s.
    pub fn versions<'a>(self, entries: impl IntoIterator<Item = (&'a str, cl_version)>) -> Result<Replied> {
        let entry = |(text, version): (&str, _)| {
            let mut name = [0; CL_NAME_VERSION_MAX_NAME_SIZE];
            name[..text.len()].copy_from_slice(text.as_bytes());
            cl_name_version { version, name }
        };
        self.slice(&entries.into_iter().map(entry).collect::<Vec<_>>())
    }

    /// Copies each part to where the application's array of pointers says, unless that is null.
    ///
    /// # Safety
    /// The query is one whose pointers each have room for their part.
    pub unsafe fn scatter(self, parts: &[&[u8]]) -> Result<Replied> {
        if let Some(pointers) = self.reserve(parts.len() * size_of::<*mut u8>())? {
            for (index, part) in parts.iter().enumerate().filter(|(_, part)| !part.is_empty()) {
                // SAFETY: `reserve` found this many pointers, and the caller vouches for their room.
                unsafe {
                    let to = pointers.cast::<*mut u8>().add(index).read_unaligned();
                    if !to.is_null() {
                        to.copy_from_nonoverlapping(part.as_ptr(), part.len());
                    }
                }
            }
        }
        Ok(Replied(()))
    }

    pub fn room(&self) -> usize {
        self.room
    }

    /// Reports the size, and gives the place for that many bytes if the application wants them.
    fn reserve(&self, size: usize) -> Result<Option<*mut u8>> {
        let room = self.room;
        ensure!(self.value.is_null() || size <= room, CL_INVALID_VALUE, "the answer has {size} bytes, not {room}");
        if !self.size.is_null() {
            // SAFETY: `Param::take` requires it to be writable.
            unsafe { self.size.write_unaligned(size) };
        }
        Ok((!self.value.is_null()).then_some(self.value.cast()))
    }
}

impl<T> OutList<T> {
    /// The rule of the calls that list platforms and devices.
    pub fn check_wanted(&self) -> Result<()> {
        ensure!(!self.items.is_null() || !self.count.is_null(), CL_INVALID_VALUE, "both result pointers are null");
        self.check_room(1)
    }

    pub fn check_room(&self, count: usize) -> Result<()> {
        let room = self.room as usize;
        ensure!(self.items.is_null() || room >= count, CL_INVALID_VALUE, "the list has room for {room} of {count}");
        Ok(())
    }

    pub fn wants_items(&self) -> bool {
        !self.items.is_null()
    }

    /// Reports `count`, and takes from `items` as many as are wanted and fit.
    pub fn set(self, count: usize, items: impl IntoIterator<Item = T>) {
        let room = if self.wants_items() { self.room as usize } else { 0 };
        // SAFETY: `Param::take` requires each pointer to be null or to have its room.
        unsafe {
            items.into_iter().take(room).enumerate().for_each(|(index, item)| self.items.add(index).write(item));
            if !self.count.is_null() {
                self.count.write_unaligned(count as cl_uint);
            }
        }
    }
}
