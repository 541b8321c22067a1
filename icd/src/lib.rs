//! Brolga's installable client driver: the C boundary of the runtime.
