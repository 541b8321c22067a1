//! Tests of Brolga through a real OpenCL loader.
